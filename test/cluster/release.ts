// The last release, built from this repository's history, for the test of an upgrade.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '../support/run.ts';
import { nodeImage } from './base-images.ts';
import { ROOT } from './layout.ts';
import { productImages } from './product-images.ts';

const VERSION = '0.1.0';
const COMMIT = '0c71190e63ff8480fbf9d6048f50fe0894cee00e';

/** Why the release cannot be built here, if it cannot. */
export const releaseObstacle = () =>
  spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status !== 0 &&
  `this checkout lacks commit ${COMMIT.slice(0, 7)}, the release ${VERSION}: run git fetch --unshallow`;

/** Its files, which last as long as this process, and its images. Only the first build needs the network. */
export async function buildRelease() {
  const root = mkdtempSync(join(tmpdir(), 'jobtracer-release-'));
  process.once('exit', () => rmSync(root, { recursive: true }));
  const archive = join(root, 'release.tar');
  await run('git', ['archive', `--output=${archive}`, COMMIT], { cwd: ROOT });
  await run('tar', ['-xf', archive, '-C', root]);
  return { root, images: await productImages(await nodeImage(), root, `jobtracer-${VERSION}`) };
}
