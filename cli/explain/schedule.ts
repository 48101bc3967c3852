// When a CronJob would run, and what is wrong with its schedule.
import { clip, messageOf } from '../../lib/text.ts';
import { deadlineFault } from '../../lib/trace/schedules/deadline.ts';
import { nextDues, timestamp } from '../../lib/trace/schedules/due-times.ts';
import { parseSchedule, type Schedule, zoneIn } from '../../lib/trace/schedules/parse.ts';
import type { Written } from './schemas.ts';

export interface Timetable {
  nextRuns: string[];
  warnings: string[];
}

type Spec = Written<'CronJob'>['spec'];

const RUNS_SHOWN = 5;
// Kubernetes' documentation warns of anything shorter.
const LEAST_SAFE_DEADLINE_SECONDS = 10;

function deadlineWarning(schedule: Schedule, seconds: number | undefined): string | undefined {
  if (seconds === undefined) return undefined;
  const tight = `startingDeadlineSeconds is ${seconds}, and below ${LEAST_SAFE_DEADLINE_SECONDS} the controller may be too slow to start a run`;
  return deadlineFault(schedule, seconds) ?? (seconds < LEAST_SAFE_DEADLINE_SECONDS ? tight : undefined);
}

function zoneWarning(schedule: Schedule, { schedule: text = '', timeZone }: Spec, assumedZone: string) {
  if (zoneIn(text)) return 'Kubernetes refuses TZ and CRON_TZ in the schedule of a new CronJob: use timeZone';
  if (timeZone || schedule.kind === 'every') return undefined;
  return `It has no timeZone, so it runs in the controller manager's time zone, which is taken to be ${assumedZone}`;
}

/** `@every` counts from `after`, as it would for a CronJob that was made then. */
export function timetableOf(spec: Spec, assumedZone: string, after: number): Timetable {
  let schedule: Schedule;
  try {
    schedule = parseSchedule(spec.schedule ?? '', spec.timeZone ?? assumedZone);
  } catch (error) {
    return { nextRuns: [], warnings: [`Kubernetes refuses this schedule: ${clip(messageOf(error), 200)}`] };
  }
  const nextRuns = nextDues(schedule, RUNS_SHOWN, after).map(timestamp);
  const warnings = [
    nextRuns.length === 0 && 'The schedule never fires, as no date matches it',
    zoneWarning(schedule, spec, assumedZone),
    deadlineWarning(schedule, spec.startingDeadlineSeconds),
  ];
  return { nextRuns, warnings: warnings.filter((warning) => typeof warning === 'string') };
}
