import t from 'tap';
import { builtCommand } from '../../support/command.ts';
import {
  container,
  defaultCollector,
  ENABLED,
  job,
  jobTracer,
  namespace,
  parked,
  podOf,
  ref,
  sendingTo,
  sidecarOf,
} from '../../support/index.ts';
import { asTenant } from './kubeconfigs.ts';

const jobtracer = await builtCommand();
const listOf = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const explain = (ns, objects, options = {}) =>
  jobtracer.json(['explain', '-f', '-', '-n', ns], { input: listOf(...objects), ...options });

// The pods are admitted but never run.
const held = (name, options = {}) => job(name, { ...options, ...parked(options.pod) });
const sized = (name, resources) => held(name, { containers: [container('main', 'true', { resources })] });
const limitRange = (limit) => ({
  ...ref('v1', 'LimitRange', 'limits'),
  spec: { limits: [{ type: 'Container', ...limit }] },
});

/** Explains the Jobs, then creates them, and compares with what the service did. */
async function assertForetold(t, ns, cases) {
  const jobs = cases.map(([, manifest]) => manifest);
  const { workloads, assumptions } = await explain(ns.name, jobs);
  const pods = await Promise.all(jobs.map(async (manifest) => podOf(await ns.create(manifest))));
  const expected = cases.map(([reason]) => reason);
  t.strictSame(assumptions, []);
  t.strictSame(
    workloads.map(({ reason }) => reason),
    expected,
  );
  t.strictSame(
    pods.map(({ metadata }) => metadata.annotations['tracepusher/sidecar']),
    expected,
  );
  return { workloads, pods };
}

t.jobs = 5;

t.test("it foretells the service's decision, after the API server's defaulting", async (t) => {
  const ns = await namespace(t);
  const { workloads, pods } = await assertForetold(t, ns, [
    ['injected', held('plain')],
    ['guaranteed', sized('limits-only', { limits: { cpu: 0.1, memory: '32Mi' } })],
    [
      'guaranteed',
      sized('spelt', { limits: { cpu: 1, memory: '0.5Gi' }, requests: { cpu: '1000m', memory: '512Mi' } }),
    ],
    ['injected', sized('burstable', { limits: { cpu: 1, memory: '1Gi' }, requests: { cpu: '999m' } })],
    ['injected', held('retries', { spec: { backoffLimit: null }, pod: { restartPolicy: 'OnFailure' } })],
    ['backoff-limit', held('no-retries', { pod: { restartPolicy: 'OnFailure' } })],
  ]);
  t.has(workloads[0].collector, { url: `${defaultCollector.endpoint}/v1/traces`, protocol: 'http/protobuf' });
  const { image, resources, securityContext } = workloads[0].patch.find(({ path }) => path === '/spec/initContainers')
    .value[0];
  t.has(sidecarOf(pods[0]), { image, resources, securityContext });
});

t.test("a LimitRange's defaults count, whether it is in the cluster or in the file", async (t) => {
  const ns = await namespace(t);
  const limits = limitRange({ max: { cpu: 0.5, memory: '64Mi' } });
  t.equal((await explain(ns.name, [held('bare'), limits])).workloads[0].reason, 'guaranteed');
  await ns.create(limits);
  await assertForetold(t, ns, [
    ['guaranteed', held('bare')],
    ['injected', sized('modest', { requests: { cpu: '1m' } })],
  ]);
});

t.test('so do quotas on Roles, and ServiceAccounts with no token', async (t) => {
  const ns = await namespace(t);
  const account = { ...ref('v1', 'ServiceAccount', 'tokenless'), automountServiceAccountToken: false };
  const quota = {
    ...ref('v1', 'ResourceQuota', 'few'),
    spec: { hard: { 'count/roles.rbac.authorization.k8s.io': 9 } },
  };
  const using = (name, pod) => held(name, { pod: { serviceAccountName: 'tokenless', ...pod } });
  t.equal((await explain(ns.name, [using('silent'), account])).workloads[0].reason, 'no-token');
  t.equal((await explain(ns.name, [held('counted'), quota])).workloads[0].reason, 'role-quota');
  await ns.create(account);
  await assertForetold(t, ns, [
    ['no-token', using('silent')],
    ['injected', using('asks', { automountServiceAccountToken: true })],
    ['secret-in-spec', held('careless', { script: 'migrate --password=hunter2' })],
  ]);
  await ns.create(quota);
  await assertForetold(t, ns, [['role-quota', held('counted')]]);
});

t.test('it says where the spans go, and prints no credential', async (t) => {
  const tracer = { collectorEndpoint: 'https://tempo:4317', headersSecret: 'key' };
  const ns = await namespace(t, { tracer });
  const secret = { ...ref('v1', 'Secret', 'key'), stringData: { authorization: 'hunter2' } };
  await ns.create(secret);
  const env = [{ name: 'PASSWORD', value: 'hunter2' }];
  const input = listOf(
    secret,
    job('keyed', { containers: [container('main', 'login hunter2', { env })] }),
    job('own', sendingTo('other:4318')),
    job('careless', sendingTo('https://me:hunter2@other')),
  );
  const text = await jobtracer(['explain', '-f', '-', '-n', ns.name], { input, env: { COLUMNS: '200' } });
  t.match(text, `https://tempo.${ns.name}.svc:4317 (grpc), JobTracer tracer, with credentials`);
  t.match(text, 'yes, without the sidecar (credentials)');
  t.match(text, `http://other.${ns.name}.svc:4318/v1/traces (http/protobuf), the Job's annotation`);
  t.match(text, /no \(bad-collector\).*has a user name or password/s);
  t.match(text, 'path: /spec/containers/0/env/-');
  t.notMatch(text, 'hunter2');
});

t.test('namespaces that are not traced, and files that change that', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const first = async (where, ...more) => (await explain(where, [job('one'), ...more])).workloads[0];
  t.has(await first(ns.name), { traced: false, reason: 'namespace-not-traced', patch: [] });
  t.has(await first(ns.name, jobTracer({ collectorEndpoint: 'tempo', sidecar: 'Never' })), { reason: 'never' });
  t.match(await first('not-yet'), { traced: false, why: 'There is no namespace not-yet' });
  const labelled = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: ENABLED } });
  t.has(await first('not-yet', labelled('not-yet')), { reason: 'injected' });
  t.match(await first('kube-system', labelled('kube-system')), { traced: false, why: 'never traced' });
});

t.test('a user with rights in one namespace is told what was assumed', async (t) => {
  const ns = await namespace(t, { tracer: { collectorEndpoint: 'tempo', sidecar: 'Never' } });
  const informed = await explain(
    ns.name,
    [job('one')],
    await asTenant(ns, ['jobtracers', 'limitranges', 'resourcequotas', 'serviceaccounts']),
  );
  t.equal(informed.workloads[0].reason, 'never');
  t.match(
    informed.assumptions.join('\n'),
    /^jobtracer runs with its default settings.*may not read its Deployment.\nEvery node can run a native sidecar.*$/,
  );

  const blind = await explain(ns.name, [job('one')], await asTenant(ns, ['jobs']));
  t.strictSame(blind.workloads[0].collector, { chosenBy: "the service's default", credentials: false });
  t.match(blind.assumptions, [
    /default settings/,
    /has the label/,
    /no JobTracer/,
    /no LimitRange/,
    /no ResourceQuota/,
    /No ServiceAccount/,
  ]);
});
