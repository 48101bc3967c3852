import t from 'tap';
import { assertOneTree, changeSettings, namespace, servicePods, traceOf, until } from '../support/index.ts';

t.test('a bad setting stops a new replica with its name, and the old ones go on', async (t) => {
  await changeSettings(t, { OTEL_EXPORTER_OTLP_ENDPOINT: 'ftp://collector.observability' });
  const stopped = await until('a replica to stop', async () => {
    const statuses = (await servicePods()).flatMap((pod) => pod.status.containerStatuses ?? []);
    const endings = statuses.map(({ state, lastState }) => state.terminated ?? lastState.terminated);
    return endings.find((ending) => ending?.message?.includes('OTEL_EXPORTER_OTLP_ENDPOINT'));
  });
  t.not(stopped.exitCode, 0);
  t.notMatch(stopped.message, /\n\s+at /, 'with no stack trace');

  const ns = await namespace(t);
  assertOneTree(t, await traceOf(await ns.run('meanwhile')));
});
