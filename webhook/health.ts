import { Readable } from 'node:stream';
import Fastify from 'fastify';
import { clip } from '../lib/text.ts';
import type { JobMetrics } from './controller/job-metrics/job-metrics.ts';
import type { Telemetry } from './telemetry.ts';

const LONGEST_AGENT = 128;
// Each scrape holds a list of the workloads, so their number is bounded, and one that stalls is cut off.
const MOST_SCRAPES = 16;
const STALLED_MS = 30_000;

export function healthServer(
  isReady: () => boolean,
  { serveMetrics }: Pick<Telemetry, 'serveMetrics'>,
  jobMetrics?: Pick<JobMetrics, 'page'>,
) {
  const app = Fastify({ forceCloseConnections: true });
  app.get('/healthz', async () => 'ok\n');
  app.get('/readyz', async (_request, reply) => (isReady() ? 'ok\n' : reply.code(503).send('starting or stopping\n')));
  app.get('/metrics', (request, reply) => {
    reply.hijack();
    serveMetrics(request.raw, reply.raw);
  });
  let scrapes = 0;
  app.get('/metrics/jobs', { exposeHeadRoute: false }, ({ ip, headers }, reply) => {
    if (!jobMetrics) return reply.code(404).send('job metrics are off: set JOBTRACER_JOB_METRICS=true\n');
    if (scrapes >= MOST_SCRAPES) return reply.code(503).send(`${MOST_SCRAPES} scrapes are under way already\n`);
    scrapes++;
    reply.raw.setTimeout(STALLED_MS).once('close', () => scrapes--);
    const page = jobMetrics.page(`${ip} ${clip(headers['user-agent'] ?? '', LONGEST_AGENT)}`);
    return reply.type('text/plain; version=0.0.4; charset=utf-8').send(Readable.from(page, { objectMode: false }));
  });
  return app;
}
