// The SDK is global, so this case has a process of its own.
import { createServer } from 'node:http';
import t from 'tap';
import { startTelemetry } from '../../../webhook/telemetry.ts';
import { listening } from '../../support/faulty-servers.ts';

t.test("OTEL_SDK_DISABLED turns off the service's own traces, and leaves /metrics", async (t) => {
  process.env.OTEL_SDK_DISABLED = 'TRUE';
  const { metrics, tracer, serveMetrics, stop } = startTelemetry({ send: t.fail, close() {} });
  t.teardown(stop);
  metrics.sent.add(3);
  const { endpoint } = await listening(t, createServer(serveMetrics));
  t.match(await (await fetch(endpoint)).text(), /^jobtracer_spans_sent_total 3$/m);
  t.equal(tracer, undefined);
});
