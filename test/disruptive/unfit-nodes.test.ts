// A node that cannot run a native sidecar bears on every namespace, so no other test may run beside this one.
import t from 'tap';
import { isInjected, reasonOf, rehearse, tracedNamespace, untilAdmitted } from '../e2e/harm/outcome.ts';
import { commandAt } from '../support/command.ts';
import { api, job, NODE_NAME, ROOT, ref } from '../support/index.ts';

async function createNode(t, name, kubeletVersion, taints?) {
  const node = await api.create({
    ...ref('v1', 'Node', name),
    spec: { taints },
    status: { nodeInfo: { kubeletVersion } },
  });
  t.teardown(() => api.delete(node));
  return node;
}

const untilReason = (dryRun, reason) => untilAdmitted(dryRun, (pod) => reasonOf(pod) === reason);

t.test('an old kubelet keeps the sidecar out of the pods that may go to it, until it is upgraded', async (t) => {
  const ns = await tracedNamespace(t);
  const node = await createNode(t, 'old', 'v1.28.15-eks-aeac579');
  t.ok(await untilReason(ns.dryRun, 'old-kubelet'));
  t.ok(isInjected(await (await rehearse(ns, 'pinned', { pod: { nodeName: NODE_NAME } }))()));
  const jobtracer = commandAt(process.execPath, `${ROOT}/cli/main.ts`);
  const explained = await jobtracer.json(['explain', '-f', '-', '-n', ns.name], { input: JSON.stringify(job('any')) });
  t.equal(explained.workloads[0].reason, 'old-kubelet');
  await api.patch(node, { status: { nodeInfo: { kubeletVersion: 'v1.29.0' } } }, 'status');
  t.ok(await untilReason(ns.dryRun, 'injected'));
});

t.test('a virtual node keeps it out of those that tolerate every taint, until it is gone', async (t) => {
  const ns = await tracedNamespace(t);
  const tolerant = await rehearse(ns, 'tolerant', { pod: { tolerations: [{ operator: 'Exists' }] } });
  const taints = [{ key: 'virtual-kubelet.io/provider', value: 'azure', effect: 'NoSchedule' }];
  const node = await createNode(t, 'virtual', 'v1.19.10-vk-azure-aci-v1.4.16', taints);
  t.ok(await untilReason(tolerant, 'virtual-node'));
  t.ok(await untilReason(await rehearse(ns, 'pinned', { pod: { nodeName: 'virtual' } }), 'virtual-node'));
  t.ok(await untilReason(ns.dryRun, 'injected'), 'its version does not count as an old kubelet');
  await api.delete(node);
  t.ok(await untilReason(tolerant, 'injected'));
});
