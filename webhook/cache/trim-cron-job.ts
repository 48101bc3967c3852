// What the service keeps of a CronJob: enough to follow its schedule, and to tell how its Jobs would be traced.
import { createdAt, timeOf } from '../../lib/kube/fields.ts';
import { RESOURCE_PREFIX } from '../../lib/kube/names.ts';
import type { Job, KubeObject, Metadata } from '../../lib/kube/objects.ts';
import type { WireMetadata } from '../../lib/kube/wire.ts';
import { clip } from '../../lib/text.ts';
import { trimJob, trimOwner } from './trim.ts';
import { keep, NAME, WORD } from './trim-metadata.ts';

interface Timing {
  /** Absent in the cache if it is too long to keep. */
  schedule?: string | undefined;
  timeZone?: string | undefined;
  startingDeadlineSeconds?: number | undefined;
  concurrencyPolicy?: string | undefined;
  suspend?: boolean | undefined;
}

type Template = { metadata?: Partial<WireMetadata> };
type JobTemplate = Template & { spec?: { template?: Template } };
type JobReference = Pick<Metadata, 'name' | 'uid'>;

export interface WireCronJob {
  metadata: WireMetadata;
  spec?: Timing & { jobTemplate?: JobTemplate };
  status?: { active?: JobReference[]; lastScheduleTime?: string; lastSuccessfulTime?: string };
}

export interface CronJob extends KubeObject, Timing {
  generation: number | undefined;
  /** No field that decides when it runs was written after this. Absent if the object does not tell. */
  editedAt: number | undefined;
  /** Its Jobs' metadata, if the template sets any that is read. */
  template: Partial<Metadata> | undefined;
  /** The Job that keeps another from starting. */
  blocker: JobReference | undefined;
  lastScheduleTime: number | undefined;
  lastSuccessfulTime: number | undefined;
}

// Enough to list every value of every field.
const LONGEST_SCHEDULE = 512;
const TIMING_FIELDS = ['schedule', 'timeZone', 'startingDeadlineSeconds', 'concurrencyPolicy', 'suspend'];

/** The API server records when each manager last wrote, and which fields it owns. */
function editedAt(cronJob: WireCronJob): number | undefined {
  const { generation, managedFields = [] } = cronJob.metadata;
  if (generation === 1) return createdAt(cronJob);
  const times = managedFields.flatMap(({ time, fieldsV1 }) => {
    const owned = (fieldsV1 as { 'f:spec'?: object } | undefined)?.['f:spec'] ?? {};
    return (TIMING_FIELDS.some((name) => `f:${name}` in owned) && timeOf(time)) || [];
  });
  return times.length > 0 ? times.reduce((a, b) => Math.max(a, b)) : undefined;
}

function trimTemplate(
  { metadata, spec }: JobTemplate,
  wantedLabels?: readonly string[],
): Partial<Metadata> | undefined {
  // A Job with no labels gets its pod template's.
  const labels = metadata?.labels ?? spec?.template?.metadata?.labels;
  // Of the pod template's annotations, only the resource attributes apply to the whole Job. They win over the Job's.
  const ofPods = Object.entries(spec?.template?.metadata?.annotations ?? {});
  const resource = Object.fromEntries(ofPods.filter(([name]) => name.startsWith(RESOURCE_PREFIX)));
  const job = { metadata: { annotations: { ...metadata?.annotations, ...resource }, labels }, spec: { template: {} } };
  const kept = Object.entries(trimJob(job as unknown as Job, wantedLabels).metadata).filter(
    ([, value]) => value !== undefined,
  );
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function trimCronJob(cronJob: WireCronJob, wantedLabels?: readonly string[]): CronJob {
  const { spec = {}, status = {} } = cronJob;
  const blocker = spec.concurrencyPolicy === 'Forbid' ? status.active?.at(-1) : undefined;
  return {
    metadata: trimOwner(cronJob).metadata,
    schedule: (spec.schedule?.length ?? 0) <= LONGEST_SCHEDULE ? spec.schedule : undefined,
    timeZone: keep(spec.timeZone, WORD),
    startingDeadlineSeconds: spec.startingDeadlineSeconds,
    concurrencyPolicy: spec.concurrencyPolicy,
    suspend: spec.suspend,
    generation: cronJob.metadata.generation,
    editedAt: editedAt(cronJob),
    template: trimTemplate(spec.jobTemplate ?? {}, wantedLabels),
    blocker: blocker && { name: clip(blocker.name ?? '', NAME), uid: clip(blocker.uid ?? '', WORD) },
    lastScheduleTime: timeOf(status.lastScheduleTime),
    lastSuccessfulTime: timeOf(status.lastSuccessfulTime),
  };
}

/** A Job as the CronJob would make it, as far as tracing is concerned. */
export function jobFromTemplate({ metadata, template }: CronJob): Job {
  const { name, namespace, uid, creationTimestamp } = metadata;
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name, uid, controller: true }];
  return {
    metadata: { ...template, name, namespace, uid, creationTimestamp, ownerReferences },
    spec: { template: {} },
  };
}
