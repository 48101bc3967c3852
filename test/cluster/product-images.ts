// The two shipped Dockerfiles, built on stand-ins for their base images.
import { existsSync, globSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readProjectFile } from '../support/project.ts';
import { run } from '../support/run.ts';
import { builderImage } from './base-images.ts';
import { buildah, cachedImage } from './buildah.ts';
import { ROOT } from './layout.ts';

/** The names and contents of the files that .dockerignore lets in. */
function buildContext() {
  const allowed = readProjectFile('.dockerignore').match(/(?<=^!).+/gm);
  const paths = globSync(
    allowed.flatMap((path) => [path, `${path}/**`]),
    { cwd: ROOT },
  ).sort();
  return paths.filter((path) => statSync(join(ROOT, path)).isFile()).flatMap((path) => [path, readProjectFile(path)]);
}

/** Lends the build this machine's npm settings, trust and cache. None of them ends up in a layer. */
async function npmVolumes() {
  const setting = (name) => run('npm', ['config', 'get', name]);
  const [cache, npmrc] = await Promise.all(['cache', 'userconfig'].map(setting));
  const volumes = [
    [cache, '/npm/cache'],
    [npmrc, '/npm/npmrc:ro'],
    [process.env.NODE_EXTRA_CA_CERTS, '/npm/extra-ca.pem:ro'],
  ];
  return volumes.filter(([source]) => source && existsSync(source)).map((volume) => `--volume=${volume.join(':')}`);
}

export async function productImages(node) {
  const builder = await builderImage(node);
  const platform = `linux/${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const settings = [`BUILDPLATFORM=${platform}`, `BUILD_IMAGE=${builder}`, `RUNTIME_IMAGE=${node}`];
  const context = buildContext();

  function build(name, extraSettings = []) {
    const dockerfile = `Dockerfile.${name}`;
    const args = [...settings, ...extraSettings].map((setting) => `--build-arg=${setting}`);
    return cachedImage(`jobtracer-${name}`, [readProjectFile(dockerfile), ...args, ...context], async (tag) => {
      const options = ['--layers', '--isolation=chroot', '--pull-never', ...(await npmVolumes())];
      await buildah('build', ...options, ...args, `--file=${dockerfile}`, `--tag=${tag}`, '.');
    });
  }

  // One after the other, so that the second finds their common stage in the cache.
  return { webhook: await build('webhook'), sidecar: await build('sidecar', [`TINI_IMAGE=${builder}`]) };
}
