import { ref } from './api.ts';

const apiGroup = 'rbac.authorization.k8s.io';

/** Gives a ServiceAccount, as `{ name, namespace? }`, these rules in `ns`, through a Role and a binding called `name`. */
export async function grant(ns, name, account, rules) {
  await ns.create({ ...ref(`${apiGroup}/v1`, 'Role', name), rules });
  await ns.create({
    ...ref(`${apiGroup}/v1`, 'RoleBinding', name),
    roleRef: { apiGroup, kind: 'Role', name },
    subjects: [{ kind: 'ServiceAccount', ...account }],
  });
}
