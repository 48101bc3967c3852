// A JobStore and plan(), driven by hand in place of the work queue.
import { JobStore } from '../../../../../webhook/controller/jobs/job-store.ts';
import { plan } from '../../../../../webhook/controller/jobs/plan.ts';
import { namespacePolicy } from '../../../../../webhook/policy/namespace-policy.ts';
import { readSettings } from '../../../../../webhook/settings.ts';
import { at, JOB_UID, stamp } from '../../../lib/trace/objects.ts';

export const SETTINGS = readSettings({ JOBTRACER_SIDECAR_IMAGE: 'sidecar' });

export const ownerReferences = [
  { apiVersion: 'batch/v1', kind: 'Job', name: 'report', uid: JOB_UID, controller: true },
];

export function policyFor(collectorEndpoint = 'otel.obs') {
  const metadata = { name: 'tracer', namespace: 'batch', creationTimestamp: stamp(0) };
  return namespacePolicy(undefined, [{ metadata, spec: { collectorEndpoint } }], { allowlist: [] });
}

/** Tests set `now`, and any field of the plan's `state`. */
export function planning(now = at(0)) {
  const state = { role: 'leader', policy: policyFor(), ownerOf: () => undefined, installedAt: 0, heardUntil: Infinity };
  const store = new JobStore({ clock: { now: () => it.now }, obeysMarks: true });
  const it = {
    now,
    state,
    store,
    /** Plans for an object until that changes nothing more, and takes what is to be sent for delivered. */
    reconcile({ metadata: { uid } }) {
      const next = plan({ ...state, record: store.find(uid) }, SETTINGS, it.now);
      store.apply(uid, next);
      if (next.send.length > 0) store.progress(uid, { sent: next.send.map(({ key }) => key) });
      if (next.forget) store.forget(uid);
      return next.givesUpOnExits ? it.reconcile({ metadata: { uid } }) : next;
    },
  };
  return it;
}
