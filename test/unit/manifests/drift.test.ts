import t from 'tap';
import { parse } from 'yaml';
import { readProjectFile } from '../../support/project.ts';
import { helm, imagesOf, kustomize } from './render.ts';

const read = (path) => parse(readProjectFile(path));

for (const [folder, source] of [
  ['manifests', 'cert-manager'],
  ['manifests/self-signed', 'external'],
]) {
  t.test(`the chart with certificate.source=${source} renders what ${folder} does`, async (t) => {
    const expected = await kustomize(folder);
    // The images are passed on, since a user may have run set-images.sh in this checkout.
    const actual = await helm({ certificate: { source }, image: imagesOf(expected) });

    // Helm makes the namespace itself, and must be told to keep the CRD.
    delete expected['Namespace/jobtracer-system'];
    delete actual['CustomResourceDefinition/jobtracers.tracers.tracepusher.github.io'].metadata.annotations;
    t.strictSame(actual, expected);
  });
}

t.test("the chart and the kustomization name the package's version", async (t) => {
  const { version } = read('package.json');
  const chart = read('manifests/chart/Chart.yaml');
  t.strictSame([chart.version, chart.appVersion], [version, version]);
  for (const { name, newName, newTag } of read('manifests/base/kustomization.yaml').images) {
    if (newName === name) t.equal(newTag, version, name);
  }
});
