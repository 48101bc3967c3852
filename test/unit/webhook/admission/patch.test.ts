import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import t from 'tap';
import { isOurSidecar, workloadContainers } from '../../../../lib/kube/fields.ts';
import { API_ACCESS, admit, jobWith, SETTINGS, TOKEN_MOUNT } from './fixtures.ts';

const { constantFrom: oneOf } = fc;
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys });
const list = (item, minLength = 0) => fc.uniqueArray(item, { minLength, maxLength: 3, selector: ({ name }) => name });
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 8 }),
  oneOf('$(X)', `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`),
);
const stringMap = (...keys) => fc.dictionary(oneOf('a', 'a/b', 'a~1b', 'constructor', ...keys), text, { maxKeys: 4 });

const containerNamed = (...names) =>
  some(
    {
      name: oneOf(...names),
      env: fc.array(some({ name: oneOf('A', 'TRACEPARENT'), value: text }, ['name']), { maxLength: 3 }),
      resources: oneOf({}, { limits: { cpu: '1', memory: '1Gi' } }, { requests: { cpu: '1' } }),
      restartPolicy: oneOf('Always'),
      securityContext: some({ runAsUser: oneOf(0, 1000) }),
      volumeMounts: oneOf([TOKEN_MOUNT]),
      fieldOfTomorrow: oneOf(null, null, null, { a: [1] }),
    },
    ['name', 'volumeMounts'],
  );

const pods = fc
  .record({
    metadata: some({ annotations: stringMap(), labels: stringMap('tracepusher/traced') }),
    spec: some(
      {
        containers: list(containerNamed('a', 'b', 'c', 'd', 'e', 'jobtracer'), 1),
        initContainers: list(containerNamed('f', 'g', 'h', 'i', 'istio-proxy', 'jobtracer')),
        volumes: list(fc.oneof(oneOf(API_ACCESS), some({ name: oneOf('v', 'w', 'x', 'jobtracer-token') }, ['name']))),
        imagePullSecrets: list(some({ name: oneOf('ours', 'theirs') }, ['name'])),
        securityContext: some({ runAsUser: oneOf(0, 1000) }),
        restartPolicy: oneOf('Never', 'OnFailure'),
      },
      ['containers'],
    ),
  })
  .map((pod) => JSON.parse(JSON.stringify(pod)));

const situations = fc.record({
  job: some({
    annotations: stringMap('tracepusher/traceparent', 'resource.opentelemetry.io/team'),
    spec: some({ parallelism: oneOf(1, 2, 500), completions: oneOf(1, 100_000), backoffLimit: oneOf(0, 6) }),
  }).map(jobWith),
  policy: fc.record({ sidecar: oneOf('Auto', 'Always', 'Never'), propagate: fc.boolean(), failureLogs: fc.boolean() }),
  settings: oneOf(SETTINGS, { ...SETTINGS, sidecar: { ...SETTINGS.sidecar, pullSecrets: ['ours'] } }),
});

/** Everything in `before` is in `after`, at the same place. */
function assertKept(before, after) {
  if (typeof before !== 'object' || before === null) return assert.equal(after, before);
  for (const key of Object.keys(before)) assertKept(before[key], after[key]);
}

const holds = (name, ...property) =>
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 3, numRuns: 500 })));

holds("the patch applies strictly, and keeps all that is the user's", pods, situations, (pod, situation) => {
  const { pod: patched, result } = admit(pod, situation);
  const place = patched.spec.initContainers?.findIndex(isOurSidecar) ?? -1;
  assert.equal(place >= 0, result === 'injected');
  if (place >= 0) patched.spec.initContainers.splice(place, 1);
  assertKept(pod, patched);
  for (const [index, { env = [] }] of workloadContainers(pod.spec).entries()) {
    const count = (entries) => entries.filter(({ name }) => name === 'TRACEPARENT').length;
    assert.equal(
      count(workloadContainers(patched.spec)[index].env ?? []),
      count(env) || Number(situation.policy.propagate),
    );
  }
});

holds('a second pass changes nothing', pods, situations, (pod, situation) => {
  assert.deepEqual(admit(admit(pod, situation).pod, { ...situation, newSpanId: 'b'.repeat(16) }).patch, []);
});

holds(
  "a copy in another Job keeps nothing of the original's trace",
  pods,
  situations,
  situations,
  (pod, first, second) => {
    const job = jobWith({ uid: '99999999-2222-4333-8444-555555555555', spec: second.job.spec });
    const original = admit(pod, { ...first, job: jobWith({ spec: first.job.spec }) });
    const copy = admit(original.pod, { ...second, job, newSpanId: 'b'.repeat(16) });
    assert.ok(!JSON.stringify(copy.pod).includes(original.plan.traceId));
    assert.equal((copy.pod.spec.initContainers ?? []).filter(isOurSidecar).length, Number(copy.result === 'injected'));
    const volumes = (copy.pod.spec.volumes ?? []).map(({ name }) => name);
    assert.equal(new Set(volumes).size, volumes.length);
  },
);
