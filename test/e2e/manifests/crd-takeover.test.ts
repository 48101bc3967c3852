import t from 'tap';
import { parse } from 'yaml';
import { api, readProjectFile, until } from '../../support/index.ts';
import { schemalessDefinition, scratchDefinition, scratchNamespace } from './scratch.ts';

// In a group of its own, so that the installed CRD keeps its rules while other tests run.
const GROUP = 'takeover.jobtracer.test';

t.test('a bad address that was stored before the CRD had rules leaves its JobTracer writable', async (t) => {
  const namespace = await scratchNamespace(t);
  const definition = schemalessDefinition(GROUP, 'JobTracer');
  await scratchDefinition(t, definition);
  const old = await api.create({
    apiVersion: `${GROUP}/v1`,
    kind: 'JobTracer',
    metadata: { name: 'old', namespace, finalizers: ['kopf.zalando.org/KopfFinalizerMarker'] },
    spec: { collectorEndpoint: 'ftp://me:secret@:no port' },
  });

  const { versions } = parse(readProjectFile('manifests/chart/base/crd.yaml')).spec;
  await api.patch(definition, { spec: { versions } });
  const isRefused = (error) => /Unsupported value/.test(error.message);
  const path = `/apis/${GROUP}/v1/namespaces/${namespace}/jobtracers?dryRun=All`;
  const invalid = { ...old, metadata: { name: 'invalid' }, spec: { sidecar: 'invalid' } };
  await until('the shipped schema', () => api.request('POST', path, invalid).then(() => false, isRefused));

  await t.resolves(api.patch(old, { metadata: { finalizers: null } }), 'its finalizer');
  await t.resolves(api.patch(old, { status: { endpoint: '' } }, 'status'), 'its status');
  await t.resolves(api.patch(old, { spec: { sidecar: 'Never' } }), 'another field');
  await t.rejects(api.patch(old, { spec: { collectorEndpoint: 'ftp://other' } }), /scheme must be/);
  await t.resolves(api.patch(old, { spec: { collectorEndpoint: 'collector:4318' } }), 'a corrected address');
});
