import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { explain } from '../../../cli/explain/command.ts';
import { MOST_BYTES, MOST_VALUES, MOST_WORKLOADS } from '../../../cli/explain/limits.ts';
import { ROOT } from '../../cluster/layout.ts';
import { commandAt, scratchFolder } from '../../support/command.ts';
import { job } from '../../support/jobs.ts';
import { LARGE_INPUTS } from './large-inputs.ts';

// At this size linear work takes a fraction of a second, and quadratic work many seconds.
const BYTES = 600_000;
const MOST_CPU_MS = 3000;
const JOB = JSON.stringify(job('a'));
const folder = scratchFolder();

/** What `explain` prints for files with these texts, or its error. */
async function outcomeOf(t, ...texts) {
  const filename = texts.map((text, index) => {
    writeFileSync(join(folder, String(index)), text);
    return join(folder, String(index));
  });
  const printed = t.capture(console, 'log');
  return explain({ filename, offline: true, namespace: 'default', patch: true, output: 'text' }).then(
    () => printed.args()[0][0],
    ({ message }) => message.replace(`${folder}/`, ''),
  );
}

for (const [name, [make, expected]] of Object.entries(LARGE_INPUTS)) {
  t.test(`it is quick on ${name}`, async (t) => {
    const text = make(BYTES);
    const before = process.cpuUsage();
    const outcome = await outcomeOf(t, text);
    const { user, system } = process.cpuUsage(before);
    t.match(outcome.slice(0, 1000), expected);
    t.ok((user + system) / 1000 < MOST_CPU_MS, `${Math.round((user + system) / 1000)} ms of CPU`);
  });
}

t.test('the limit on bytes holds for all files together', async (t) => {
  const half = JOB.padEnd(MOST_BYTES / 2);
  t.match(await outcomeOf(t, half, half), /^Job default\/a/);
  t.equal(await outcomeOf(t, half, `${half} `), '1: the input is past the limit of 16 MiB, for all files together');
});

t.test('so do the limits on values and on the bytes that aliases add', async (t) => {
  const values = JSON.stringify({ ...job('a'), values: Array(MOST_VALUES / 2).fill(0) });
  t.match(await outcomeOf(t, values), /^Job default\/a/);
  t.match(await outcomeOf(t, values, values), /^1:1: .* past the limit of 1,000,000 values$/);
  const aliases = `${JOB.slice(0, -1)}, a: &a ${'é'.repeat(MOST_BYTES / 256)}, b: [${'*a, '.repeat(64)}] }`;
  t.match(await outcomeOf(t, aliases), /^Job default\/a/);
  t.match(await outcomeOf(t, aliases, aliases), /^1:1: .* past the limit of 16 MiB$/);
});

t.test('too many Jobs are refused', async (t) => {
  const outcome = await outcomeOf(t, `${JOB}\n`.repeat(MOST_WORKLOADS + 1));
  t.equal(outcome, '0:10001: the input is past the limit of 10,000 Jobs and CronJobs');
});

t.test('standard input is refused at the limit, without waiting for its end', async (t) => {
  const jobtracer = commandAt(process.execPath, join(ROOT, 'cli/main.ts'));
  const running = jobtracer.start(t, ['explain', '--offline', '-f', '-']);
  running.child.stdin.on('error', () => {}).write(Buffer.alloc(MOST_BYTES + 1, ' '));
  t.equal(await running.exitCode, 1);
  t.match(running.output, /^jobtracer: stdin: the input is past the limit of 16 MiB/);
});
