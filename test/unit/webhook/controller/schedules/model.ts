// Kubernetes' CronJob controller, with a ledger of what became of each due time. It shares no code with the service:
// a schedule is a list of minutes and hours, and each minute's wall clock is read from Intl.
import { scheduledJob } from './cron-world.ts';

export const MINUTE = 60_000;
const iso = (time) => new Date(time).toISOString();

const readers = new Map();

/** Minutes since midnight. Clocks change only at a quarter of an hour. */
function wallMinutes(timeZone, time) {
  if (!readers.has(timeZone)) {
    const format = new Intl.DateTimeFormat('en-GB', { timeZone, hour: 'numeric', minute: 'numeric' });
    readers.set(timeZone, { format, quarters: new Map() });
  }
  const { format, quarters } = readers.get(timeZone);
  const quarter = Math.floor(time / (15 * MINUTE));
  if (!quarters.has(quarter)) {
    const [hour, minute] = format.format(time).split(':').map(Number);
    quarters.set(quarter, hour * 60 + minute - ((time / MINUTE) % 15));
  }
  return quarters.get(quarter) + ((time / MINUTE) % 15);
}

export class ModelCronJob {
  /** An entry for each due time, with `ranAt`, or `lostAt` and the `reasons` that would be true. */
  ledger = [];
  isSuspended = false;
  isRefused = false;
  #open;
  #latest;
  #last;
  #active = [];
  #refusedAt = 0;
  #suspensions = 0;
  #generation = 1;
  #editedAt;
  #now;
  #created;
  #cluster;

  /** `spec` has `everyMs`, or `minutes` and `hours`; and `timeZone`, `policy`, `deadlineMs` and `runMs()`. */
  constructor(name, spec, cluster, now) {
    Object.assign(this, { name, spec, alwaysNamedZone: Boolean(spec.timeZone) });
    this.#cluster = cluster;
    this.#created = this.#editedAt = this.#now = now;
  }

  get object() {
    const { everyMs, minutes, hours, timeZone, policy, deadlineMs } = this.spec;
    const managedFields = [{ time: iso(this.#editedAt), fieldsV1: { 'f:spec': { 'f:schedule': {} } } }];
    const identity = { name: this.name, namespace: 'team', uid: this.name, creationTimestamp: iso(this.#created) };
    return {
      metadata: { ...identity, generation: this.#generation, managedFields },
      spec: {
        schedule: everyMs ? `@every ${everyMs}ms` : `${minutes} ${hours} * * *`,
        timeZone,
        concurrencyPolicy: policy,
        startingDeadlineSeconds: deadlineMs && deadlineMs / 1000,
        suspend: this.isSuspended,
      },
      status: { lastScheduleTime: this.#last && iso(this.#last), active: this.#active },
    };
  }

  /** Whether the schedule was edited since the last run. */
  #hasUntriedSchedule = false;
  /** When replicas started that could not tell such an edit from a wrong time zone. */
  doubtedAt = [];

  #matches(time) {
    const { minutes, hours, timeZone = this.#cluster.zone } = this.spec;
    if (time % MINUTE !== 0) return false;
    const wall = wallMinutes(timeZone, time);
    return minutes.includes(wall % 60) && hours.includes(Math.floor(wall / 60));
  }

  #edited() {
    this.#generation++;
    this.#editedAt = this.#now;
    this.#cluster.changed(this);
  }

  toggleSuspension() {
    this.isSuspended = !this.isSuspended;
    if (this.isSuspended) this.#suspensions++;
    if (this.#open) this.#open.wasSuspended ||= this.#now < this.#open.due + this.#cluster.stallMs;
    this.#edited();
  }

  /** The controller then starts the latest time of the new schedule since the last run, even if it is past. */
  reschedule(changes) {
    Object.assign(this.spec, changes);
    if (this.#open) this.#open.wasEdited = true;
    this.#open = this.#latest = undefined;
    this.#hasUntriedSchedule = true;
    const earliest = this.#last ?? this.#created;
    for (let time = this.#now - (this.#now % MINUTE); time > earliest && !this.#latest; time -= MINUTE)
      if (this.#matches(time)) this.#latest = time;
    this.#edited();
  }

  /** A new replica knows when the CronJob was last edited, but not which field, so it passes over some times. */
  noteNewReplica() {
    if (this.#hasUntriedSchedule && !this.spec.timeZone) this.doubtedAt.push(this.#now);
    if (this.#open?.due <= this.#editedAt) this.#open.precedesUnseenEdit = true;
  }

  runByHand() {
    const { metadata, spec } = scheduledJob(this.object, this.#now);
    this.#cluster.made({
      spec,
      metadata: { ...metadata, name: 'by-hand', annotations: {}, creationTimestamp: iso(this.#now) },
    });
  }

  #reasons(due, at) {
    if (this.isSuspended) return ['Suspended'];
    if (this.spec.policy === 'Forbid' && this.#active.length > 0) return ['StillRunning'];
    if (this.#refusedAt >= due && this.#refusedAt > at - 10 * MINUTE) return ['CreateRefused'];
    return this.#refusedAt > at - 30 * MINUTE ? ['CreateRefused', 'NotCreated'] : ['NotCreated'];
  }

  #lose(at) {
    const reasons = this.#reasons(this.#open.due, at);
    Object.assign(this.#open, { lostAt: at, reasons, suspension: this.isSuspended && this.#suspensions });
    this.#open = undefined;
  }

  /** Time passes. */
  advance(now) {
    const { everyMs, deadlineMs = Number.POSITIVE_INFINITY } = this.spec;
    this.#now = now;
    const next = everyMs && (this.#latest ?? this.#last ?? this.#created) + everyMs;
    const due = everyMs ? next <= now && next : this.#matches(now) && now;
    const lostAt = this.#open && Math.min(this.#open.due + deadlineMs, due || Number.POSITIVE_INFINITY);
    if (lostAt <= now) this.#lose(lostAt);
    if (!due) return;
    this.#latest = due;
    this.#open = { due, wasSuspended: this.isSuspended };
    this.ledger.push(this.#open);
  }

  #timeToStart() {
    const { everyMs, deadlineMs = Number.POSITIVE_INFINITY } = this.spec;
    const earliest = Math.max(this.#last ?? this.#created, this.#now - deadlineMs);
    if (!everyMs) return this.#latest > earliest && this.#latest;
    return this.#now - earliest >= everyMs && this.#now - ((this.#now - earliest) % everyMs);
  }

  /** One pass of the controller. */
  sync() {
    const now = this.#now;
    if (this.#active.some(({ endsAt }) => endsAt <= now)) {
      this.#active = this.#active.filter(({ endsAt }) => endsAt > now);
      this.#cluster.changed(this);
    }
    const time = !this.isSuspended && this.#timeToStart();
    if (!time || (this.spec.policy === 'Forbid' && this.#active.length > 0)) return;
    if (this.isRefused) {
      this.#refusedAt = now;
      this.#cluster.refused(this);
      return;
    }
    const { metadata, spec } = scheduledJob(this.object, time);
    const others = this.spec.policy === 'Replace' ? [] : this.#active;
    this.#active = [...others, { name: metadata.name, uid: metadata.name, endsAt: now + this.spec.runMs() }];
    if (this.#open) this.#open.ranAt = now;
    this.#open = this.#latest = undefined;
    this.#last = time;
    this.#hasUntriedSchedule = false;
    this.#cluster.made({ spec, metadata: { ...metadata, uid: metadata.name, creationTimestamp: iso(now) } });
    this.#cluster.changed(this);
  }
}
