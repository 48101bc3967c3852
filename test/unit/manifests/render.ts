import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ROOT, SYSTEM_NAMESPACE } from '../../cluster/layout.ts';
import { run } from '../../support/run.ts';

export const CHART = join(ROOT, 'manifests/chart');

/** The objects of a YAML stream, under keys such as `Deployment/jobtracer`. */
export function byName(yaml) {
  const objects = parseAllDocuments(yaml).flatMap((document) => document.toJS() ?? []);
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

export const kustomize = async (folder) => byName(await run('kubectl', ['kustomize', folder], { cwd: ROOT }));

export async function helm(values = {}, { namespace = SYSTEM_NAMESPACE, chart = CHART, version = '1.30.0' } = {}) {
  const args = ['template', 'jobtracer', chart, `--namespace=${namespace}`, `--kube-version=${version}`, '--values=-'];
  return byName(await run('helm', args, { input: JSON.stringify(values) }));
}

/** A folder with a copy of manifests/ and certs/, for a test to edit. */
export function copyOfManifests(t) {
  const copy = t.testdir();
  for (const folder of ['manifests', 'certs']) {
    cpSync(join(ROOT, folder), join(copy, folder), { recursive: true, verbatimSymlinks: true });
  }
  return copy;
}

export const podOf = (objects) => objects['Deployment/jobtracer'].spec.template.spec;

export const envOf = (objects) =>
  Object.fromEntries(podOf(objects).containers[0].env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));

export const imagesOf = (objects) => ({
  webhook: podOf(objects).containers[0].image,
  sidecar: envOf(objects).JOBTRACER_SIDECAR_IMAGE,
});

export const allowedPauseImage = (objects) =>
  objects['ValidatingAdmissionPolicy/jobtracer-workloads'].spec.variables.find(({ name }) => name === 'pauseImage')
    .expression;
