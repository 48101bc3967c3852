import t from 'tap';
import { builtCommand } from '../../support/command.ts';
import {
  api,
  assertOneTree,
  hasTypes,
  namespace,
  podOf,
  spanNamed,
  spansUntil,
  startReceiver,
  until,
} from '../../support/index.ts';
import { asTenant, kubeconfigWith } from './kubeconfigs.ts';

const jobtracer = await builtCommand();
const READ = ['jobs', 'cronjobs', 'pods', 'events'];
t.jobs = 3;

t.test('with only the right to read one namespace, it traces it and says so', async (t) => {
  const [ns, receiver] = await Promise.all([
    namespace(t, { labelled: false }),
    startReceiver(t, { host: '127.0.0.1' }),
  ]);
  const { env } = await asTenant(ns, READ);
  const another = {
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${receiver.endpoint}/another`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-key=hunter2',
  };
  const serving = jobtracer.start(t, ['serve', '--collector', receiver.endpoint], { env: { ...env, ...another } });
  await until('it to be ready', () => serving.output.includes(' ready '));
  t.match(serving.output, `Tracing the namespace ${ns.name} of https://`);

  const job = await ns.run('hello');
  const spans = await spansUntil(job, hasTypes('job', 'pod', 'container'), receiver);
  assertOneTree(t, spans);
  t.equal(spanNamed(spans, 'main').status, 'OK');
  await until('its report', () => serving.output.includes(`job=hello traceId=${spans[0].traceId}`));
  t.notOk((await podOf(job)).metadata.annotations ?? (await api.read(job)).metadata.annotations, 'nothing is changed');
  t.ok(
    receiver.requests.every(({ path, headers }) => path === '/v1/traces' && !headers['x-key']),
    "another collector's variables are not used",
  );
  serving.child.kill('SIGINT');
  t.equal(await serving.exitCode, 0);
  t.notMatch(serving.output, /takes no spans|failed/);
});

t.test('it warns at once of a collector that takes no spans', async (t) => {
  const [ns, receiver] = await Promise.all([namespace(t, { labelled: false }), startReceiver(t)]);
  receiver.answer = () => ({ status: 404 });
  const serving = jobtracer.start(t, ['serve', '--collector', receiver.endpoint, '-n', ns.name]);
  t.match(await until('a warning', () => /warn: .*/.exec(serving.output)?.[0]), /takes no spans.*404/);
});

t.test('what keeps it from working ends it, with the cause', async (t) => {
  const [ns, receiver, closed] = await Promise.all([
    namespace(t, { labelled: false }),
    startReceiver(t),
    startReceiver(t),
  ]);
  await closed.close();
  const failure = (args, options?) => jobtracer.failure(['serve', '--collector', receiver.endpoint, ...args], options);
  const unreachable = kubeconfigWith({ cluster: { server: closed.endpoint.replace('http', 'https') } });
  t.match(await failure(['--kubeconfig', unreachable]), /^jobtracer: cannot reach the cluster at .*ECONNREFUSED.*$/);
  t.match(await failure(['--kubeconfig', kubeconfigWith({ user: { token: 'old' } })]), /not accept your credentials/);
  t.match(await failure(['-n', 'no-such-place']), /has no namespace no-such-place$/);
  t.match(await failure([], await asTenant(ns, READ.slice(0, 3))), /lack the right to list events, watch events$/);
  t.match(await jobtracer.failure(['serve', '--collector', 'ftp://x']), /^jobtracer: --collector: the address must/);
  t.match(await jobtracer.failure(['serve', '-n', ns.name]), /--namespace needs --collector/);
});
