// The conditions that test/e2e/delivery cannot bring about without disturbing others.
import t from 'tap';
import { statusFor } from '../../../../../webhook/controller/status/conditions.ts';
import { namespacePolicy } from '../../../../../webhook/policy/namespace-policy.ts';

const NOW = new Date('2026-01-01T00:00:00.500Z');
const LATER = new Date('2026-01-01T00:05:00Z');
const metadata = {
  name: 'tracer',
  namespace: 'team',
  uid: '1',
  generation: 3,
  creationTimestamp: '2025-01-01T00:00:00Z',
};
const tracer = { metadata, spec: { collectorEndpoint: 'otel' } };
const policy = namespacePolicy(undefined, [tracer], { allowlist: [] });
const reasons = ({ conditions }) => conditions.map(({ status, reason }) => `${status} ${reason}`);

t.test('an open breaker gives its cause and its end, and the JobTracer stays ready', async (t) => {
  const cases = {
    'sidecar-failed': 'SidecarFailed',
    'sidecar-refused': 'SidecarRefused',
    'patch-refused': 'PatchRefused',
  };
  for (const [reason, shown] of Object.entries(cases)) {
    const status = statusFor(
      tracer,
      { policy, breaker: { reason, until: LATER.getTime(), message: 'house rule' } },
      NOW,
    );
    t.strictSame(reasons(status), ['True Tracing', `False ${shown}`]);
    t.match(status.conditions[1].message, /until 2026-01-01T00:05.*house rule/);
  }
});

t.test('a JobTracer that does not apply says why, and shows no endpoint', async (t) => {
  const deleting = { ...tracer, metadata: { ...metadata, deletionTimestamp: '2026-01-01T00:00:00Z' } };
  t.has(statusFor(tracer, {}, NOW), { endpoint: '', conditions: [{ status: 'False', reason: 'NamespaceExempt' }] });
  t.has(statusFor(deleting, { policy }, NOW), { endpoint: '', conditions: [{ status: 'False', reason: 'Deleting' }] });
});

t.test('a status that has not changed needs no write, and only a change of status moves the time', async (t) => {
  const written = { ...tracer, status: statusFor(tracer, { policy }, NOW) };
  t.strictSame(statusFor(written, { policy }, LATER), written.status);
  const { conditions } = statusFor(written, { policy, exportError: 'HTTP 503' }, LATER);
  t.strictSame(
    conditions.map(({ lastTransitionTime }) => lastTransitionTime),
    ['2026-01-01T00:05:00Z', '2026-01-01T00:00:00Z'],
  );
});
