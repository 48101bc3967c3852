// This times a Job's delay, so it runs on a quiet machine.
import t from 'tap';
import { OWN_IMAGES, requireOfPods } from '../e2e/harm/neighbours.ts';
import {
  assertUnharmed,
  isInjected,
  PARKED,
  reasonOf,
  refusalsOf,
  STATE,
  tracedNamespace,
  traceparentOf,
  untilAdmitted,
  untilSecondJobTrips,
} from '../e2e/harm/outcome.ts';
import { api, podOf, untilObject } from '../support/index.ts';

t.test("a policy that allows only the workload's images delays two Jobs, and no other", async (t) => {
  const ns = await tracedNamespace(t, { labelled: true, tracer: {} });
  const lift = await requireOfPods(t, ns, OWN_IMAGES);
  const first = await ns.run('first');
  const { pod } = await assertUnharmed(t, first);
  const late = Date.parse(pod.metadata.creationTimestamp) - Date.parse(first.metadata.creationTimestamp);
  t.ok(late <= 5000, `its pod came ${late} ms after the Job`);
  t.equal(reasonOf(pod), 'sidecar-refused');
  t.ok(traceparentOf(pod.spec.containers[0]), 'only the sidecar is left out');
  t.equal(await untilSecondJobTrips(ns), 'sidecar-refused');

  const next = await Promise.all([1, 2, 3, 4].map((index) => ns.run(`next-${index}`, PARKED)));
  for (const job of next) t.equal(reasonOf(await podOf(job)), 'sidecar-refused');
  t.strictSame(await Promise.all(next.map(refusalsOf)), [0, 0, 0, 0]);
  const isTold = ({ status }) =>
    status.conditions.some(({ reason, message }) => reason === 'SidecarRefused' && message.includes('house rules'));
  t.ok(await untilObject(ns.tracer, 'to name the cause', isTold));

  await lift();
  await api.patch(STATE, { data: { [ns.name]: null } });
  t.ok(await untilAdmitted(ns.dryRun, isInjected), 'removing its key resets the breaker');
});
