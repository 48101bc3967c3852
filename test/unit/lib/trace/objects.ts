// Builders for what a real node cannot be made to show quickly. Times are seconds after the Job's creation.
import { createdAt } from '../../../../lib/kube/fields.ts';
import { contextOf } from '../../../../lib/trace/context.ts';
import { addEvent, observeEvent } from '../../../../lib/trace/history/events.ts';
import { observeJob } from '../../../../lib/trace/history/job-history.ts';
import { observePod, podHasEnded } from '../../../../lib/trace/history/pod-history.ts';
import { isClosed } from '../../../../lib/trace/span.ts';
import { jobScope, podScope, toSpan } from '../../../../lib/trace/spans/assemble.ts';
import { podStages } from '../../../../lib/trace/spans/pod.ts';
import { addEndedPod, newTimeline } from '../../../../lib/trace/spans/timeline.ts';

export const JOB_UID = '5d1c2a7e-90b4-4c1f-8a36-0e7f4b9d2c58';
export const POD_SPAN_ID = '00f067aa0ba902b7';

export const at = (seconds) => Date.parse('2026-01-01T00:00:00Z') + seconds * 1000;
export const stamp = (seconds) => new Date(at(seconds)).toISOString();

const metadata = (name, uid, fields) => ({ name, uid, namespace: 'batch', creationTimestamp: stamp(0), ...fields });

export const condition = (type, time, fields?) => ({
  type,
  status: 'True',
  lastTransitionTime: stamp(time),
  ...fields,
});

export const job = ({ meta, spec, ...status } = {}) => ({
  metadata: metadata('report', JOB_UID, meta),
  spec: { template: {}, ...spec },
  status,
});

/** The Job as it is once it has been suspended (`True`) or resumed (`False`). */
export const turn = (time, status) => job({ conditions: [condition('Suspended', time, { status })] });

export const pod = ({ name = 'report-a', meta, spec, ...status } = {}) => ({
  metadata: metadata(name, `uid-of-${name}`, meta),
  spec: { restartPolicy: 'Never', nodeName: 'node', containers: [{ name: 'main', image: 'app:1' }], ...spec },
  status: { phase: 'Pending', ...status },
});

export const deletedAt = (time) => ({ deletionTimestamp: stamp(time + 30), deletionGracePeriodSeconds: 30 });

export const running = (start) => ({ running: { startedAt: stamp(start) } });
export const waiting = (reason, message?) => ({ waiting: { reason, message } });
export const exited = (exitCode, start, end, fields?) => ({
  terminated: {
    exitCode,
    reason: exitCode ? 'Error' : 'Completed',
    startedAt: stamp(start),
    finishedAt: stamp(end),
    ...fields,
  },
});

export const main = (state, fields?) => ({ containerStatuses: [{ name: 'main', restartCount: 0, state, ...fields }] });

const ORDINARY = ['Pulling', 'Pulled', 'Started', 'Stopped', 'Suspended'];

export const event = (reason, time, message = '', container?) => ({
  metadata: { uid: `${reason}/${time}/${container}` },
  involvedObject: { fieldPath: container && `spec.containers{${container}}` },
  type: ORDINARY.includes(reason) ? 'Normal' : 'Warning',
  reason,
  message,
  firstTimestamp: stamp(time),
});

const historyBy =
  (observe) =>
  (versions, events = []) => {
    const history = [versions].flat().reduce((before, version) => observe(version, before), undefined);
    for (const each of events) addEvent(history.events, observeEvent(each));
    return history;
  };

/** Each takes an object or its versions in order, and its Events. */
export const [podHistory, jobHistory] = [observePod, observeJob].map(historyBy);

export const contextFor = (owner, settings?) => contextOf(owner, { resource: {}, failureLogs: false, ...settings });

/** What an observer knows that has seen these pods, and has watched from the start unless `fields` say otherwise. */
export function podsSeen(histories = [], fields?) {
  const timeline = newTimeline();
  for (const history of histories.filter(podHasEnded)) addEndedPod(timeline, history, true);
  const live = histories.filter((history) => !podHasEnded(history));
  const liveSince = live[0] && Math.min(...live.map((history) => createdAt(history.pod)));
  return { ...timeline, live: () => live, liveSince, hasMissing: false, watchedSince: at(0), ...fields };
}

/** A stage or span as `name from-to`, in seconds. */
export const outline = ({ name, start, end }) => `${name} ${(start - at(0)) / 1000}-${end ? (end - at(0)) / 1000 : ''}`;

const spansOf = (stages, scope) => stages.filter(isClosed).map((stage) => toSpan(stage, scope));

export const jobSpans = (stages, owner = job()) => spansOf(stages, jobScope(contextFor(owner)));

export const podSpans = (history, owner = job()) =>
  spansOf(podStages(history, false), podScope(contextFor(owner), history.pod, POD_SPAN_ID, 'service'));
