// The two shipped Dockerfiles, built on stand-ins for their base images.
import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../support/run.ts';
import { builderImage } from './base-images.ts';
import { buildah, cachedImage } from './buildah.ts';
import { ROOT } from './layout.ts';

const read = (root, path) => readFileSync(join(root, path), 'utf8');

/** The names and contents of the files that .dockerignore lets in. */
function buildContext(root) {
  const allowed = read(root, '.dockerignore').match(/(?<=^!).+/gm);
  const paths = globSync(
    allowed.flatMap((path) => [path, `${path}/**`]),
    { cwd: root },
  ).sort();
  return paths.filter((path) => statSync(join(root, path)).isFile()).flatMap((path) => [path, read(root, path)]);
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

/** Builds the source in `root`, as `<prefix>-webhook` and `<prefix>-sidecar`. */
export async function productImages(node, root = ROOT, prefix = 'jobtracer') {
  const builder = await builderImage(node);
  const platform = `linux/${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const settings = [`BUILDPLATFORM=${platform}`, `BUILD_IMAGE=${builder}`, `RUNTIME_IMAGE=${node}`];
  const context = buildContext(root);

  function build(name, extraSettings = []) {
    const dockerfile = `Dockerfile.${name}`;
    const args = [...settings, ...extraSettings].map((setting) => `--build-arg=${setting}`);
    return cachedImage(`${prefix}-${name}`, [read(root, dockerfile), ...args, ...context], async (tag) => {
      const options = ['--layers', '--isolation=chroot', '--pull-never', ...(await npmVolumes())];
      await buildah('build', ...options, ...args, `--file=${join(root, dockerfile)}`, `--tag=${tag}`, root);
    });
  }

  // One after the other, so that the second finds their common stage in the cache.
  return { webhook: await build('webhook'), sidecar: await build('sidecar', [`TINI_IMAGE=${builder}`]) };
}
