import type { KubeObject } from '../../../lib/kube/objects.ts';
import { FORMAT, FORMAT_VERSION } from '../../stored-format.ts';

export interface Lease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const LEASE = 'jobtracer';
export const DURATION_SECONDS = 15;
/** A page of the leader's feed. */
export const DELIVERED = 'tracepusher/delivered';
/** How far the verdicts on CronJobs' due times have got. */
export const VERDICTS = 'tracepusher/verdicts';
/** For how many milliseconds the holder has been watching the cluster. */
export const WATCHED_MS = 'tracepusher/watched-ms';
/** From a holder that is leaving: for how many milliseconds its job metrics had not been scraped. */
export const UNSCRAPED_MS = 'tracepusher/unscraped-ms';
/** From the same holder: the verdicts that it counted, and showed to no scraper. */
export const UNSCRAPED_VERDICTS = 'tracepusher/unscraped-verdicts';

export interface Unscraped {
  ms: number;
  verdicts: string;
}

const microTime = (now: number): string => new Date(now).toISOString().replace('Z', '000Z');

/** What follows `before`. An empty `holderIdentity` gives the Lease up. */
export function nextLease(
  before: Lease | undefined,
  holderIdentity: string,
  reports: Record<typeof DELIVERED | typeof VERDICTS, string>,
  watchedMs: number,
  now: number,
  unscraped?: Unscraped,
) {
  const isTakeover = holderIdentity !== '' && before?.spec.holderIdentity !== holderIdentity;
  return {
    metadata: {
      name: LEASE,
      resourceVersion: before?.metadata.resourceVersion,
      annotations: {
        [FORMAT]: FORMAT_VERSION,
        ...reports,
        [WATCHED_MS]: String(Math.round(watchedMs)),
        ...(unscraped && {
          [UNSCRAPED_MS]: String(Math.floor(unscraped.ms)),
          [UNSCRAPED_VERDICTS]: unscraped.verdicts,
        }),
      },
    },
    spec: {
      holderIdentity,
      leaseDurationSeconds: DURATION_SECONDS,
      renewTime: microTime(now),
      acquireTime: isTakeover ? microTime(now) : before?.spec.acquireTime,
      leaseTransitions: (before?.spec.leaseTransitions ?? 0) + Number(isTakeover),
    },
  };
}
