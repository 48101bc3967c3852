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

export const plainPod = () => ({ metadata: {}, spec: { restartPolicy: 'Never', containers: [{ name: 'main' }] } });

export function factsFor(pod, { job = jobWith(), policy, ...others } = {}) {
  const defaults = {
    destination: { collector: COLLECTOR },
    allowlist: [],
    resource: {},
    sidecar: 'Auto',
    propagate: true,
  };
  const tracing = jobTracing(job, undefined, { ...defaults, failureLogs: false, ...policy });
  return { pod, job, tracing, limitRanges: [], backOff: [], newSpanId: 'a'.repeat(16), settings: SETTINGS, ...others };
}
