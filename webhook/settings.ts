import { getHeapStatistics } from 'node:v8';
import * as z from 'zod/mini';
import { takeExporterVariables } from '../lib/otlp/connection.ts';
import { zoneNamed } from '../lib/trace/schedules/zone.ts';
import { ALLOWLIST_ENTRY } from './policy/allowlist.ts';
import { defaultDestination } from './policy/default-collector.ts';
import { parseDefaults } from './policy/defaults.ts';
import { NO_SELECTOR, namespaceSelector } from './policy/namespace-selector.ts';

const matching = (pattern: RegExp, what: string) =>
  z.string(`must be ${what}`).check(z.regex(pattern, `must be ${what}`));

function whole(least: number, most: number, fallback: number) {
  const message = `must be a whole number from ${least} to ${most}`;
  return z._default(
    z.pipe(z.coerce.number(message), z.int(message).check(z.gte(least, message), z.lte(most, message))),
    fallback,
  );
}

function listOf(pattern: RegExp, what: string) {
  const split = z.transform((text: string) => text.split(/[\s,]+/).filter(Boolean));
  const entries = z.array(matching(pattern, `a comma-separated list of ${what}`));
  return z._default(z.pipe(z.pipe(z.string(), split), entries), []);
}

function parsedBy<T extends object>(parse: (text: string) => T | { problem: string }) {
  const transform = z.transform((input: string, { issues }) => {
    const parsed = parse(input);
    if ('problem' in parsed) issues.push({ code: 'custom', input, message: parsed.problem });
    return parsed as T;
  });
  return z.optional(z.pipe(z.string(), transform));
}

// The rest is for the program itself, the maps of fixed size, and parsing a page of a list.
const CACHE_SHARE_OF_HEAP = 0.55;

const NAME = /^[a-z\d]([a-z\d.-]*[a-z\d])?$/;
const image = matching(/^[a-zA-Z\d][\w./:@-]*$/, 'the name of an image');
const timeZone = z.string().check(z.refine(zoneNamed, 'must be a time zone such as Europe/Berlin'));
const LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export const variables = z.strictObject({
  JOBTRACER_NAMESPACE: z._default(matching(NAME, 'the name of a namespace'), 'jobtracer-system'),
  JOBTRACER_NAMESPACE_SELECTOR: parsedBy(namespaceSelector),
  JOBTRACER_DEFAULTS: parsedBy(parseDefaults),
  JOBTRACER_SIDECAR_IMAGE: image,
  JOBTRACER_PAUSE_IMAGE: z._default(image, 'registry.k8s.io/pause:3.10'),
  JOBTRACER_SIDECAR_PULL_SECRETS: listOf(NAME, 'Secret names'),
  JOBTRACER_SIDECAR_CPU: z._default(matching(/^(\d*\.)?\d+m?$/, 'a CPU quantity such as 250m'), '250m'),
  JOBTRACER_SIDECAR_MEMORY: z._default(matching(/^(\d*\.)?\d+[MG]i?$/, 'a memory quantity such as 64Mi'), '64Mi'),
  JOBTRACER_ALLOWED_COLLECTORS: listOf(ALLOWLIST_ENTRY, 'host or *.suffix, with or without :port'),
  JOBTRACER_COLLECTORS_PER_NAMESPACE: whole(1, 1000, 8),
  JOBTRACER_STALL_SECONDS: whole(1, 86_400, 300),
  JOBTRACER_SCHEDULE_TIME_ZONE: z._default(timeZone, 'UTC'),
  JOBTRACER_PROGRESS_SECONDS: whole(0, 3600, 300),
  JOBTRACER_SPAN_BUDGET: whole(10, 1_000_000, 5000),
  JOBTRACER_BREAKER_SECONDS: whole(1, 604_800, 3600),
  JOBTRACER_JOB_METRICS: z._default(z.enum(['true', 'false'], 'must be true or false'), 'false'),
  JOBTRACER_TLS_DIR: z._default(z.string(), '/etc/jobtracer/tls'),
  JOBTRACER_WEBHOOK_PORT: whole(1, 65_535, 10_250),
  JOBTRACER_HEALTH_PORT: whole(1, 65_535, 8080),
  JOBTRACER_DRAIN_SECONDS: whole(0, 20, 5),
  JOBTRACER_LOG_LEVEL: z._default(z.enum(LEVELS, `must be one of ${LEVELS.join(', ')}`), 'info'),
});

