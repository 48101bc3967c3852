// The real heap that a cached object takes, against the bounds in docs/reliability.md and against our own estimate.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import * as fc from 'fast-check';
import t from 'tap';
import { observeEvent } from '../../../../lib/trace/history/events.ts';
import { sizeOf } from '../../../../webhook/cache/size.ts';
import { trimJob, trimPod } from '../../../../webhook/cache/trim.ts';
import { trimCronJob } from '../../../../webhook/cache/trim-cron-job.ts';
import { trimJobTracer, trimLimitRange, trimNamespace } from '../../../../webhook/cache/trim-settings.ts';
import { JobStore } from '../../../../webhook/controller/jobs/job-store.ts';
import { grantName, trimGrant } from '../../../../webhook/controller/rbac/grant-objects.ts';
import { readProjectFile } from '../../../support/project.ts';
import { finishedJob } from '../controller/objects.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const KIB = 1024;
const TIME = '2027-01-01T00:00:00Z';

/** The heap that each of `count` results keeps alive. */
function retainedBytes(count, make) {
  const used = () => [collectGarbage(), process.memoryUsage().heapUsed].at(-1);
  // The first call compiles the code.
  make(count);
  const before = used();
  const kept = Array.from({ length: count }, (_, index) => make(index));
  return { bytes: (used() - before) / count, kept };
}

let serial = 0;
const ANNOTATIONS = [
  'ignore',
  'collector',
  'traceparent',
  'name',
  'expected-duration',
  'trace-id',
  'span-id',
  'pod-span-id',
  'sidecar',
  'context',
  'sent',
];

/** Objects in which every text that the API server does not limit has `length`, and every list `count` entries. */
function objectsOf({ length, count, filler }) {
  const text = (most = length) => `${serial++}`.padEnd(Math.min(length, most), filler).concat('.');
  const name = () => `n${serial++}`.padEnd(63, 'n');
  const list = (make, most = count) => Array.from({ length: Math.min(count, most) }, make);
  // What comes in lists shares the size of one object.
  const share = () => text(Math.ceil(300_000 / count));
  const entries = (key) => Object.fromEntries(list(() => [key(), share()]));
  const annotations = () => ({
    ...Object.fromEntries(ANNOTATIONS.map((each) => [`tracepusher/${each}`, text(40_000)])),
    ...entries(() => `resource.opentelemetry.io/${name()}`),
    ...entries(() => `tracepusher/${name()}`),
  });
  const metadata = () => ({
    name: name(),
    generateName: name(),
    namespace: name(),
    uid: crypto.randomUUID(),
    creationTimestamp: TIME,
    annotations: annotations(),
    labels: entries(() => `${name().repeat(4)}/${name()}`),
    ownerReferences: list(() => ({ apiVersion: share(), kind: share(), name: share(), uid: share() })),
  });
  const conditions = (...types) =>
    list((_, index) => ({
      type: types[index % 8] ?? share(),
      status: share(),
      reason: share(),
      message: share(),
      lastTransitionTime: TIME,
    }));
  const exit = () => ({
    terminated: {
      exitCode: 1,
      reason: share(),
      message: share(),
      containerID: share(),
      startedAt: TIME,
      finishedAt: TIME,
    },
  });
  const quantities = () => ({ cpu: text(23), memory: text(23), other: share() });
  const resources = () => ({ requests: quantities(), limits: quantities() });
  const containers = () =>
    list(() => ({
      name: name(),
      resources: resources(),
      image: share(),
      env: [{ name: share() }],
      restartPolicyRules: [share()],
    }));
  const statuses = (of) =>
    of.map(({ name }) => ({ name, containerID: share(), imageID: share(), state: exit(), lastState: exit() }));
  const amounts = () => entries(name);
  const limit = (type) => ({
    type,
    min: amounts(),
    max: amounts(),
    default: amounts(),
    defaultRequest: amounts(),
    maxLimitRequestRatio: amounts(),
  });
  return {
    Job: () => ({
      metadata: metadata(),
      spec: {
        managedBy: name(),
        selector: { matchExpressions: list(() => ({ key: 'tracepusher/traced', operator: 'In', values: [share()] })) },
        podFailurePolicy: {
          rules: list(() => ({ onExitCodes: { containerName: name(), values: list(() => 1) } }), 20),
        },
        template: { metadata: { annotations: annotations() } },
      },
      status: { failedIndexes: '1,'.repeat(length / 2), conditions: conditions('Complete', 'Failed', 'Suspended') },
    }),
    pod() {
      const spec = {
        initContainers: containers(),
        containers: containers(),
        nodeName: name(),
        resources: resources(),
        schedulingGates: list(() => ({ name: share() })),
      };
      const own = {
        phase: text(),
        podIP: text(),
        reason: text(),
        message: text(),
        conditions: conditions('PodScheduled', 'DisruptionTarget'),
      };
      const status = {
        ...own,
        initContainerStatuses: statuses(spec.initContainers),
        containerStatuses: statuses(spec.containers),
      };
      return { metadata: metadata(), spec, status };
    },
    Event: () => ({
      metadata: metadata(),
      type: 'Warning',
      reason: text(),
      message: text(),
      involvedObject: { fieldPath: `{${text(100)}}${text()}` },
    }),
    CronJob: () => ({
      metadata: metadata(),
      spec: { schedule: text(), timeZone: text(), concurrencyPolicy: 'Forbid', jobTemplate: { metadata: metadata() } },
      status: { active: list(() => ({ name: share(), uid: share() })) },
    }),
    JobTracer: () => ({
      metadata: metadata(),
      spec: {
        collectorEndpoint: text(),
        headersSecret: text(),
        caBundle: text(),
        serviceName: text(),
        attributes: entries(share),
        labels: list(share),
      },
      status: { endpoint: text(), conditions: conditions('Ready', 'Injecting') },
    }),
    LimitRange: () => ({
      metadata: metadata(),
      spec: { limits: [limit('Pod'), limit('Container'), ...list(() => ({ type: name() }))] },
    }),
    namespace: () => ({ metadata: metadata() }),
    Role() {
      const serviceAccount = text(250);
      const own = {
        name: grantName({ serviceAccount }),
        annotations: { 'tracepusher/service-account': serviceAccount },
      };
      return { metadata: { ...metadata(), ...own }, rules: list(() => ({ resourceNames: [share()] })) };
    },
  };
}

