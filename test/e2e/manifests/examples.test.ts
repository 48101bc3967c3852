import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { api, ended, endingOf, IMAGES, kubectl, ROOT, until } from '../../support/index.ts';
import { SERVICE_USER } from './as-service.ts';
import { scratchNamespace } from './scratch.ts';

const EXAMPLES = join(ROOT, 'manifests/examples');

const endsAs = (type) => async (t, job) => {
  t.equal(endingOf(await ended(job)).type, type);
};

async function grantsOneSecret(t, { items: [{ metadata, spec }] }) {
  const canGet = (name) =>
    kubectl(['auth', 'can-i', 'get', `secret/${name}`, '-n', metadata.namespace, '--as', SERVICE_USER]);
  t.equal(await until('the grant', () => canGet(spec.headersSecret)), 'yes');
  await t.rejects(canGet('another'), { stdout: /^no/ });
}

const FURTHER_CHECKS = {
  'job.yaml': endsAs('Complete'),
  'job-annotated.yaml': endsAs('Complete'),
  'job-failing.yaml': endsAs('Failed'),
  'jobtracer-with-key.yaml': grantsOneSecret,
};

t.jobs = 4;
for (const file of globSync('**/*.yaml', { cwd: EXAMPLES }).sort()) {
  t.test(`${file} applies`, async (t) => {
    // A namespace each, so that no Job's spans are sent to the made-up collector of another example.
    const flags = ['--namespace', await scratchNamespace(t), '--filename=-'];
    const input = readFileSync(join(EXAMPLES, file), 'utf8').replaceAll(/busybox:\S+/g, IMAGES.busybox);
    const applied = JSON.parse(await kubectl(['apply', '--warnings-as-errors', '--output=json', ...flags], { input }));
    if (applied.kind === 'Namespace') t.teardown(() => api.delete(applied));

    for (const object of applied.items ?? [applied]) t.ok(await api.read(object), object.kind);
    await FURTHER_CHECKS[file]?.(t, applied);
  });
}
