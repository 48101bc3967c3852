import { api, SYSTEM_NAMESPACE } from '../../support/index.ts';

export const SERVICE_USER = `system:serviceaccount:${SYSTEM_NAMESPACE}:jobtracer`;

/** A write by the service's account. It is a dry run, which passes through RBAC and admission like any other. */
export const asService = (method, path, body?, query = { fieldManager: 'jobtracer' }) =>
  api.request(method, `${path}?${new URLSearchParams({ dryRun: 'All', ...query })}`, body, {
    'impersonate-user': SERVICE_USER,
    ...(method === 'PATCH' && { 'content-type': 'application/strategic-merge-patch+json' }),
  });

/** Matches a refusal by one of our policies, and not one by RBAC or the API's own validation. */
export const denial = (text) => ({
  status: 403,
  message: new RegExp(`ValidatingAdmissionPolicy 'jobtracer-.*${text}`),
});
