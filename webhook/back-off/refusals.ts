// A policy engine may refuse the pod after we have answered. The only signs are a pod that never appears, and
// perhaps an Event. The Job's next pod then gets fewer of our changes, and if that one appears, the fault may be ours.
// A slow answer or an outage looks the same, so only an Event that tells of a true refusal counts as evidence.
import { BoundedMap } from '../../lib/bounded-map.ts';
import type { Clock, Timer } from '../../lib/clock.ts';
import { batchOwner, createdAt, isOurSidecar } from '../../lib/kube/fields.ts';
import { SIDECAR } from '../../lib/kube/names.ts';
import type { Job, Pod } from '../../lib/kube/objects.ts';
import type { WirePod } from '../../lib/kube/wire.ts';
import type { ObservedEvent } from '../../lib/trace/history/events.ts';
import { admittedSpanId } from '../../lib/trace/spans/assemble.ts';
import type { Decision } from '../admission/decide.ts';
import { sizeOf } from '../cache/size.ts';
import type { Breakers } from './breakers.ts';

interface Attempt {
  namespace: string;
  result: Decision['result'];
  takesQuota: boolean;
  at: number;
  timer: Timer;
}

// The Job controller tries again after 1 s and 3 s. This settles it before the third try, even if no Event comes.
const APPEARS_WITHIN_MS = 2500;
const MAP_BYTES = 2 * 1024 * 1024;
const QUOTA = /exceeded quota|failed quota|status unknown for quota|on resourcequotas/;
// The API server's and its client's own words, as a policy's message or a Job's name may hold any others.
const PASSING = /^Error creating: (Internal error|Timeout|Post "|etcdserver|rpc error|the server |Too many requests)/;

const NEVER_APPEARED = 'A pod that jobtracer had changed never appeared';

const isFromPolicy = (message: string | undefined): message is string =>
  message !== undefined && message !== NEVER_APPEARED && !QUOTA.test(message) && !PASSING.test(message);

export class Refusals {
  readonly #clock: Clock;
  readonly #breakers: Breakers;
  readonly #isKnownJob: (uid: string) => boolean;
  /** Each ends within seconds. */
  readonly #attempts = new Map<string, Attempt>();
  /** Repeated Events are dropped as spam, so the last one stands for those. */
  readonly #lastRefusal = new BoundedMap<string>(MAP_BYTES, sizeOf);
  /** Jobs whose pod got in with fewer changes, with no such Event. The second time, the suspicion stays for that Job. */
  readonly #unexplained = new BoundedMap<true>(MAP_BYTES);

  constructor(clock: Clock, breakers: Breakers, isKnownJob: (uid: string) => boolean) {
    this.#clock = clock;
    this.#breakers = breakers;
    this.#isKnownJob = isKnownJob;
  }

  /** A confirmed suspicion outlasts its Job, as evidence for the next. */
  jobLeft({ metadata: { namespace, uid } }: Job): void {
    this.#take(uid);
    this.#lastRefusal.delete(uid);
    this.#unexplained.delete(uid);
    const suspicion = this.#breakers.of(namespace, uid);
    if (suspicion && !suspicion.isConfirmed) this.#breakers.suspect(namespace, uid, undefined);
  }

  /** On a second pass, `pod` shows what later webhooks gave the sidecar. */
  expect({ metadata: { namespace, uid } }: Job, pod: WirePod, { result, reason, plan }: Decision): void {
    if (result === 'skipped' && reason !== 'patch-refused') return;
    const sidecar = plan?.sidecar && plan.isRepeat ? pod.spec.initContainers?.find(isOurSidecar) : plan?.sidecar;
    const amounts = Object.values({ ...sidecar?.resources }).flatMap((each) => Object.values<string>(each));
    const takesQuota = amounts.some((amount) => amount !== '0');
    const pending = this.#attempts.get(uid);
    if (pending) {
      pending.takesQuota ||= takesQuota;
      return;
    }
    const timer = this.#clock.after(APPEARS_WITHIN_MS, () => this.#refused(uid));
    this.#attempts.set(uid, { namespace, result, takesQuota, at: this.#clock.now(), timer });
  }

  #take(jobUid: string): Attempt | undefined {
    const attempt = this.#attempts.get(jobUid);
    attempt?.timer.cancel();
    this.#attempts.delete(jobUid);
    return attempt;
  }

  observeEvent(jobUid: string, { reason, message, last }: ObservedEvent): void {
    const attempt = this.#attempts.get(jobUid);
    // The Event can come before its Job, which admission then had to fetch.
    if (reason !== 'FailedCreate' || !(attempt || this.#isKnownJob(jobUid))) return;
    this.#lastRefusal.set(jobUid, message);
    // An Event's time is rounded down to a second.
    if (attempt && last > attempt.at - 1000) this.#refused(jobUid);
  }

  #refused(jobUid: string): void {
    const attempt = this.#take(jobUid);
    if (!attempt) return;
    const { namespace, result, takesQuota } = attempt;
    const message = this.#lastRefusal.get(jobUid) ?? NEVER_APPEARED;
    const suspicion = this.#breakers.of(namespace, jobUid);
    const isQueued = QUOTA.test(message) && !takesQuota;
    // Quotas are checked last, so a pod that got as far has passed the policy that refused the one before it.
    if (isQueued && isFromPolicy(suspicion?.message)) return;
    if (result === 'skipped' || isQueued) {
      if (suspicion && !suspicion.isBlameless)
        this.#breakers.suspect(namespace, jobUid, { ...suspicion, isBlameless: true });
      return;
    }
    const reason = result === 'injected' && suspicion?.reason !== 'patch-refused' ? 'sidecar-refused' : 'patch-refused';
    if (suspicion?.reason !== reason) this.#breakers.suspect(namespace, jobUid, { reason, message });
  }

  podAppeared(pod: Pod): void {
    const jobUid = batchOwner(pod.metadata, 'Job')?.uid;
    // A list after a restart or a broken watch brings old pods too.
    if (!jobUid || this.#clock.now() - createdAt(pod) > 60_000) return;
    this.#take(jobUid);
    const refusal = this.#lastRefusal.get(jobUid);
    // A Job that has filled its quota fills it again and again, and has soon used up its Events.
    const isQuota = QUOTA.test(refusal ?? '');
    if (!isQuota) this.#lastRefusal.delete(jobUid);
    const { namespace, annotations } = pod.metadata;
    const suspicion = this.#breakers.of(namespace, jobUid);
    if (!suspicion || suspicion.isConfirmed) return;
    const wasPatched = admittedSpanId(pod, jobUid) !== undefined;
    const hadFewerChanges = !wasPatched || annotations?.[SIDECAR] === 'sidecar-refused';
    const mayBeOurs = hadFewerChanges && !suspicion.isBlameless;
    const message = [refusal, suspicion.message].find(isFromPolicy);
    if (mayBeOurs && message) {
      this.#breakers.confirm(namespace, jobUid, { reason: wasPatched ? 'sidecar-refused' : suspicion.reason, message });
    } else if (!mayBeOurs || isQuota || !this.#isUnexplainedAgain(jobUid)) {
      this.#breakers.suspect(namespace, jobUid, undefined);
    }
  }

  #isUnexplainedAgain(jobUid: string): boolean {
    const isAgain = this.#unexplained.get(jobUid) === true;
    this.#unexplained.set(jobUid, true);
    return isAgain;
  }
}
