// Users choose the size of almost every field, so each one that is kept has a limit here.
import * as names from '../../lib/kube/names.ts';
import type { Condition, Metadata, OwnerReference, StringMap } from '../../lib/kube/objects.ts';
import { clip, copyOf } from '../../lib/text.ts';
import {
  LONGEST_DURATION,
  LONGEST_NAME,
  LONGEST_VALUE,
  MOST_ATTRIBUTES,
  MOST_FLAWS,
} from '../policy/job-annotations.ts';

export const WORD = 64;
export const NAME = 253;
export const MESSAGE = 1024;

export const keep = (text: string | undefined, most: number): string | undefined => text && clip(text, most);

/** The longest value of each annotation that is kept. A longer one is cut to one character more, and so stays too long. */
type Limits = ReadonlyMap<string, number>;

const LONGEST_JSON = 32 * 1024;
/** What users write on a Job, its pod template or its owners, besides resource attributes. */
export const SETTINGS: Limits = new Map([
  [names.IGNORE, WORD],
  [names.COLLECTOR, 2048],
  [names.TRACEPARENT, NAME],
  [names.NAME, LONGEST_NAME],
  [names.EXPECTED_DURATION, LONGEST_DURATION],
]);
export const ON_JOB: Limits = new Map([
  ...SETTINGS,
  [names.TRACE_ID, WORD],
  [names.SENT, LONGEST_JSON],
  [names.SCHEDULED_TIME, WORD],
  [names.INSTANTIATE, WORD],
]);
export const ON_POD: Limits = new Map([
  [names.IGNORE, WORD],
  [names.TRACE_ID, WORD],
  [names.SPAN_ID, WORD],
  [names.POD_SPAN_ID, WORD],
  [names.SIDECAR, WORD],
  [names.CONTEXT, LONGEST_JSON],
  [names.SENT, LONGEST_JSON],
  [names.COMPLETION_INDEX, WORD],
]);
const MOST_OWNERS = 4;
const MOST_CONDITIONS = 16;

const trimValue = (value: string, most: number): string =>
  value.length > most ? copyOf(value.trim().slice(0, most + 1)) : value;

/** Off a pod it also keeps the resource attributes: those that count, and a few more to report. */
export function trimAnnotations(annotations: StringMap | undefined, limits: Limits): StringMap | undefined {
  let kept: StringMap | undefined;
  let room = limits === ON_POD ? 0 : MOST_ATTRIBUTES + MOST_FLAWS;
  for (const name in annotations) {
    const most = name.startsWith(names.RESOURCE_PREFIX) && room-- > 0 ? LONGEST_VALUE : limits.get(name);
    if (most === undefined) continue;
    kept ??= {};
    kept[name] = trimValue(annotations[name] as string, most);
  }
  return kept;
}

function trimOwner({ apiVersion, kind, name, uid, controller }: OwnerReference): OwnerReference {
  return {
    apiVersion: clip(apiVersion, NAME),
    kind: clip(kind, WORD),
    name: clip(name, NAME),
    uid: clip(uid, WORD),
    controller,
  };
}

/** The first `most` of a list, or of a longer list those that matter first. */
export function firstOf<T>(list: T[], most: number, matters: (item: T) => boolean): T[] {
  if (list.length <= most) return list;
  return [...list.filter(matters), ...list.filter((item) => !matters(item))].slice(0, most);
}

const MOST_LABELS = 64;
/** A prefix, a slash and a name. */
export const LABEL_KEY = NAME + WORD;

export const trimEntries = (entries: [string, string][], longestName: number, longestValue: number): StringMap =>
  Object.fromEntries(entries.map(([name, value]) => [clip(name, longestName), clip(value, longestValue)]));

/**
 * A setting that asks for a label may come after the object, so labels are kept whether or not one does.
 * Of too many, the `wanted` ones are.
 */
export function trimLabels(labels: StringMap | undefined, wanted: readonly string[]): StringMap | undefined {
  const kept = labels && firstOf(Object.entries(labels), MOST_LABELS, ([key]) => wanted.includes(key));
  return kept && trimEntries(kept, LABEL_KEY, WORD);
}

const isTelling = ({ controller, kind }: OwnerReference): boolean => controller || kind === 'CronJob';

/** The API server limits an object's own name, namespace, UID and times. */
export function trimMetadata(metadata: Metadata, annotations?: StringMap): Metadata {
  const owners = metadata.ownerReferences;
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    creationTimestamp: metadata.creationTimestamp,
    deletionTimestamp: metadata.deletionTimestamp,
    deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
    annotations,
    ownerReferences: owners && firstOf(owners, MOST_OWNERS, isTelling).map(trimOwner),
  };
}

/** Every condition keeps its time, which may be the last sign of life. Only the `read` ones keep their words. */
export function trimConditions(conditions: Condition[] | undefined, read: string[]): Condition[] | undefined {
  const isRead = ({ type }: Condition) => read.includes(type);
  return (
    conditions &&
    firstOf(conditions, MOST_CONDITIONS, isRead).map((condition) => ({
      type: clip(condition.type, WORD),
      status: clip(condition.status, WORD),
      reason: isRead(condition) ? keep(condition.reason, WORD) : undefined,
      message: isRead(condition) ? keep(condition.message, MESSAGE) : undefined,
      lastTransitionTime: condition.lastTransitionTime,
    }))
  );
}
