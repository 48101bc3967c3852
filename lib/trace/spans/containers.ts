import { allContainers, createdAt, statusOf } from '../../kube/fields.ts';
import type { Container, Pod, Termination } from '../../kube/objects.ts';
import { amountOf } from '../../kube/quantity.ts';
import { clean } from '../../text.ts';
import { type ContainerHistory, type PodHistory, podEnd } from '../history/pod-history.ts';
import { MOST_RUNS, type Run, startOf } from '../history/runs.ts';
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

/** Whether the container's restart policy rules out another run after this one. */
export function hasEndedForGood(pod: Pod, { spec }: ContainerHistory, { exit }: Run): boolean {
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
    'log.file.path': `/var/log/pods/${metadata.namespace}_${metadata.name}_${metadata.uid}/${container}/${run.attempt}.log`,
  };
}

function resourceAttributes({ resources }: Container): Attributes {
  return {
    'jobtracer.container.memory.request': amountOf(resources?.requests?.memory),
    'jobtracer.container.memory.limit': amountOf(resources?.limits?.memory),
    'jobtracer.container.cpu.request': amountOf(resources?.requests?.cpu),
    'jobtracer.container.cpu.limit': amountOf(resources?.limits?.cpu),
  };
}

/** For a container that ran out of memory, the limit that applied. With none, it was the node that ran out. */
export function memoryLimitOf(pod: Pod, { resources }: Container, { reason }: Termination): string | undefined {
  if (reason !== 'OOMKilled') return undefined;
  const [own, shared] = [resources?.limits?.memory, pod.spec.resources?.limits?.memory];
  if (own && amountOf(own)) return `memory limit ${own}`;
  return shared ? `pod memory limit ${shared}` : 'no memory limit';
}

export const failedToStart = ({ reason }: Termination): boolean =>
  reason === 'StartError' || reason === 'ContainerCannotRun';

/** With FallbackToLogsOnError a termination message may be log lines, which leave the cluster only with `failureLogs`. */
export function mayHoldLogs({ spec }: ContainerHistory, { exit }: Run): boolean {
  const ranAndFailed = exit !== undefined && exit.exitCode !== 0 && !failedToStart(exit);
  return spec.terminationMessagePolicy === 'FallbackToLogsOnError' && ranAndFailed && Boolean(exit?.message);
}

function outcomeOf(
  pod: Pod,
  container: ContainerHistory,
  run: Run,
  failureLogs: boolean,
): Pick<Stage, 'error' | 'attributes'> {
  if (!run.exit) {
    const message = 'The container was running when last seen, and its outcome is unknown';
    return { error: message, attributes: { exit_code: '', reason: 'Unknown', message, 'error.type': 'Unknown' } };
  }
  const { exitCode, reason = '', message = '' } = run.exit;
  const failed = runFailed(container, run);
  const isWithheld = !failureLogs && mayHoldLogs(container, run);
  const shown = isWithheld ? '' : clean(message);
  const lastWords = shown.trim().split('\n').at(-1) ?? '';
  const details = [`exit code ${exitCode}`, memoryLimitOf(pod, container.spec, run.exit)].filter(Boolean).join(', ');
  return {
    error: failed ? describe({ reason: `${reason || 'Error'} (${details})`, message: lastWords }) : undefined,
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

function kindOf(container: ContainerHistory): string {
  if (isWorkloadSidecar(container)) return 'sidecar';
  return container.isInit ? 'init' : 'main';
}

function runStage(
  history: PodHistory,
  container: ContainerHistory,
  position: number,
  isFinal: boolean,
  failureLogs: boolean,
): Stage {
  const { pod, events } = history;
  const { name, image } = container.spec;
  const run = container.runs[position] as Run;
  const next = container.runs[position + 1];
  const closedBy = (next && startOf(container, next, events)) ?? podEnd(history);
  const isClosed = closedBy !== undefined || hasEndedForGood(pod, container, run);
  const end = isClosed ? (run.end ?? closedBy) : undefined;
  const outcome = run.exit || isClosed ? outcomeOf(pod, container, run, failureLogs) : undefined;
  return {
    key: isFinal ? containerKey(name) : `run/${name}/${run.index}`,
    type: isFinal ? 'container' : 'run',
    name,
    start: startOf(container, run, events) ?? end ?? createdAt(pod),
    end,
    error: outcome?.error,
    attributes: {
      ...outcome?.attributes,
      'k8s.container.name': name,
      'k8s.container.restart_count': run.index,
      'jobtracer.container.kind': kindOf(container),
      ...imageAttributes(image),
      'container.image.id': statusOf(pod, name)?.imageID || undefined,
      ...runtimeAttributes(pod, name, run),
      ...resourceAttributes(container.spec),
    },
  };
}

/**
 * A `container` stage for each container's final run, and a `run` stage for each other. In a new sandbox, as after a
 * reboot, an init container runs again. Its `container` span has been sent by then, so the key stays with that run.
 */
export const containerStages = (history: PodHistory, failureLogs: boolean, mostRuns = MOST_RUNS): Stage[] =>
  history.containers.flatMap((container) => {
    const final =
      container.runs.find((run) => run.exit?.exitCode === 0 && hasEndedForGood(history.pod, container, run)) ??
      container.runs.at(-1);
    return container.runs.flatMap((run, position) =>
      run === final || run.index < mostRuns ? runStage(history, container, position, run === final, failureLogs) : [],
    );
  });
