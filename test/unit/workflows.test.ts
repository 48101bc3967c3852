import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { ROOT } from '../cluster/layout.ts';
import { readProjectFile } from '../support/project.ts';
import { run } from '../support/run.ts';

const RELEASE = join(ROOT, '.github/workflows/release.yaml');

t.test('actionlint finds nothing in the release workflow', async (t) => {
  const findings = await run('actionlint', [RELEASE]).catch((error) => error.stdout || error.message);
  t.equal(findings, '');
});

t.test('a release builds both Dockerfiles for amd64 and arm64', async (t) => {
  const { strategy, steps } = parse(readFileSync(RELEASE, 'utf8')).jobs.images;
  const build = steps.find((step) => step.uses?.startsWith('docker/build-push-action')).with;
  const files = strategy.matrix.part.map((part) => build.file.replace(/\$\{\{ matrix.part }}/, part));
  t.strictSame(files, ['Dockerfile.webhook', 'Dockerfile.sidecar']);
  for (const file of files) t.ok(existsSync(join(ROOT, file)), file);
  t.equal(build.platforms, 'linux/amd64,linux/arm64');
});

t.test('both images take Node from one exact release, the one that the tests run on', async (t) => {
  const [, version] = /nodejs=(\d+\.\d+\.\d+) /.exec(readProjectFile('Makefile'));
  for (const file of ['Dockerfile.webhook', 'Dockerfile.sidecar']) {
    const text = readProjectFile(file);
    t.match(text, `ARG BUILD_IMAGE=docker.io/library/node:${version}-slim\n`, file);
    t.match(
      text,
      /^FROM \$BUILD_IMAGE AS node$.*^COPY --from=node \/usr\/local\/bin\/node /ms,
      "for the target's architecture",
    );
    t.notMatch(/^ARG RUNTIME_IMAGE=.*/m.exec(text)[0], /node/, 'and the base has no Node of its own');
  }
});
