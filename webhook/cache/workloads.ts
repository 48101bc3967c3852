import { EventEmitter } from 'node:events';
import { batchOwner } from '../../lib/kube/fields.ts';
import { Informer } from '../../lib/kube/informer.ts';
import { CONTEXT, IGNORE, JOB_NAME_LABEL } from '../../lib/kube/names.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent, WireObject } from '../../lib/kube/wire.ts';
import { type ObservedEvent, observeEvent } from '../../lib/trace/history/events.ts';
import type { Runtime } from '../runtime.ts';
import type { Policies } from './policies.ts';
import { trimJob, trimPod, trimToMetadata } from './trim.ts';

/** How an object left: in a watch event, or between two watches. */
export type Departure = 'seen' | 'unseen';

interface Changes {
  job: [job: Job, departure?: Departure];
  pod: [pod: Pod, departure?: Departure];
  /** A pod that was not known before. */
  arrival: [pod: Pod];
  /** A CronJob whose opt-out changed. */
  cronJob: [cronJob: KubeObject];
  event: [aboutUid: string, event: ObservedEvent, namespace: string];
}

/** Jobs, CronJobs, and Jobs' pods and Events. Both replicas watch, so that a standby can take over at any time. */
export class Workloads extends EventEmitter<Changes> {
  readonly #runtime: Runtime;
  readonly #policies: Policies;
  readonly #jobs: Informer<Job>;
  readonly #pods: Informer<Pod>;
  readonly #cronJobs: Informer<KubeObject>;
  readonly #manualNamespaces = new Set<string>();
  readonly #unlabelledPods = new Map<string, { informer: Informer<Pod>; listed: Promise<void> }>();
  #startedAt = 0;

  constructor(runtime: Runtime, policies: Policies) {
    super();
    this.#runtime = runtime;
    this.#policies = policies;
    const namespace = runtime.settings.onlyNamespace;
    this.#cronJobs = new Informer(
      { resource: 'cronjobs', namespace },
      {
        trim: trimToMetadata,
        onChange: (cronJob, before) => {
          if (cronJob.metadata.annotations?.[IGNORE] !== before?.metadata.annotations?.[IGNORE])
            this.emit('cronJob', cronJob);
        },
      },
    );
    this.#jobs = new Informer<Job>(
      { resource: 'jobs', namespace },
      {
        rewinds: true,
        onGap: () => runtime.metrics.watchGaps.add(1),
        trim: trimJob,
        onChange: (job) => {
          this.emit('job', job);
          if (job.spec.manualSelector) this.#followUnlabelledPods(job.metadata.namespace, true);
        },
        onGone: (job, wasSeen) => this.emit('job', job, wasSeen ? 'seen' : 'unseen'),
      },
    );
    this.#pods = this.#podInformer(namespace, JOB_NAME_LABEL);
    policies.on('change', (name) => this.#followUnlabelledPods(name, false));
    setInterval(() => this.#stopUnneededWatches(), 60_000).unref();
  }

  /** Lists owners before what they own, so that nothing seems ownerless at the start. */
  async start(): Promise<void> {
    const { kube, metrics } = this.#runtime;
    await this.#cronJobs.start(kube, metrics);
    await this.#jobs.start(kube, metrics);
    await this.#pods.start(kube, metrics);
    await Promise.all([...this.#unlabelledPods.values()].map(({ listed }) => listed));
    this.#startedAt = Date.now();
    await Promise.all(['Job', 'Pod'].map((kind) => this.#eventInformer(kind).start(kube, metrics)));
  }

  /** No change to a Job or a pod before this time is still on its way. */
  completeUntil(): number {
    return Math.max(this.#startedAt, Math.min(this.#jobs.completeUntil, this.#pods.completeUntil));
  }

  job(uid: string): Job | undefined {
    return this.#jobs.objects.get(uid);
  }

  cronJob(uid: string): KubeObject | undefined {
    return this.#cronJobs.objects.get(uid);
  }

  #podInformer(namespace: string | undefined, labelSelector: string): Informer<Pod> {
    const isOfJob = ({ metadata }: WireObject) =>
      Boolean(metadata.labels?.[JOB_NAME_LABEL] ?? metadata.annotations?.[CONTEXT] ?? batchOwner(metadata, 'Job'));
    const informer: Informer<Pod> = new Informer(
      { resource: 'pods', namespace, labelSelector },
      {
        rewinds: true,
        onGap: () => this.#runtime.metrics.watchGaps.add(1),
        // An orphaned pod has lost its owner, and may have nothing else to show.
        trim: (pod) => (isOfJob(pod) || informer.objects.has(pod.metadata.uid) ? trimPod(pod) : undefined),
        onChange: (pod, before) => {
          if (!before) this.emit('arrival', pod);
          this.emit('pod', pod);
        },
        onGone: (pod, wasSeen) => this.emit('pod', pod, wasSeen ? 'seen' : 'unseen'),
      },
    );
    return informer;
  }

  /** The pods of a `manualSelector` Job have no label in common, so only its namespace pays for watching all pods. */
  #followUnlabelledPods(namespace: string, hasManualJob: boolean): void {
    if (hasManualJob) this.#manualNamespaces.add(namespace);
    if (!this.#manualNamespaces.has(namespace) || !this.#policies.of(namespace) || this.#unlabelledPods.has(namespace))
      return;
    const informer = this.#podInformer(namespace, `!${JOB_NAME_LABEL}`);
    this.#unlabelledPods.set(namespace, {
      informer,
      listed: informer.start(this.#runtime.kube, this.#runtime.metrics),
    });
  }

  /** The traces that have begun in a namespace are finished after it stops being traced. */
  #stopUnneededWatches(): void {
    for (const [namespace, { informer }] of this.#unlabelledPods) {
      if (this.#policies.of(namespace) || informer.objects.size > 0) continue;
      informer.stop();
      this.#unlabelledPods.delete(namespace);
    }
  }

  #eventInformer(kind: string): Informer<KubeEvent> {
    const namespace = this.#runtime.settings.onlyNamespace;
    // An Event counts for as long as its subject lives, so the subject's entry keeps it, and the informer does not.
    const passOn = (event: KubeEvent) => {
      const observed = this.#policies.of(event.metadata.namespace) && observeEvent(event);
      if (observed && event.involvedObject.uid)
        this.emit('event', event.involvedObject.uid, observed, event.metadata.namespace);
      return undefined;
    };
    return new Informer(
      { resource: 'events', namespace, fieldSelector: `involvedObject.kind=${kind}` },
      { trim: passOn },
    );
  }
}
