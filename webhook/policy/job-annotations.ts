import { parseDuration } from '../../lib/duration.ts';
import { EXPECTED_DURATION, IGNORE, NAME, RESOURCE_PREFIX, TRACEPARENT } from '../../lib/kube/names.ts';
import type { Job, StringMap } from '../../lib/kube/objects.ts';
import { clean } from '../../lib/text.ts';
import { type Parent, parseTraceparent } from '../../lib/trace/ids.ts';
import type { ExpectedDuration } from '../../lib/trace/spans/progress.ts';
import { markOn } from '../controller/progress/mark.ts';

/** Something wrong in what a user wrote, to be reported in an Event. The message never quotes the value. */
export interface Problem {
  reason:
    | 'InvalidTraceparent'
    | 'InvalidName'
    | 'InvalidExpectedDuration'
    | 'InvalidCollector'
    | 'InvalidResourceAttribute'
    | 'NoCollector'
    | 'TooManyCollectors'
    | 'ExportFailed'
    | 'SpansDropped'
    | 'NamespaceShed'
    | 'AdmissionMissed';
  message: string;
}

export const MOST_ATTRIBUTES = 64;
export const LONGEST_VALUE = 1024;
export const MOST_FLAWS = 3;
export const LONGEST_NAME = 253;
export const LONGEST_DURATION = 64;

export function isIgnored(annotations: StringMap | undefined): boolean {
  const value = annotations?.[IGNORE];
  return value !== undefined && value.trim().toLowerCase() !== 'false';
}

export function parentOf(job: Job, problems: Problem[]): Parent | undefined {
  const typed = job.metadata.annotations?.[TRACEPARENT]?.trim();
  const parent = typed ? parseTraceparent(typed) : undefined;
  if (typed && !parent) {
    const form = '00-<32 hex digits>-<16 hex digits>-<2 hex digits>, with neither ID all zeros';
    const message = `${TRACEPARENT} is not of the form ${form}, so the Job has a trace of its own`;
    problems.push({ reason: 'InvalidTraceparent', message });
  }
  // A trace ID, once given, stays.
  const mark = markOn(job);
  return mark ? parseTraceparent(mark.parent ?? '') : parent;
}

/** The workload's name, if the user chose one. */
export function chosenNameOf(job: Job, problems: Problem[]): string | undefined {
  const typed = job.metadata.annotations?.[NAME]?.trim();
  if (!typed) return undefined;
  if (typed.length <= LONGEST_NAME && !/\p{Cc}/u.test(typed)) return typed;
  const flaw =
    typed.length > LONGEST_NAME ? `is longer than ${LONGEST_NAME} characters` : 'has a control character in it';
  problems.push({ reason: 'InvalidName', message: `${NAME} ${flaw}, so the job span has its usual name` });
  return undefined;
}

export function expectedDurationOf(job: Job, problems: Problem[]): ExpectedDuration | undefined {
  const text = job.metadata.annotations?.[EXPECTED_DURATION]?.trim();
  if (!text) return undefined;
  const ms = text.length <= LONGEST_DURATION ? parseDuration(text) : undefined;
  if (ms !== undefined && ms >= 1000) return { text, ms: Math.round(ms) };
  const unreadable = /^[\d.]+$/.test(text) ? 'has no unit' : 'is not a duration';
  const flaw = ms === undefined ? `${unreadable}: write it as 90s, 1h30m or 2d` : 'is less than 1s';
  const message = `${EXPECTED_DURATION} ${flaw}. Until it is corrected, the Job gets no overdue span`;
  problems.push({ reason: 'InvalidExpectedDuration', message });
  return undefined;
}

function flawIn(value: string, position: number): string | undefined {
  if (value.length > LONGEST_VALUE) return `is longer than ${LONGEST_VALUE} characters`;
  if (clean(value) !== value) return 'has a control character in it';
  return position < MOST_ATTRIBUTES ? undefined : `is past the limit of ${MOST_ATTRIBUTES} resource attributes`;
}

/** The pod template's annotations win over the Job's, and those over the namespace's. */
export function resourceOf(job: Job, base: StringMap, problems: Problem[]): StringMap {
  const annotations = { ...job.metadata.annotations, ...job.spec.template.metadata?.annotations };
  const own = Object.entries(annotations).filter(([name]) => name.startsWith(RESOURCE_PREFIX));
  if (own.length === 0) return base;
  const resource = { ...base };
  const flaws: string[] = [];
  own.forEach(([name, value], position) => {
    const flaw = flawIn(value.trim(), position);
    if (flaw) flaws.push(`${name} ${flaw}, and is left out`);
    else if (value.trim()) resource[name.slice(RESOURCE_PREFIX.length)] = value.trim();
  });
  problems.push(
    ...flaws.slice(0, MOST_FLAWS).map((message) => ({ reason: 'InvalidResourceAttribute' as const, message })),
  );
  return resource;
}
