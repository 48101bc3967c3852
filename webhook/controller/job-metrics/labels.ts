// Tenants choose their workloads' names, and can write any reason into a status, so both are bounded here.

/** In one namespace. CronJobs' have room of their own, as Jobs that each have a new name soon fill the rest. */
export const MOST_WORKLOADS = { job: 1000, cronJob: 2000 };
/** Stands for all of a namespace's workloads past the limit. */
export const OVERFLOW = '__overflow__';
/** Of one workload's series of runs. Later causes count as `Other`. */
export const MOST_RUN_SERIES = 16;
export const OTHER = 'Other';

const REASON = /^(?:[A-Za-z][\w.:-]{0,63})?$/;

export const reasonLabel = (reason: string): string => (REASON.test(reason) ? reason : OTHER);

const escaped = (value: string): string => value.toWellFormed().replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');

/** Labels in Prometheus' text format, each after a comma. */
export const labelText = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map(([name, value]) => `,${name}="${escaped(value)}"`)
    .join('');
