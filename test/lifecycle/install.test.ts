// One story, since each step needs the cluster that the one before leaves. It ends with the shared install restored.
import { join } from 'node:path';
import t from 'tap';
import { statePath } from '../cluster/layout.ts';
import {
  api,
  assertOneTree,
  DEPLOYMENT,
  defaultCollector,
  ended,
  endingOf,
  IMAGES,
  isReady,
  kubectl,
  namespace,
  ofType,
  podOf,
  ROOT,
  ref,
  run,
  SYSTEM_NAMESPACE,
  sidecarOf,
  traceOf,
  until,
  untilObject,
  untilServiceIsReady,
} from '../support/index.ts';
import { CRD, deleteDefinition, OPERATOR, oldTracer, startOperator, useOperatorsDefinition } from './operator.ts';
import { followManual, grantsIn, helmIn, podsGrantedIn, runningJob } from './steps.ts';

t.setTimeout(600_000);

// Not the usual one, to prove that the chart can be moved.
const RELEASE_NAMESPACE = 'tracing';
const HOLD = 'jobtracer.test/hold';
const CLUSTER_KINDS =
  'clusterrole,clusterrolebinding,mutatingwebhookconfiguration,validatingadmissionpolicy,validatingadmissionpolicybinding';

const [{ image, env }] = (await api.read(DEPLOYMENT)).spec.template.spec.containers;
const sidecar = env.find(({ name }) => name === 'JOBTRACER_SIDECAR_IMAGE').value;
const ns = await namespace(t, { labelled: false });
const tracer = ref('tracers.tracepusher.github.io/v1', 'JobTracer', 'tracer', ns.name);

const inRelease = (script) => script.replaceAll(SYSTEM_NAMESPACE, RELEASE_NAMESPACE);
const helm = helmIn(RELEASE_NAMESPACE);
const releasePods = async () => (await api.list('v1', 'Pod', RELEASE_NAMESPACE)).map(({ metadata }) => metadata.name);

async function installWithKustomize() {
  await kubectl(['apply', '--kustomize', statePath('overlay')]);
  await run(join(ROOT, 'certs/self-signed.sh'));
  await untilServiceIsReady();
}

async function assertUninstalls(t, name, uninstall) {
  const { job, release } = await runningJob(t, ns, name);
  const { uid } = (await api.read(tracer)).metadata;
  await uninstall();
  await t.resolves(
    until('the grants to go', async () => (await grantsIn()).length === 0),
    'no grant is left',
  );
  t.equal(await kubectl(['get', CLUSTER_KINDS, '-l', 'app.kubernetes.io/name=jobtracer', '-o=jsonpath={..name}']), '');
  t.equal((await api.read(tracer))?.metadata.uid, uid, 'the JobTracer stays');
  release();
  t.equal(endingOf(await ended(job)).type, 'Complete', 'a running Job finishes');
}

let isRestored = false;
t.teardown(async () => {
  await api.delete(ref('v1', 'Namespace', RELEASE_NAMESPACE));
  if (isRestored) return;
  await helm(['uninstall', 'jobtracer', '--ignore-not-found', '--wait']);
  await Promise.all([deleteDefinition(), ...OPERATOR.map((object) => api.delete(object))]);
  await installWithKustomize();
});

t.test('uninstalling what kustomize installed', async (t) => {
  await oldTracer(ns, defaultCollector.endpoint);
  await Promise.all([untilObject(tracer, 'to be ready', isReady), startOperator()]);
  await assertUninstalls(t, 'outlives-kustomize', () => followManual('install.md', 'Uninstall with kustomize'));
});

t.test('moving from the operator to the chart', async (t) => {
  await useOperatorsDefinition();
  const old = await oldTracer(ns, defaultCollector.endpoint, [HOLD]);
  await followManual('migration.md', '1. Remove the operator');
  await followManual('migration.md', '2. Clear its finalizer');
  t.strictSame((await Promise.all(OPERATOR.map(api.read))).filter(Boolean), [], 'the operator is gone');
  t.strictSame((await api.read(tracer)).metadata.finalizers, [HOLD], 'only its finalizer is cleared');

  const values = { image: { webhook: image, sidecar, pause: IMAGES.pause }, certificate: { source: 'helm' } };
  const install = ['install', 'jobtracer', 'manifests/chart', '--create-namespace', '--wait', '--values=-'];
  const isHelm3 = (await helm(['version', '--short'])).startsWith('v3');
  await helm([...install, '--take-ownership', ...(isHelm3 ? [] : ['--force-conflicts'])], {
    input: JSON.stringify(values),
  });
  const adopted = await untilObject(tracer, 'to be ready', isReady);
  t.equal(adopted.metadata.uid, old.metadata.uid);
  t.match(await followManual('migration.md', '4. Check'), new RegExp(`${ns.name} +tracer +True`));
});

t.test('upgrading the chart, with a Job running across it', async (t) => {
  const { job, release } = await runningJob(t, ns, 'across');
  const certificate = async () => (await api.read(ref('v1', 'Secret', 'jobtracer-tls', RELEASE_NAMESPACE))).data;
  const [before, oldPods] = await Promise.all([certificate(), releasePods()]);
  await followManual('install.md', 'Upgrade', (script) => `${inRelease(script).trim()} --set stallSeconds=200`);
  await until('the old replicas to go', async () => !(await releasePods()).some((name) => oldPods.includes(name)));
  release();
  const spans = await traceOf(job);
  assertOneTree(t, spans);
  t.equal(ofType(spans, 'container').length, 1);
  t.equal(sidecarOf(await podOf(job)).image, sidecar);
  t.strictSame(await certificate(), before, 'the certificate is kept');
  await until('its grant to go', async () => (await podsGrantedIn(ns.name)).length === 0);
});

t.test('uninstalling the chart', (t) =>
  assertUninstalls(t, 'outlives-helm', () => followManual('install.md', 'Uninstall with Helm', inRelease)),
);

t.test("installing with kustomize over the operator's CRD", async (t) => {
  await useOperatorsDefinition();
  const old = await oldTracer(ns, defaultCollector.endpoint);
  await followManual('migration.md', '2. Clear its finalizer');
  await installWithKustomize();
  isRestored = true;
  t.equal((await untilObject(tracer, 'to be ready', isReady)).metadata.uid, old.metadata.uid);
  t.ok((await api.read(CRD)).spec.versions[0].subresources.status);
  await api.delete(tracer);
  t.equal(await api.read(tracer), undefined, 'the JobTracer can be deleted');
});
