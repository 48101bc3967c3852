// Whole controllers, on a fake clock and an API server in memory, with collectors that are plain functions.
import { Controller } from '../../../../webhook/controller/controller.ts';
import { log } from '../../../../webhook/log.ts';
import { createMetrics } from '../../../../webhook/metrics.ts';
import { readSettings } from '../../../../webhook/settings.ts';
import { fakeClock } from '../../../support/fake-clock.ts';
import { memoryApi } from './memory-api.ts';
import { BEGAN, finishedJob } from './objects.ts';

log.level = 'silent';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const OWN = 'jobtracer-system';

/** Gives a meter, and a function that reads a metric's sum over the series that have the given labels. */
function readableMeter() {
  const counted = [];
  const callbacks = [];
  const meter = {
    createCounter: (name) => ({ add: (value, labels) => counted.push({ name, value, labels }) }),
    createHistogram: () => ({ record() {} }),
    createObservableGauge: (name) => ({ addCallback: (callback) => callbacks.push({ name, callback }) }),
  };
  function read(wanted, wantedLabels = {}) {
    const samples = counted.filter(({ name }) => name === wanted);
    for (const { name, callback } of callbacks)
      if (name === wanted) callback({ observe: (value, labels) => samples.push({ value, labels }) });
    const matches = ({ labels }) => Object.entries(wantedLabels).every(([name, value]) => labels?.[name] === value);
    if (samples.length === 0 && !wanted.endsWith('_total')) throw new Error(`there is no metric ${wanted}`);
    return samples.filter(matches).reduce((sum, { value }) => sum + value, 0);
  }
  return { meter, read };
}

export function newWorld() {
  const clock = fakeClock(BEGAN);
  const api = memoryApi(clock);
  const spans = [];
  const down = new Set();
  let jobs = 0;
  api.put('clusterroles', { metadata: { name: 'jobtracer' } });
  api.put('configmaps', { metadata: { name: 'jobtracer-state', namespace: OWN } });

  const connect = ({ collector }) => ({
    close() {},
    async send(items) {
      if (down.has(new URL(collector.url).hostname))
        return { kind: 'retry', cause: 'unreachable', detail: 'down', afterMs: 15_000 };
      spans.push(...items);
      return { kind: 'accepted', rejected: 0 };
    },
  });

  return {
    clock,
    api,
    /** What the collectors have accepted. */
    spans,
    /** The host names of collectors that do not answer. */
    down,
    /** How often the job span of each has arrived. */
    timesSent(created) {
      const byTrace = Map.groupBy(
        spans.filter(({ attributes }) => attributes.type === 'job'),
        ({ traceId }) => traceId,
      );
      return [...new Set(created.map(({ job }) => byTrace.get(job.metadata.uid.replaceAll('-', ''))?.length ?? 0))];
    },
    /** Gives the namespace a JobTracer, whose collector's host is `<namespace>.example`. */
    trace: (namespace) =>
      api.put('jobtracers', {
        metadata: { name: 'tracer', namespace },
        spec: { collectorEndpoint: `${namespace}.example` },
      }),
    /** Stores Jobs that have just ended, each with its pod. `edit` may change both first. */
    finish: (namespace, count = 1, edit = (_objects) => {}) =>
      Array.from({ length: count }, () => {
        const objects = finishedJob({ namespace, name: `job-${jobs++}`, began: clock.now() });
        edit(objects);
        return { job: api.put('jobs', objects.job), pod: objects.pod && api.put('pods', objects.pod) };
      }),
    remove(created) {
      for (const { job, pod } of created) {
        api.delete('jobs', job);
        if (pod) api.delete('pods', pod);
      }
    },
    /** Starts a replica, and lets it settle for a second. */
    async startReplica(changes = {}) {
      const { meter, read } = readableMeter();
      const settings = { ...readSettings({ JOBTRACER_SIDECAR_IMAGE: 'sidecar' }), ...changes };
      const kube = api.connect();
      const controller = new Controller({ clock, kube, settings, metrics: createMetrics(meter) }, connect);
      void controller.start();
      await clock.advance(1000);
      return {
        controller,
        metric: read,
        held: (kind) => read('jobtracer_objects_held', { kind }),
        kill() {
          kube.isCut = true;
        },
        async stop() {
          const stopping = controller.stop();
          await clock.advance(25_000);
          await stopping;
          kube.isCut = true;
        },
      };
    },
  };
}
