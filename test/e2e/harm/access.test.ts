import t from 'tap';
import { api, parked, podOf } from '../../support/index.ts';
import { assertUnharmed, core, tracedNamespace } from './outcome.ts';
import { can, canWatch, rulesOf, untilRulesName } from './rights.ts';

t.jobs = 2;

t.test('a workload gains only the watch on its own pods with a sidecar, until they end', async (t) => {
  const ns = await tracedNamespace(t);
  await ns.create(core('ServiceAccount', 'other'));
  const before = await rulesOf(ns, 'default');
  const jobs = await Promise.all([
    ns.run('own', parked()),
    ns.run('theirs', parked({ serviceAccountName: 'other' })),
    ns.run('no-sidecar', parked({ terminationGracePeriodSeconds: 0 })),
  ]);
  const [own, theirs, plain] = await Promise.all(jobs.map((job) => podOf(job)));
  await untilRulesName(ns, 'default', own, true);
  await untilRulesName(ns, 'other', theirs, true);

  const gained = (await rulesOf(ns, 'default')).filter((rule) => !before.includes(rule));
  t.strictSame(
    gained.map((rule) => JSON.parse(rule)),
    [{ verbs: ['watch'], apiGroups: [''], resources: ['pods'], resourceNames: [own.metadata.name] }],
  );
  t.ok(await canWatch(ns, 'default', own));
  t.notOk(await canWatch(ns, 'default', theirs));
  t.notOk(await canWatch(ns, 'default', plain));
  t.notOk(await can(ns, 'default', 'watch', 'pods'));
  t.notOk(await can(ns, 'default', 'patch', `pods/${own.metadata.name}`));

  await api.patch(own, { spec: { schedulingGates: null } });
  await assertUnharmed(t, jobs[0]);
  await api.delete(jobs[1]);
  await untilRulesName(ns, 'default', own, false);
  await untilRulesName(ns, 'other', theirs, false);
  t.notOk(await canWatch(ns, 'default', own));
  t.notOk(await can(ns, 'default', 'watch', 'pods'), 'no rule is left with its names emptied');
  t.strictSame((await rulesOf(ns, 'other')).sort(), before.sort());
});

t.test('a grant that is deleted while its pod lives comes back', async (t) => {
  const ns = await tracedNamespace(t);
  const pod = await podOf(await ns.run('own', parked()));
  await untilRulesName(ns, 'default', pod, true);
  await ns.kubectl(['delete', 'roles,rolebindings', '--all', '--wait=false']);
  t.ok(await untilRulesName(ns, 'default', pod, true));
});
