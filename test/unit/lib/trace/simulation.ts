// A random Job, played second by second as the Job controller and a kubelet would report it.
import { random } from '../../../chaos/random.ts';
import { ownerReferences } from '../../webhook/controller/jobs/planning.ts';
import { condition, deletedAt, event, exited, job, pod, running, stamp, waiting } from './objects.ts';

const lastOf = (numbers) => Math.max(...numbers);

function planRuns(choose, turn, restartPolicy) {
  const runs = [];
  for (let start = turn + choose.between(0, 2); ; start = runs.at(-1).end + choose.between(0, 6)) {
    runs.push({ start, end: start + choose.between(0, 5), code: Number(choose.chance(0.25)) });
    if (runs.at(-1).code === 0 || restartPolicy === 'Never') return runs;
  }
}

/** When each container would run if nothing stopped the pod. A native sidecar has no end yet. */
function planContainers(choose, spec, scheduled) {
  let turn = scheduled;
  const runs = new Map();
  const plan = () => (turn === Infinity ? [] : planRuns(choose, turn, spec.restartPolicy));
  for (const { name, restartPolicy } of spec.initContainers) {
    const planned = plan();
    runs.set(name, restartPolicy ? planned.slice(0, 1).map(({ start }) => ({ start, end: Infinity })) : planned);
    if (restartPolicy) turn = planned[0]?.start ?? turn;
    else turn = planned.at(-1)?.code === 0 ? planned.at(-1).end : Infinity;
  }
  for (const { name } of spec.containers) runs.set(name, plan());
  return runs;
}

function planPod(choose, spec, name, created) {
  const scheduled = created + choose.pick([0, 0, 1, 6]);
  const runs = planContainers(choose, spec, scheduled);
  const all = [...runs.values()].flat();
  const workEnd = lastOf(all.map(({ end }) => end).filter(Number.isFinite));
  for (const run of all)
    if (run.end === Infinity) Object.assign(run, { end: workEnd + choose.between(0, 2), code: 143 });
  const succeeds = spec.containers.every((each) => runs.get(each.name).at(-1)?.code === 0);
  return { name, created, scheduled, runs, succeeds, final: lastOf(all.map(({ end }) => end)) + choose.between(0, 3) };
}

/** A deletion lets what runs exit, loses it, or removes the pod before the kubelet has reported. */
function stop(choose, plan, now) {
  if (plan.deleted !== undefined || plan.final <= now) return;
  const how = choose.pick(['exits', 'exits', 'lost', 'forced']);
  for (const [name, runs] of plan.runs) {
    const cut = (run) =>
      run.end <= now ? run : { ...run, end: now + choose.between(1, 2), code: 143, isLost: how === 'lost' };
    plan.runs.set(name, runs.filter(({ start }) => start <= now).map(cut));
  }
  if (plan.scheduled > now) plan.scheduled = Infinity;
  const isForced = how === 'forced';
  const final = now + (isForced ? 0 : choose.between(2, 4));
  Object.assign(plan, { deleted: now, succeeds: false, isForced, final, gone: final });
}

const LOST = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };

function statusAt(plan, name, now, spec) {
  const begun = plan.runs.get(name).filter(({ start }) => start <= now);
  const exitOf = (run) =>
    run && exited(run.code, run.start, run.end, { containerID: `containerd://${name}-${begun.indexOf(run)}` });
  const [run, restartCount] = [begun.at(-1), Math.max(0, begun.length - 1)];
  if (!run) return { name, restartCount, state: waiting('PodInitializing') };
  if (run.isLost && now >= plan.final) return { name, restartCount: restartCount + 1, state: LOST, lastState: LOST };
  const status = { name, restartCount, containerID: `containerd://${name}-${restartCount}`, ready: true };
  if (run.end > now || run.isLost) return { ...status, state: running(run.start), lastState: exitOf(begun.at(-2)) };
  const willRestart = run.code === 1 && spec.restartPolicy === 'OnFailure' && (now < plan.final || plan.isForced);
  if (willRestart) return { ...status, state: waiting('CrashLoopBackOff'), lastState: exitOf(run) };
  return { ...status, state: exitOf(run), lastState: exitOf(begun.at(-2)) };
}

function podAt(plan, now, spec) {
  const { name, created, scheduled, deleted, final, succeeds, isForced } = plan;
  const hasNode = scheduled <= now;
  const isFinal = final <= now && !isForced;
  const statuses = (containers) => containers.map((each) => statusAt(plan, each.name, now, spec));
  return pod({
    name,
    meta: { creationTimestamp: stamp(created), ownerReferences, ...(deleted <= now && deletedAt(deleted)) },
    spec: { ...spec, nodeName: hasNode ? 'node' : undefined },
    phase: isFinal ? (succeeds ? 'Succeeded' : 'Failed') : 'Running',
    conditions: hasNode ? [condition('PodScheduled', scheduled), condition('Ready', isFinal ? final : scheduled)] : [],
    ...(hasNode && {
      initContainerStatuses: statuses(spec.initContainers),
      containerStatuses: statuses(spec.containers),
    }),
  });
}

