import type { Job } from '../../../lib/kube/objects.ts';
import type { RecordIndex } from './record-index.ts';
import { type AnyRecord, isGone, type JobRecord } from './records.ts';

/** The reading half of the JobStore. */
export class RecordQueries {
  protected readonly index: RecordIndex;

  constructor(index: RecordIndex) {
    this.index = index;
  }

  find(uid: string): AnyRecord | undefined {
    return this.index.find(uid);
  }

  /** Whether it has a record or a tombstone. */
  knows(uid: string): boolean {
    return this.find(uid) !== undefined || this.index.tombstones.has(uid);
  }

  /** Nothing, for a Job that has left the cluster or shrunk to a tombstone. */
  liveJob(uid: string): Job | undefined {
    const history = this.index.jobs.get(uid)?.history;
    return history?.goneAt === undefined ? history?.job : undefined;
  }

  jobsIn(namespace: string): IteratorObject<JobRecord> {
    return this.index.jobsIn(namespace);
  }

  /** Pods come before Jobs, as a job span tells of its pods. */
  *records(): Generator<AnyRecord> {
    yield* this.index.pods.values();
    yield* this.index.jobs.values();
  }

  gone(): IteratorObject<AnyRecord> {
    return this.index.gone.values();
  }

  get sizes(): Record<'jobs' | 'pods' | 'tombstones', number> {
    const { jobs, pods, tombstones } = this.index;
    return { jobs: jobs.size, pods: pods.size, tombstones: tombstones.size };
  }

  *jobUids(): Generator<string> {
    yield* this.index.tombstones.uids();
    yield* this.index.jobs.keys().filter((uid) => this.liveJob(uid));
  }

  podUids(namespace: string | undefined, hasJobLabel: boolean): Iterable<string> {
    const pods = namespace ? this.jobsIn(namespace).flatMap((job) => job.pods) : this.index.pods.values();
    return pods.filter((pod) => pod.hasJobLabel === hasJobLabel && !isGone(pod)).map(({ uid }) => uid);
  }

  needsUnlabelledPods(namespace: string): boolean {
    const hasUnlabelled = ({ pods }: JobRecord) => pods.values().some(({ hasJobLabel }) => !hasJobLabel);
    return this.jobsIn(namespace).some(
      (job) => (job.history?.job.spec.manualSelector && !job.coversPods) || hasUnlabelled(job),
    );
  }
}
