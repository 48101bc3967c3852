import t from 'tap';
import { api, SYSTEM_NAMESPACE } from '../../support/index.ts';
import { SERVICE_USER } from './as-service.ts';

/** What the service may do in a namespace, beyond what any ServiceAccount may. */
async function rightsIn(namespace) {
  const [ours, anyones] = await Promise.all(
    [SERVICE_USER, `system:serviceaccount:${SYSTEM_NAMESPACE}:nobody`].map(async (user) => {
      const path = '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews';
      const { status } = await api.request('POST', path, { spec: { namespace } }, { 'impersonate-user': user });
      const lines = status.resourceRules.flatMap(({ resources, resourceNames, verbs }) =>
        resources.map((resource) => `${resource}${resourceNames ? ` named ${resourceNames}` : ''}: ${verbs.join(' ')}`),
      );
      return new Set(lines);
    }),
  );
  return ours.difference(anyones);
}

t.test("in a tenant's namespace the service has these rights and no others", async (t) => {
  t.strictSame([...(await rightsIn('default'))].sort(), [
    'clusterroles named jobtracer: get',
    'cronjobs: get list watch',
    'events: list watch create',
    'jobs: get list watch patch',
    'jobtracers/status: patch',
    'jobtracers: list watch',
    'limitranges: list watch',
    'namespaces: get list watch',
    'nodes: list watch',
    'pods: list watch patch',
    'resourcequotas: list watch',
    'rolebindings: list watch create update delete',
    'roles: list watch create update delete',
  ]);
});

t.test('in its own namespace it also has its Lease and its ConfigMap', async (t) => {
  const extra = (await rightsIn(SYSTEM_NAMESPACE)).difference(await rightsIn('default'));
  t.strictSame([...extra].sort(), [
    'configmaps named jobtracer-state: list watch patch',
    'configmaps: create',
    'leases named jobtracer: get list watch update',
    'leases: create',
  ]);
});
