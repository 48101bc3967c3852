import { allContainers, statusOf } from '../../kube/fields.ts';
import type { Pod, Termination } from '../../kube/objects.ts';
import { clean } from '../../text.ts';
import { type ContainerHistory, type PodHistory, podEnd } from '../history/pod-history.ts';
import type { Run } from '../history/runs.ts';
import { containerKey } from '../ids.ts';
import type { Attributes, Stage } from '../span.ts';
import { describe } from './causes.ts';

export const wasSignalled = ({ exit }: Run): boolean =>
  (exit?.exitCode === 137 || exit?.exitCode === 143) && exit.reason !== 'OOMKilled';

export const isWorkloadSidecar = ({ spec, isInit }: ContainerHistory): boolean =>
  isInit && spec.restartPolicy === 'Always';

/** The kubelet stops a native sidecar with a signal once the work is done, which is no failure. */
export function runFailed(container: ContainerHistory, run: Run): boolean {
  const wasShutDown = isWorkloadSidecar(container) && run === container.runs.at(-1) && wasSignalled(run);
  return run.exit !== undefined && run.exit.exitCode !== 0 && !wasShutDown;
}

/** Whether the container's restart policy lets it rest after this run. */
function hasEndedForGood(pod: Pod, { spec }: ContainerHistory, { exit }: Run): boolean {
  if (!exit || allContainers(pod.spec).some(({ restartPolicyRules }) => restartPolicyRules?.length)) return false;
  const policy = spec.restartPolicy ?? pod.spec.restartPolicy;
  return policy === 'Never' || (policy === 'OnFailure' && exit.exitCode === 0);
}

export function imageAttributes(image = ''): Attributes {
  const [, name, tag] = /^([^@]*?)(?::([^:/@]+))?(?:@.*)?$/s.exec(image) ?? [];
  return { 'container.image.name': name, 'container.image.tags': tag ? [tag] : undefined };
}

function runtimeAttributes({ metadata }: Pod, container: string, run: Run): Attributes {
  const [, runtime, id] = /^([\w.-]+):\/\/([\w-]+)$/.exec(run.id ?? '') ?? [];
  return {
    'container.id': id,
    'container.runtime.name': runtime,
    'log.file.path': id && `/var/log/containers/${metadata.name}_${metadata.namespace}_${container}-${id}.log`,
  };
}

export const failedToStart = ({ reason }: Termination): boolean =>
  reason === 'StartError' || reason === 'ContainerCannotRun';

/** A Job's author may have asked for logs in the pod's status. That is no consent to sending them elsewhere. */
function mayHoldLogs({ spec }: ContainerHistory, { exit }: Run): boolean {
  const ranAndFailed = exit !== undefined && exit.exitCode !== 0 && !failedToStart(exit);
  return spec.terminationMessagePolicy === 'FallbackToLogsOnError' && ranAndFailed && Boolean(exit?.message);
}

function outcomeOf(container: ContainerHistory, run: Run, failureLogs: boolean): Pick<Stage, 'error' | 'attributes'> {
  if (!run.exit) {
    const message = 'The container was running when last seen, and its outcome is unknown';
    return { error: message, attributes: { exit_code: '', reason: 'Unknown', message, 'error.type': 'Unknown' } };
  }
  const { exitCode, reason = '', message = '' } = run.exit;
  const failed = runFailed(container, run);
  const isWithheld = !failureLogs && mayHoldLogs(container, run);
  const shown = isWithheld ? '' : clean(message);
  const lastWords = shown.trim().split('\n').at(-1) ?? '';
  return {
    error: failed
      ? describe({ reason: `${reason || 'Error'} (exit code ${exitCode})`, message: lastWords })
      : undefined,
    attributes: {
      exit_code: String(exitCode),
      reason,
      message: shown,
      'jobtracer.message.withheld': isWithheld || undefined,
      'process.exit.code': exitCode,
      'error.type': failed ? reason || 'Error' : undefined,
    },
  };
}

function runStage(
  history: PodHistory,
  container: ContainerHistory,
  position: number,
  isFinal: boolean,
  failureLogs: boolean,
): Stage {
  const { pod } = history;
  const { name, image } = container.spec;
  const run = container.runs[position] as Run;
  const next = container.runs[position + 1];
  const closedBy = next ? next.start : podEnd(history);
  const isClosed = closedBy !== undefined || hasEndedForGood(pod, container, run);
  const end = isClosed ? (run.end ?? closedBy) : undefined;
  const outcome = run.exit || isClosed ? outcomeOf(container, run, failureLogs) : undefined;
  return {
    key: isFinal ? containerKey(name) : `run/${name}/${run.index}`,
    type: isFinal ? 'container' : 'run',
    name,
    start: run.start ?? end ?? Date.parse(pod.metadata.creationTimestamp),
    end,
    error: outcome?.error,
    attributes: {
      ...outcome?.attributes,
      'k8s.container.name': name,
      'k8s.container.restart_count': run.index,
      'jobtracer.container.kind': isWorkloadSidecar(container) ? 'sidecar' : container.isInit ? 'init' : 'main',
      ...imageAttributes(image),
      'container.image.id': statusOf(pod, name)?.imageID || undefined,
      ...runtimeAttributes(pod, name, run),
    },
  };
}

/**
 * A `container` stage for each container's final run, and a `run` stage for each other. In a new sandbox, as after a
 * reboot, an init container runs again. Its `container` span has been sent by then, and stays with the run it told of.
 */
export const containerStages = (history: PodHistory, failureLogs: boolean): Stage[] =>
  history.containers.flatMap((container) => {
    const final =
      container.runs.find((run) => run.exit?.exitCode === 0 && hasEndedForGood(history.pod, container, run)) ??
      container.runs.at(-1);
    return container.runs.map((run, position) => runStage(history, container, position, run === final, failureLogs));
  });
