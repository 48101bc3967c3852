// `pull image` waits, from the kubelet's Events.
import { parseDuration } from '../../duration.ts';
import { earliest, latest, type ObservedEvent } from '../history/events.ts';
import type { Cause, ContainerHistory } from '../history/pod-history.ts';
import { deriveSpanId } from '../ids.ts';
import { imageAttributes } from './containers.ts';
import type { Wait } from './waits.ts';

export const PULL_ERROR =
  /^(ErrImage\w+|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed)$/;

/** The kubelet reports most pull errors under the general reasons Failed and BackOff. */
function pullErrorIn({ reason, message }: ObservedEvent): string | undefined {
  if (reason === 'Pulling' || reason === 'Pulled' || reason === 'Started') return undefined;
  if (reason === 'InspectFailed') return 'InvalidImageName';
  if (reason === 'BackOff') return message.startsWith('Back-off pulling') ? 'ImagePullBackOff' : undefined;
  if (message.startsWith('Failed to pull')) return 'ErrImagePull';
  return [reason, message.replace('Error: ', '')].find((word) => PULL_ERROR.test(word));
}

export const isAboutPull = (event: ObservedEvent): boolean =>
  event.reason === 'Pulling' || event.reason === 'Pulled' || pullErrorIn(event) !== undefined;

/** The kubelet reports an image volume's pull as it does a container's, but names no container. */
const isAboutVolume = (event: ObservedEvent): boolean => event.container === undefined && isAboutPull(event);

const imageIn = ({ message }: ObservedEvent): string | undefined => /image (?:\w+ )?"([^"]+)"/.exec(message)?.[1];

function pullCause(errors: ObservedEvent[], obstacle: Cause | undefined): Cause | undefined {
  // Messages with these beginnings only say that the kubelet is backing off.
  const telling = latest(errors.filter(({ message }) => !/^(Error: |Back-off)/.test(message)));
  const fromStatus = obstacle && PULL_ERROR.test(obstacle.reason) ? obstacle : undefined;
  const event = telling ?? (fromStatus ? undefined : latest(errors));
  return event ? { reason: pullErrorIn(event) ?? event.reason, message: event.message } : fromStatus;
}

/** Reads `… in 1.2s (3.4s including waiting). Image size: 56 bytes.` The second time includes the node's pull queue. */
function figuresIn(pulled: ObservedEvent | undefined): { ms?: number; bytes?: number } {
  const [, time, size] =
    /\((\S+) including waiting\)(?:\. Image size: (\d{1,15}) bytes)?/.exec(pulled?.message ?? '') ?? [];
  const ms = time === undefined ? undefined : parseDuration(time);
  return { ms: ms && Math.round(ms), bytes: size ? Number(size) : undefined };
}

interface Bounds {
  /** When the kubelet could first have come to the image. */
  turn: number;
  /** When it first tried the container, which shows that the pull was over. */
  tried: number | undefined;
}

function pullOf(
  key: string,
  image: string | undefined,
  events: ObservedEvent[],
  bounds: Bounds,
  obstacle?: Cause,
): Wait {
  const errors = events.filter(pullErrorIn);
  const pulled = earliest(events.filter(({ reason }) => reason === 'Pulled'));
  const { ms, bytes } = figuresIn(pulled);
  // Event times are whole seconds. A pull that worked at the first try gets the length that the kubelet measured.
  const measuredStart = pulled && ms !== undefined && errors.length === 0 ? pulled.first - ms : undefined;
  return {
    key,
    name: 'pull image',
    start: measuredStart ? Math.max(bounds.turn, measuredStart) : (earliest(events)?.first ?? bounds.turn),
    over: pulled?.first ?? bounds.tried,
    cause: pullCause(errors, obstacle),
    attributes: {
      ...imageAttributes(image),
      'jobtracer.image.cached': pulled?.message.includes('already present'),
      'jobtracer.image.pull_ms': ms,
      'jobtracer.image.size_bytes': bytes,
    },
    events: errors,
  };
}

/** One wait for each image that the pod mounts as a volume. */
export function volumePulls(events: ObservedEvent[], bounds: Bounds): Wait[] {
  const own = events.filter(isAboutVolume);
  if (own.length === 0) return [];
  return [...Map.groupBy(own, imageIn)].flatMap(([image, about]) => {
    if (image === undefined) return [];
    const wait = pullOf(`pull/volume/${deriveSpanId('image', image)}`, image, about, bounds);
    return { ...wait, attributes: { ...wait.attributes, 'jobtracer.image.volume': true } };
  });
}

/** `own` are the Events from before the container's first run. */
export function containerPull(
  { spec, obstacle }: ContainerHistory,
  own: ObservedEvent[],
  all: ObservedEvent[],
  bounds: Bounds,
): Wait[] {
  let events = own.filter((event) => event.container !== undefined && isAboutPull(event));
  // A volume's failure is repeated in the status and Events of each container that mounts it, without the image's name.
  const volumeFailed = all.some((event) => isAboutVolume(event) && pullErrorIn(event));
  if (volumeFailed) events = events.filter((event) => !event.message.startsWith('Error: '));
  const blocker = !volumeFailed && obstacle && PULL_ERROR.test(obstacle.reason) ? obstacle : undefined;
  if (events.length === 0 && !blocker) return [];
  return [{ ...pullOf(`pull/${spec.name}`, spec.image, events, bounds, blocker), container: spec.name }];
}