const TRIMS = {
  Job: trimJob,
  pod: trimPod,
  Event: observeEvent,
  CronJob: trimCronJob,
  JobTracer: trimJobTracer,
  LimitRange: trimLimitRange,
  namespace: trimNamespace,
  Role: trimGrant,
};

function statedKibibytes(kind) {
  const rows = readProjectFile('docs/reliability.md').matchAll(/^\| (.*?) \| ([\d,]+) KiB \|/gm);
  return Number(rows.find(([, kinds]) => new RegExp(`\\b${kind}\\b`).test(kinds))[2].replace(',', ''));
}

// Spaces are cut off by `trim`, whose result would keep the whole string alive.
const shapes = fc.record({
  length: fc.constantFrom(30, 1000, 5000, 250_000),
  count: fc.constantFrom(1, 8, 70, 300),
  filler: fc.constantFrom('x', '€', ' '),
});
const WORST = [8, 70, 300].map((count) => ({ length: 250_000, count, filler: '€' }));
const samples = [...WORST, ...(await fc.sample(shapes, { seed: 11, numRuns: 5 }))];

for (const [kind, trim] of Object.entries(TRIMS)) {
  t.test(`a ${kind} stays within its bound, and its estimate`, async (t) => {
    for (const shape of samples) {
      const wire = JSON.stringify(objectsOf(shape)[kind]());
      const { bytes, kept } = retainedBytes(3, () => trim(JSON.parse(wire)));
      // A few objects cannot be measured more finely than this.
      const noise = 16 * KIB;
      const about = `${JSON.stringify(shape)}: ${Math.round(bytes)} bytes, estimated at ${sizeOf(kept[0])}`;
      t.ok(sizeOf(kept[0]) <= statedKibibytes(kind) * KIB && bytes <= sizeOf(kept[0]) + noise, about);
    }
  });
}

t.test('an annotation of 250 kB costs no more than one of 2 kB', async (t) => {
  for (const name of ['resource.opentelemetry.io/team', 'tracepusher/collector', 'tracepusher/other', 'other']) {
    const withAnnotation = (value) => trimJob({ metadata: { annotations: { [name]: value } }, spec: { template: {} } });
    t.equal(sizeOf(withAnnotation('x'.repeat(250_000))), sizeOf(withAnnotation('x'.repeat(2049))), name);
  }
});

t.test('the store charges for no less than it takes, and an ended Job with its pod for 0.5 KiB at most', async (t) => {
  let charged = 0;
  const store = new JobStore({ clock: { now: () => 0 }, obeysMarks: true, charge: (_, bytes) => (charged += bytes) });
  const offWire = (object) => JSON.parse(JSON.stringify(object));
  function observe(index, isForgotten) {
    const { job, pod } = finishedJob({ name: `nightly-report-${index}` });
    store.observeJob(trimJob(offWire(job)));
    store.observePod(trimPod(offWire(pod)));
    if (isForgotten) store.forget(offWire(job).metadata.uid);
  }
  const live = retainedBytes(3000, (index) => observe(index, false)).bytes;
  const chargedForLive = charged / 3000;
  t.ok(live <= chargedForLive && live > chargedForLive / 2, `${live} bytes, charged as ${chargedForLive}`);
  charged = 0;
  const ended = retainedBytes(10_000, (index) => observe(index, true)).bytes;
  t.ok(ended <= charged / 10_000 && charged / 10_000 <= 512, `${ended} bytes, charged as ${charged / 10_000}`);
});
