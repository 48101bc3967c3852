// Runs the tiers or test files given, or all tests. Each file is a tap program that also runs by itself.
// tap's own runner keeps its state in one folder per project, so two runs at once would disturb each other.
import { spawnSync } from 'node:child_process';
import { existsSync, globSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { withCluster } from '../cluster/cluster.ts';
import { ROOT, STATE, statePath } from '../cluster/layout.ts';
import { obstacle } from '../cluster/machine.ts';
import { buildRelease, releaseObstacle } from '../cluster/release.ts';
import { run } from '../support/run.ts';
import { record, summarize, totals } from './report.ts';
import { attempt, runTapFile } from './tap-file.ts';

// Cluster tests mostly wait, so more of them fit than there are cores.
const FILES_AT_ONCE = {
  unit: availableParallelism(),
  quiet: 1,
  e2e: Number(process.env.FILES_AT_ONCE ?? 4),
  disruptive: 1,
  lifecycle: 1,
};
const TIERS = Object.keys(FILES_AT_ONCE);

const UPGRADE = 'test/lifecycle/upgrade.test.ts';
const SELF_INSTALLING = ['test/lifecycle/chart-options.test.ts', UPGRADE];

const CHECKS = {
  'format and lint': ['node_modules/.bin/biome', 'ci', '--error-on-warnings', '--colors=off'],
  types: ['node_modules/.bin/tsc'],
};

const wanted = process.argv.length > 2 ? process.argv.slice(2) : TIERS;

function filesNamedBy(word) {
  if (word === 'checks') return [];
  if (TIERS.includes(word)) return globSync(`test/${word}/**/*.test.ts`, { cwd: ROOT }).sort();
  const file = relative(ROOT, resolve(word));
  if (existsSync(word) && TIERS.some((tier) => file.startsWith(`test/${tier}/`))) return [file];
  console.error(`'${word}' is neither a test file nor one of: checks, ${TIERS.join(', ')}`);
  process.exit(2);
}

const files = [...new Set(wanted.flatMap(filesNamedBy))];
const filesIn = (tier) => files.filter((file) => file.startsWith(`test/${tier}/`));

const runCheck = ([name, command]) =>
  record(name, async () => {
    const { ok, stdout, stderr } = await attempt([process.execPath, ...command]);
    return ok ? { passed: 1 } : { failed: 1, output: `${stdout}\n${stderr}` };
  });

function runTier(tier, prefix = [], chosen = filesIn(tier)) {
  const runFile = (file) => record(file, () => runTapFile([...prefix, process.execPath, file]));
  return Readable.from(chosen).forEach(runFile, { concurrency: FILES_AT_ONCE[tier] });
}

async function runLifecycle(entrance, chosen) {
  // Built here, as no registry can be reached from inside a cluster.
  if (chosen.includes(UPGRADE) && !releaseObstacle()) await buildRelease();
  await runTier('lifecycle', [entrance], chosen);
}

/** `verb` is `up` for a cluster with jobtracer in it, and `bare` for one without. */
async function runLifecycleOnOwnCluster(verb, chosen) {
  if (chosen.length === 0) return;
  const CLUSTER_DIR = `${STATE}-lifecycle-${verb}`;
  const cluster = (verb) => [
    process.execPath,
    [join(ROOT, 'test/cluster/main.ts'), verb],
    { env: { ...process.env, CLUSTER_DIR } },
  ];
  process.once('exit', () => spawnSync(...cluster('down')));
  await run(...cluster(verb));
  await runLifecycle(join(CLUSTER_DIR, 'in'), chosen);
  await run(...cluster('down'));
}

/** Each of these needs a cluster to itself, and all mostly wait. */
function runSideBySide() {
  const { up = [], bare = [] } = Object.groupBy(filesIn('lifecycle'), (file) =>
    SELF_INSTALLING.includes(file) ? 'bare' : 'up',
  );
  return Promise.all([
    runTier('disruptive', [statePath('in')]),
    runLifecycleOnOwnCluster('up', up),
    runLifecycleOnOwnCluster('bare', bare),
  ]);
}

async function runClusterTiers() {
  if (obstacle()) {
    const message = `Skipped the quiet, e2e, disruptive and lifecycle tiers: ${obstacle()}.`;
    return process.env.CI ? record('cluster', () => ({ failed: 1, output: message })) : console.log(message);
  }
  await withCluster(async () => {
    for (const tier of ['quiet', 'e2e']) await runTier(tier, [statePath('in')]);
    if (filesIn('disruptive').length === 0) return runLifecycle(statePath('in'), filesIn('lifecycle'));
    await runSideBySide();
  }).catch((error) => record('cluster', () => ({ failed: 1, output: error.stack })));
}

if (wanted.includes('checks')) await Promise.all(Object.entries(CHECKS).map(runCheck));
await runTier('unit');
if (files.length > filesIn('unit').length) await runClusterTiers();
summarize();
process.exitCode = totals.failed ? 1 : 0;