const startsAt = (plan, now) =>
  [...plan.runs]
    .filter(([, runs]) => runs.some(({ start }) => start === now))
    .flatMap(([name]) => ['Pulled', 'Started'].map((reason) => event(reason, now, '', name)))
    .map((each) => ({ ...each, involvedObject: { ...each.involvedObject, uid: `uid-of-${plan.name}` } }));

function planJob(choose) {
  const sometime = (chance) => (choose.chance(chance) ? choose.between(0, 40) : Infinity);
  const some = (containers) => containers.filter(() => choose.chance(0.3));
  const suspends = sometime(0.4);
  const resumes = suspends + choose.between(1, 12);
  return {
    spec: { completions: choose.between(1, 4), parallelism: choose.between(1, 3), backoffLimit: choose.between(0, 4) },
    podSpec: {
      restartPolicy: choose.pick(['Never', 'OnFailure']),
      initContainers: some([{ name: 'fetch' }, { name: 'proxy', restartPolicy: 'Always' }, { name: 'migrate' }]),
      containers: [{ name: 'main' }, ...some([{ name: 'upload' }])],
    },
    suspends,
    resumes,
    deadline: sometime(0.15),
    deleted: sometime(0.2),
  };
}

class Simulation {
  plans = [];
  counts = { succeeded: 0, failed: 0 };
  conditions = new Map();
  /** The controller creates no pod before this. */
  notBefore;
  verdict;
  ended = Infinity;

  constructor(seed) {
    this.choose = random(`simulation ${seed}`);
    this.job = planJob(this.choose);
    this.notBefore = this.choose.between(0, 2);
  }

  active(now) {
    return this.plans.filter(({ final }) => final > now);
  }

  stopAll(now) {
    for (const plan of this.active(now)) {
      plan.isUncounted = true;
      stop(this.choose, plan, now);
    }
  }

  count(now) {
    for (const plan of this.plans.filter(({ final, isUncounted }) => final <= now && !isUncounted)) {
      plan.isUncounted = true;
      this.counts[plan.succeeds ? 'succeeded' : 'failed']++;
      this.notBefore = now + (plan.succeeds ? this.choose.between(0, 1) : this.choose.between(0, 10));
      if (this.choose.chance(0.3)) plan.gone ??= now + this.choose.between(1, 8);
    }
  }

  decide(now) {
    const { spec, deadline } = this.job;
    if (this.counts.failed > spec.backoffLimit) this.verdict ??= ['Failed', 'BackoffLimitExceeded'];
    if (this.counts.succeeded >= spec.completions) this.verdict ??= ['Complete', 'CompletionsReached'];
    if (now >= deadline) this.verdict ??= ['Failed', 'DeadlineExceeded'];
    if (!this.verdict) return;
    const [type, reason] = this.verdict;
    if (type === 'Failed' && !this.conditions.has('target'))
      this.conditions.set('target', condition('FailureTarget', now, { reason }));
    this.stopAll(now);
    if (this.active(now).length > 0 || this.choose.chance(0.4)) return;
    this.conditions.set('ending', condition(type, now, { reason }));
    this.ended = now;
  }

  control(now) {
    const { suspends, resumes, deleted } = this.job;
    if (this.choose.chance(0.02) && this.active(now).length > 0) stop(this.choose, this.active(now)[0], now);
    this.count(now);
    if (now === deleted) this.ended = now;
    else this.decide(now);
    if (now === deleted || (now === suspends && !this.verdict)) this.stopAll(now);
    if (this.verdict || now === deleted) return;
    if (now === suspends || now === resumes)
      this.conditions.set('turn', condition('Suspended', now, { status: now === suspends ? 'True' : 'False' }));
    if (now === resumes) this.notBefore = now + this.choose.between(0, 2);
    this.createPods(now);
  }

  createPods(now) {
    const { spec, podSpec, suspends, resumes } = this.job;
    if (now < this.notBefore || (suspends <= now && now < resumes)) return;
    while (this.active(now).length < Math.min(spec.parallelism, spec.completions - this.counts.succeeded)) {
      const plan = planPod(this.choose, podSpec, `report-${this.plans.length}`, now);
      this.plans.push(plan);
      if (plan.final <= now) return;
    }
  }

  /** What the watches would report in this second. */
  step(now) {
    const hadEnded = this.ended < now;
    if (!hadEnded) this.control(now);
    const { spec, podSpec, deleted } = this.job;
    const status = { ...this.counts, active: this.active(now).length, conditions: [...this.conditions.values()] };
    const present = this.plans.filter(({ final, gone }) => now <= final || now === gone);
    return {
      now,
      job: hadEnded ? undefined : { object: job({ spec, ...status }), isGone: now === deleted },
      pods: present.map((plan) => ({ object: podAt(plan, now, podSpec), isGone: now === plan.gone })),
      events: present.flatMap((plan) => startsAt(plan, now)),
    };
  }
}

/** One entry for each second, until the Job and its pods have ended. */
export function simulate(seed) {
  const simulation = new Simulation(seed);
  const seconds = [];
  for (let now = 0; now <= simulation.ended || simulation.active(now - 1).length > 0; now++)
    seconds.push(simulation.step(now));
  return seconds;
}
