import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import { systemClock } from '../lib/clock.ts';
import type { Kube } from '../lib/kube/client.ts';
import { spanSignal } from '../lib/otlp/spans.ts';
import { messageOf } from '../lib/text.ts';
import { Certificate } from './admission/certificate.ts';
import { FactFinder } from './admission/facts.ts';
import { review } from './admission/review.ts';
import { admissionServer } from './admission/server.ts';
import { Controller } from './controller/controller.ts';
import { CollectorClient } from './controller/export/collector-client.ts';
import { healthServer } from './health.ts';
import { log } from './log.ts';
import type { Runtime } from './runtime.ts';
import type { Settings } from './settings.ts';
import { startTelemetry, type Telemetry } from './telemetry.ts';

const LAST_REQUESTS_MS = 3000;

/** `::` takes IPv4 too, but only on a kernel that has IPv6. */
function everyAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.some((address) => address?.family === 'IPv6') ? '::' : '0.0.0.0';
}

/** The two servers. The health server listens at once, and admission when `open` is called. */
async function startServers(runtime: Runtime, { caches, jobMetrics }: Controller, telemetry: Telemetry) {
  const { settings, metrics } = runtime;
  const host = everyAddress();
  const certificate = new Certificate(settings.tlsDir);
  metrics.gauge('jobtracer_certificate_expiry_timestamp_seconds', () => certificate.expiresAt / 1000);
  metrics.gauge('jobtracer_heap_used_bytes', () => getHeapStatistics().used_heap_size);
  metrics.gauge('jobtracer_heap_limit_bytes', () => getHeapStatistics().heap_size_limit);
  const reviewer = {
    facts: new FactFinder(runtime, caches),
    refusals: caches.refusals,
    metrics,
    tracer: telemetry.tracer,
  };
  const admission = admissionServer(certificate, (body) => review(body, reviewer));
  let isReady = false;
  await healthServer(() => isReady, telemetry, jobMetrics).listen({ host, port: settings.healthPort });
  return {
    async open(): Promise<void> {
      await admission.app.listen({ host, port: settings.webhookPort });
      isReady = true;
    },
    /** Goes on answering for a while, as the API server learns late that this pod is going. */
    async close(): Promise<void> {
      if (!isReady) return;
      isReady = false;
      admission.drain();
      await sleep(settings.drainMs);
      await Promise.race([admission.app.close(), sleep(LAST_REQUESTS_MS)]);
    },
  };
}

/** Runs until SIGTERM or SIGINT, and resolves when the process may exit. */
export async function serve(settings: Settings, kube: Kube): Promise<void> {
  log.level = settings.logLevel;
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  // A fault in one Job's handling must not take admission down with it.
  process.on('unhandledRejection', (error) => log.error({ error: messageOf(error) }, 'a task failed'));
  // Node prints its warnings as plain text, and some collectors' addresses and answers cause one.
  process.removeAllListeners('warning').on('warning', ({ message }) => log.debug({ message }, 'Node warned'));

  const { onlyNamespace, defaultDestination, tracesItself } = settings;
  const telemetry = startTelemetry(
    tracesItself && defaultDestination
      ? new CollectorClient({ clock: systemClock, kube }, spanSignal, defaultDestination)
      : undefined,
  );
  const runtime = { clock: systemClock, kube, settings, metrics: telemetry.metrics };
  const controller = new Controller(runtime);
  const servers = onlyNamespace ? undefined : await startServers(runtime, controller, telemetry);

  async function start(): Promise<void> {
    await controller.start();
    await servers?.open();
    log.info({ namespace: onlyNamespace, collector: defaultDestination?.collector.url }, 'ready');
  }

  await Promise.race([start().then(() => signalled), signalled]);
  log.info('stopping');
  await Promise.all([controller.stop(), servers?.close()]);
  await Promise.race([telemetry.stop(), sleep(1000)]);
}
