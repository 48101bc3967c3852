import type { KubeObject } from '../lib/kube/objects.ts';

/** The annotation that gives the format of the Lease's other annotations, and of the data in `jobtracer-state`. */
export const FORMAT = 'tracepusher/format';
export const FORMAT_VERSION = '1';

/** 0.1.0 wrote version 1 with no annotation. What a later release writes in another version is not guessed at. */
export const isKnownFormat = ({ metadata }: KubeObject): boolean =>
  (metadata.annotations?.[FORMAT] ?? FORMAT_VERSION) === FORMAT_VERSION;
