import jsonPatch from 'fast-json-patch';
import { decide } from '../../../../webhook/admission/decide.ts';
import { buildPatch } from '../../../../webhook/admission/patch.ts';
import { noUnfitNodes } from '../../../../webhook/cache/nodes.ts';
import { jobTracing } from '../../../../webhook/policy/job-tracing.ts';

export const JOB_UID = '11111111-2222-4333-8444-555555555555';
export const SETTINGS = {
  spanBudget: 5000,
  sidecar: { image: 'sidecar:1', pullSecrets: [], cpu: '250m', memory: '64Mi' },
};
export const COLLECTOR = { url: 'http://collector.example.com:4318/v1/traces', protocol: 'http/protobuf' };

export const jobWith = ({ uid = JOB_UID, annotations, spec } = {}) => ({
  metadata: { name: 'report', namespace: 'team', uid, creationTimestamp: '2026-01-01T00:00:00Z', annotations },
  spec: { template: {}, ...spec },
});

export const API_ACCESS = { name: 'kube-api-access-abcde', projected: { sources: [{ serviceAccountToken: {} }] } };
export const TOKEN_MOUNT = { name: API_ACCESS.name, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' };

/** A pod as the API server sends it, with its token. The arguments go into its spec, its container and its metadata. */
export const plainPod = (spec?, main?, metadata = {}) =>
  structuredClone({
    metadata,
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: 'main', volumeMounts: [TOKEN_MOUNT], ...main }],
      ...spec,
      volumes: [API_ACCESS, ...(spec?.volumes ?? [])],
    },
  });

export function factsFor(pod, { job = jobWith(), policy, ...others } = {}) {
  const defaults = {
    destination: { collector: COLLECTOR },
    allowlist: [],
    resource: {},
    labels: [],
    serviceNameFrom: 'Fixed',
    sidecar: 'Auto',
    propagate: true,
  };
  const tracing = jobTracing(job, [], { ...defaults, failureLogs: false, ...policy });
  const surroundings = { limitRanges: [], rationsGrants: false, unfitNodes: noUnfitNodes() };
  return { pod, job, tracing, ...surroundings, backOff: [], newSpanId: 'a'.repeat(16), settings: SETTINGS, ...others };
}

/** The decision, and the pod as the API server has it after the patch. */
export function admit(pod, situation?) {
  const decision = decide(factsFor(pod, situation));
  const patch = decision.plan ? JSON.parse(JSON.stringify(buildPatch(pod, decision.plan))) : [];
  return { ...decision, patch, pod: jsonPatch.applyPatch(structuredClone(pod), patch, true).newDocument };
}
