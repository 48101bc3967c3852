// What the tests of harm ask of a Job, and of the service's decision about it.
import {
  api,
  assertOneTree,
  ended,
  endingOf,
  eventsOf,
  job,
  namespace,
  ofType,
  parked,
  podsOf,
  ref,
  SYSTEM_NAMESPACE,
  sidecarOf,
  traceOf,
  until,
  untilObject,
} from '../../support/index.ts';

export const STATE = ref('v1', 'ConfigMap', 'jobtracer-state', SYSTEM_NAMESPACE);

/** These pods are never scheduled, as only their admission matters. */
export const PARKED = parked();

export const reasonOf = (pod) => pod.metadata.annotations?.['tracepusher/sidecar'];
export const isInjected = (pod) => reasonOf(pod) === 'injected';
export const traceparentOf = ({ env }) => env?.find(({ name }) => name === 'TRACEPARENT')?.value;
export const sidecarStatusOf = (pod) => pod.status.initContainerStatuses?.find(({ name }) => name === 'jobtracer');
export const isWorking = (pod) => pod.status.containerStatuses?.some(({ state }) => state.running);

export const breakerOf = async (ns) => JSON.parse((await api.read(STATE)).data?.[ns.name] ?? 'null')?.reason;
export const untilBreaker = (ns) => until('the breaker to open', () => breakerOf(ns));

/** One refused Job proves nothing, so this runs a second one, which must be refused too. */
export async function untilSecondJobTrips(ns) {
  const isConfirmed = ([key, text]) => key.startsWith(`${ns.name}.`) && JSON.parse(text).isConfirmed;
  await untilObject(STATE, 'to hold the evidence of one Job', ({ data = {} }) =>
    Object.entries(data).some(isConfirmed),
  );
  if (await breakerOf(ns)) throw new Error('one Job opened the breaker');
  await ns.run('second', PARKED);
  return untilBreaker(ns);
}

export const refusalsOf = async (job) =>
  (await eventsOf(job, 'FailedCreate')).reduce((sum, { count }) => sum + count, 0);
export const untilEvent = (object, reason) => until(reason, async () => (await eventsOf(object, reason))[0]);

export const core = (kind, name, fields) => ({ apiVersion: 'v1', kind, metadata: { name }, ...fields });

/** The Job ends as it would have, with no pod more, and each container has one span in one tree. */
export async function assertUnharmed(t, created, { ending = 'Complete', pods: count = 1, collector } = {}) {
  const spans = await traceOf(created, collector, { timeout: 200_000 });
  const pods = await podsOf(created);
  const containers = pods.flatMap(({ spec }) => [...(spec.initContainers ?? []), ...spec.containers]);
  const ours = pods.filter((pod) => sidecarOf(pod)?.env?.some(({ name }) => name === 'JOBTRACER_CONTEXT'));
  t.equal(endingOf(await ended(created)).type, ending, `${created.metadata.name} is ${ending}`);
  t.equal(pods.length, count, 'with no pod more or less');
  assertOneTree(t, spans);
  t.equal(ofType(spans, 'pod').length, count, 'each pod has its span');
  t.equal(ofType(spans, 'container').length, containers.length - ours.length, 'and so has each container');
  return { spans, pods, pod: pods[0] };
}

/** Gives a function that shows what admission would make of a pod of this Job, which itself stays suspended. */
export async function rehearseJob(ns, manifest) {
  const { metadata, spec } = await ns.create({ ...manifest, spec: { ...manifest.spec, suspend: true } });
  const { name } = metadata;
  const owner = { apiVersion: 'batch/v1', kind: 'Job', name, uid: metadata.uid, controller: true };
  const pod = { metadata: { ...spec.template.metadata, name, ownerReferences: [owner] }, spec: spec.template.spec };
  return () => api.request('POST', `/api/v1/namespaces/${ns.name}/pods?dryRun=All`, pod);
}

/** The same, from the arguments of `job`. */
export const rehearse = (ns, name, options?) => rehearseJob(ns, job(name, options));

/** Asks until the service's caches have caught up with the namespace, and `test` holds. */
export const untilAdmitted = (dryRun, test = reasonOf) =>
  until('the expected admission', async () => {
    const pod = await dryRun();
    if (!test(pod)) throw new Error(`the reason was ${reasonOf(pod)}`);
    return pod;
  });

/** A namespace that the service is known to trace, so that its first Job cannot slip past admission. */
export async function tracedNamespace(t, options?) {
  const ns = await namespace(t, options);
  const dryRun = await rehearse(ns, 'rehearsal');
  await untilAdmitted(dryRun);
  return { ...ns, dryRun };
}
