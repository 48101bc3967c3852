// Each drawn Job runs traced and untraced on the real kubelet. PODS and SEED make the run longer, or another one.
import t from 'tap';
import { FIXTURES, generateJob } from './generate.ts';
import { isInjected, reasonOf, sidecarStatusOf } from './outcome.ts';
import { twinNamespaces } from './twins.ts';

const seed = process.env.SEED || '1';
const count = Number(process.env.PODS || 10);
if (!Number.isInteger(count) || count < 10)
  throw new Error(`PODS must be a whole number from 10, not "${process.env.PODS}"`);

const timeout = 300_000 + count * 10_000;
t.setTimeout(timeout);

t.test(`${count} pods of seed ${seed} see and do the same, traced or not`, { timeout }, async (t) => {
  const twins = await twinNamespaces(t, FIXTURES);
  const reasons = {};
  const indexes = Array.from({ length: count }).keys();
  async function work() {
    for (const index of indexes) {
      const manifest = generateJob(seed, index);
      const { pod, lines, differences } = await twins.compare(manifest);
      const reason = reasonOf(pod);
      reasons[reason] = (reasons[reason] ?? 0) + 1;
      t.match(lines.join('\n'), /^main-0 user: uid=/m, `${manifest.metadata.name} ran`);
      if (isInjected(pod)) t.has(sidecarStatusOf(pod), { restartCount: 0, state: { terminated: { exitCode: 0 } } });
      t.strictSame(differences, [], `and saw no difference (${reason})`, { pod: JSON.stringify(pod.spec) });
    }
  }
  await Promise.all(Array.from({ length: 10 }, work));
  t.comment(JSON.stringify(reasons));
  t.ok(reasons.injected >= count / 3, 'and a good part of them had the sidecar');
});
