import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/command.ts';
import { api, grant, until } from '../../support/index.ts';

const GROUPS = ['', 'batch', 'tracers.tracepusher.github.io'];

/** The path of a copy of the administrator's kubeconfig, with these changes. */
export function kubeconfigWith({ cluster = {}, user = undefined, context = {} }) {
  const config = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
  Object.assign(config.clusters[0].cluster, cluster);
  Object.assign(config.contexts[0].context, context);
  if (user) config.users[0].user = user;
  const file = join(scratchFolder(), 'kubeconfig');
  writeFileSync(file, JSON.stringify(config));
  return file;
}

/** Options for the command, as a user who has only these rights, in this namespace. */
export async function asTenant(ns, resources, verbs = ['get', 'list', 'watch']) {
  const { metadata } = await ns.create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { generateName: 'user-' },
  });
  const { name } = metadata;
  await grant(ns, name, { name, namespace: ns.name }, [{ apiGroups: GROUPS, resources, verbs }]);
  const resourceAttributes = { namespace: ns.name, verb: verbs[0], group: 'batch', resource: resources[0] };
  const spec = { user: `system:serviceaccount:${ns.name}:${name}`, resourceAttributes };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec };
  await until('the Role to take effect', async () => (await api.create(review)).status.allowed);
  const { status } = await api.request('POST', `/api/v1/namespaces/${ns.name}/serviceaccounts/${name}/token`, {});
  return { env: { KUBECONFIG: kubeconfigWith({ user: { token: status.token }, context: { namespace: ns.name } }) } };
}
