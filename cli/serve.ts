import { symbols } from 'pino';
import { systemClock } from '../lib/clock.ts';
import { Kube } from '../lib/kube/client.ts';
import { loadKubeConfig } from '../lib/kube/kubeconfig.ts';
import { takeExporterVariables } from '../lib/otlp/connection.ts';
import { spanSignal } from '../lib/otlp/spans.ts';
import { messageOf } from '../lib/text.ts';
import { CollectorClient } from '../webhook/controller/export/collector-client.ts';
import { log } from '../webhook/log.ts';
import type { Destination } from '../webhook/policy/destination.ts';
import { serve } from '../webhook/service.ts';
import { readSettings, type Settings } from '../webhook/settings.ts';
import { Cluster, type ClusterOptions } from './cluster.ts';
import { harmless } from './text.ts';

interface Options extends ClusterOptions {
  collector?: string;
}

// Of no interest where there is one replica.
const UNSPOKEN = new Set(['leading', 'not leading']);

/** A line of the service's log, for a person to read. */
function writePlainly(line: string): void {
  const { level, time, msg, ...fields } = JSON.parse(line);
  if (UNSPOKEN.has(msg)) return;
  const details = Object.entries(fields).map(
    ([name, value]) => `${name}=${/\s/.test(`${value}`) ? `"${value}"` : value}`,
  );
  const words = [new Date(time).toTimeString().slice(0, 8), level === 'info' ? '' : `${level}:`, msg, ...details];
  console.log(harmless(words.join(' ')));
}

function settingsFor(collector: string, namespace: string): Settings {
  const { env } = process;
  const named = (env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT)?.trim();
  if (named && named !== collector.trim()) {
    // A key goes only to the endpoint that is configured beside it.
    takeExporterVariables(env);
    log.warn('the OTEL_EXPORTER_OTLP_* variables are for another collector, so they are not used');
  }
  env.OTEL_EXPORTER_OTLP_ENDPOINT = collector;
  try {
    return readSettings(env, namespace);
  } catch (error) {
    throw new Error(messageOf(error).replace(/^OTEL_EXPORTER_OTLP_ENDPOINT\b/, '--collector'));
  }
}

/** An empty export tells of a wrong address now, and not when the first Job ends. */
async function tryCollector(kube: Kube, destination: Destination): Promise<void> {
  const client = new CollectorClient({ clock: systemClock, kube }, spanSignal, destination);
  const outcome = await client.send([]);
  client.close();
  if (outcome.kind !== 'accepted') log.warn({ error: outcome.detail }, 'the collector takes no spans at present');
}

async function serveNamespace(collector: string, options: Options): Promise<void> {
  Object.assign(log, { [symbols.streamSym]: { write: writePlainly } });
  const cluster = new Cluster(options);
  const { kube, namespace, server } = cluster;
  const settings = settingsFor(collector, namespace);
  const destination = settings.defaultDestination;
  if (!destination) throw new Error('--collector needs an address, such as http://localhost:4318');
  await cluster.requireNamespace();
  await cluster.requireWatching(['jobs', 'cronjobs', 'pods', 'events']);
  const { url, protocol } = destination.collector;
  console.log(`Tracing the namespace ${namespace} of ${server}, to ${url} (${protocol}).`);
  console.log('Each Job that ends from now on is sent. Nothing in the cluster is changed. Ctrl-C stops.');
  void tryCollector(kube, destination);
  await serve(settings, kube);
}

async function serveCluster(options: Options): Promise<void> {
  if (options.namespace) throw new Error('--namespace needs --collector URL, to say where its traces go');
  if (!process.env.KUBERNETES_SERVICE_HOST && !process.env.JOBTRACER_SIDECAR_IMAGE) {
    throw new Error('outside a cluster, say what to trace and where to: serve --collector URL -n NAMESPACE');
  }
  await serve(readSettings(process.env), new Kube(loadKubeConfig(options)));
}

export async function runServe(options: Options): Promise<never> {
  await (options.collector === undefined ? serveCluster(options) : serveNamespace(options.collector, options));
  process.exit(0);
}
