import t from 'tap';
import { decide } from '../../../../webhook/admission/decide.ts';
import { NO_SIDECAR_REASONS, UNTOUCHED_REASONS } from '../../../../webhook/admission/reasons.ts';
import { readProjectFile } from '../../../support/project.ts';
import { COLLECTOR, factsFor, jobWith, plainPod } from './fixtures.ts';

const page = readProjectFile('docs/injection.md');

for (const [heading, reasons] of [
  ['Pods with no sidecar', NO_SIDECAR_REASONS],
  ['Pods left untouched', UNTOUCHED_REASONS],
]) {
  t.test(`the docs' table "${heading}" is the service's own`, async (t) => {
    const section = page.split(/^## /m).find((text) => text.startsWith(heading));
    const rows = Object.entries(reasons).map(([code, { why, remedy }]) => `| \`${code}\` | ${why} | ${remedy} |`);
    t.strictSame(section.replace(/ +/g, ' ').match(/^\| `.*/gm), rows);
  });
}

const annotated = (annotations) => ({ job: jobWith({ annotations }) });

// The reasons that depend on the pod's shape are tested against the API server.
t.test("settings and the Job's annotations give their reasons", async (t) => {
  const cases = [
    ['skipped', 'ignored', annotated({ 'tracepusher/ignore': '' })],
    ['skipped', 'bad-collector', annotated({ 'tracepusher/collector': 'ftp://x' })],
    ['skipped', 'no-collector', { policy: { destination: undefined } }],
    ['skipped', 'patch-refused', { backOff: ['sidecar-failed', 'patch-refused'] }],
    ['traced', 'not-sampled', annotated({ 'tracepusher/traceparent': `00-${'1'.repeat(32)}-${'2'.repeat(16)}-00` })],
    ['traced', 'over-budget', { job: jobWith({ spec: { completions: 1_000_000 } }) }],
    ['traced', 'sidecar-failed', { policy: { sidecar: 'Always' }, backOff: ['sidecar-failed'] }],
    [
      'traced',
      'credentials',
      { policy: { sidecar: 'Always', destination: { collector: COLLECTOR, credentials: {} } } },
    ],
    ['traced', 'local-collector', { policy: { destination: { collector: { url: 'http://localhost:4318' } } } }],
    ['traced', 'large-settings', { policy: { resource: { notes: 'x'.repeat(40_000) } } }],
    ['injected', 'injected', annotated({ 'tracepusher/collector': `${' '.repeat(140_000)}collector:4317` })],
  ];
  for (const [result, reason, situation] of cases) t.has(decide(factsFor(plainPod(), situation)), { result, reason });
});
