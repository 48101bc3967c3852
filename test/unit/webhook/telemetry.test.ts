// The SDK is global, so this file starts it once.
import t from 'tap';
import { systemClock } from '../../../lib/clock.ts';
import { spanSignal } from '../../../lib/otlp/spans.ts';
import { review } from '../../../webhook/admission/review.ts';
import { CollectorClient } from '../../../webhook/controller/export/collector-client.ts';
import { log } from '../../../webhook/log.ts';
import { readSettings } from '../../../webhook/settings.ts';
import { startTelemetry } from '../../../webhook/telemetry.ts';
import { startReceiver } from '../../support/receiver.ts';
import { connect, span } from '../lib/otlp/spans.ts';

log.level = 'silent';

t.test("the service's own traces", async (t) => {
  const receiver = await startReceiver(t);
  Object.assign(process.env, {
    JOBTRACER_SIDECAR_IMAGE: 'sidecar',
    OTEL_TRACES_EXPORTER: 'otlp',
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.endpoint,
    OTEL_EXPORTER_OTLP_HEADERS: 'key=s3cret',
    OTEL_RESOURCE_ATTRIBUTES: 'k8s.cluster.name=west',
    OTEL_LOG_LEVEL: 'warn',
  });
  const { tracesItself, defaultDestination } = readSettings(process.env);
  t.ok(tracesItself);
  const { metrics, tracer, stop } = startTelemetry(
    new CollectorClient({ clock: systemClock }, spanSignal, defaultDestination),
  );

  const partial = await startReceiver(t, { answer: () => ({ rejected: 1, message: 's3cret' }) });
  const outcome = await connect(t, 'http/protobuf', partial).send([span(), span()]);
  t.equal(outcome.rejected, 1, "OTEL_LOG_LEVEL does not turn a partial success into a line of the collector's text");

  const began = Date.now();
  for (const body of ['{"request":{"uid":"1"}}', 'not JSON']) await review(body, { metrics, tracer });
  await stop();
  const resource = { 'service.name': 'jobtracer', 'k8s.cluster.name': 'west' };
  t.has(receiver.spans, [
    { name: 'admission', status: 'OK', attributes: { result: 'skipped', reason: 'not-a-job' }, resource },
    { name: 'admission', status: 'ERROR', attributes: { result: 'error' }, resource },
  ]);
  t.ok(receiver.spans.every(({ start, end }) => start > began - 1000 && start <= end && end < Date.now() + 1000));
  t.equal(receiver.requests[0].headers.key, 's3cret');
});
