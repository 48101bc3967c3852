import t from 'tap';
import { api, container, parked, podOf, sidecarOf } from '../../support/index.ts';
import { mutatePods } from './neighbours.ts';
import { assertUnharmed, core, reasonOf, tracedNamespace } from './outcome.ts';
import { can, canWatch, rulesOf, untilRulesName } from './rights.ts';

t.jobs = 3;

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

t.test('a pod that seems to hold a credential gets no grant, even under Always', async (t) => {
  const ns = await tracedNamespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  const env = [{ name: 'DB_PASSWORD', value: 'hunter2' }];
  const containers = [container('main', 'true', { env })];
  const original = await ns.dryRun();
  const copied = {
    template: { annotations: original.metadata.annotations },
    ...parked({ ...original.spec, containers }),
  };
  await mutatePods(t, ns, ({ metadata, spec }) => {
    if (metadata.generateName === 'later-') spec.containers[0].env.push(...env);
  });
  const careless = {
    variable: { containers, ...parked() },
    argument: { script: 'migrate postgres://app:hunter2@db', ...parked() },
    annotation: { template: { annotations: { 'example.com/api-key': 'hunter2' } }, ...parked() },
    copy: copied,
    later: parked(),
  };
  const run = async (name, options) => podOf(await ns.run(name, options));
  const pods = await Promise.all(Object.entries(careless).map((entry) => run(...entry)));
  for (const pod of pods) {
    t.equal(reasonOf(pod), 'secret-in-spec', pod.metadata.name);
    t.notOk(sidecarOf(pod));
  }
  const unseen = await run('unseen', { ...copied, annotations: { 'tracepusher/ignore': 'true' } });
  t.ok(sidecarOf(unseen), 'an ignored Job keeps the sidecar that it copied');
  // The grant for a later pod shows that the service has seen all of those.
  const careful = await run('careful', parked());
  await untilRulesName(ns, 'default', careful, true);
  const named = (await rulesOf(ns, 'default')).flatMap((rule) => JSON.parse(rule).resourceNames ?? []);
  t.strictSame(named, [careful.metadata.name]);
});