// The kubelet adds variables for each Service in the namespace, and ours is named jobtracer.
const SERVICE_LINK = /_SERVICE_(HOST|PORT)|_PORT_\d+_[A-Z]+/;
const isOurs = (name: string, value: string) =>
  name.startsWith('JOBTRACER_') && !SERVICE_LINK.test(name) && !value.startsWith('tcp://');

function parseVariables(env: NodeJS.ProcessEnv) {
  const entries = Object.entries(env).map(([name, value = '']) => [name, value.trim()] as const);
  const parsed = variables.safeParse(
    Object.fromEntries(entries.filter(([name, value]) => value && isOurs(name, value))),
  );
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `${issue.keys.join(', ')}: no such setting`
      : `${String(issue.path[0])}: ${issue.message}`,
  );
  throw new Error(faults.join('; '));
}

function tracesItself(env: NodeJS.ProcessEnv, hasCollector: boolean): boolean {
  const exporter = env.OTEL_TRACES_EXPORTER?.trim().toLowerCase() || 'none';
  if (exporter === 'none') return false;
  if (exporter !== 'otlp') throw new Error('OTEL_TRACES_EXPORTER: must be otlp or none');
  if (!hasCollector) throw new Error('OTEL_TRACES_EXPORTER: otlp needs OTEL_EXPORTER_OTLP_ENDPOINT');
  return true;
}

/**
 * Throws, naming the variable, if one is wrong. It removes the OTLP exporter's variables from `env`.
 * With `onlyNamespace` the service runs outside the cluster: it watches that namespace and writes nothing.
 */
export function readSettings(env: NodeJS.ProcessEnv, onlyNamespace?: string) {
  const read = parseVariables(onlyNamespace ? { JOBTRACER_SIDECAR_IMAGE: 'unused', ...env } : env);
  const namespace = read.JOBTRACER_NAMESPACE;
  const destination = defaultDestination(takeExporterVariables(env), onlyNamespace ? undefined : namespace);
  return {
    namespace,
    onlyNamespace,
    namespaceSelector: read.JOBTRACER_NAMESPACE_SELECTOR ?? NO_SELECTOR,
    defaults: read.JOBTRACER_DEFAULTS,
    defaultDestination: destination,
    allowlist: read.JOBTRACER_ALLOWED_COLLECTORS,
    collectorsPerNamespace: read.JOBTRACER_COLLECTORS_PER_NAMESPACE,
    sidecar: {
      image: read.JOBTRACER_SIDECAR_IMAGE,
      pullSecrets: read.JOBTRACER_SIDECAR_PULL_SECRETS,
      cpu: read.JOBTRACER_SIDECAR_CPU,
      memory: read.JOBTRACER_SIDECAR_MEMORY,
    },
    pauseImage: read.JOBTRACER_PAUSE_IMAGE,
    stallMs: read.JOBTRACER_STALL_SECONDS * 1000,
    scheduleTimeZone: read.JOBTRACER_SCHEDULE_TIME_ZONE,
    progressMs: read.JOBTRACER_PROGRESS_SECONDS * 1000,
    spanBudget: read.JOBTRACER_SPAN_BUDGET,
    breakerMs: read.JOBTRACER_BREAKER_SECONDS * 1000,
    cacheBytes: Math.round(getHeapStatistics().heap_size_limit * CACHE_SHARE_OF_HEAP),
    // Outside the cluster there is no port to serve them on.
    jobMetrics: read.JOBTRACER_JOB_METRICS === 'true' && !onlyNamespace,
    tlsDir: read.JOBTRACER_TLS_DIR,
    webhookPort: read.JOBTRACER_WEBHOOK_PORT,
    healthPort: read.JOBTRACER_HEALTH_PORT,
    drainMs: read.JOBTRACER_DRAIN_SECONDS * 1000,
    logLevel: read.JOBTRACER_LOG_LEVEL,
    tracesItself: tracesItself(env, destination !== undefined),
  };
}

export type Settings = ReturnType<typeof readSettings>;
