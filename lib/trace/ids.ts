// Sidecars outlive upgrades and must agree with every later service, so these derivations are frozen.
import { hash } from 'node:crypto';

export interface Parent {
  traceId: string;
  spanId: string;
  sampled: boolean;
}

export const deriveSpanId = (seed: string, key: string): string => hash('sha256', `${seed}/${key}`).slice(0, 16);

export const traceIdOf = (jobUid: string): string => jobUid.replaceAll('-', '');

export const jobSpanIdOf = (jobUid: string): string => deriveSpanId(jobUid, 'job');

export const containerKey = (name: string): string => `container/${name}`;

export const formatTraceparent = ({ traceId, spanId, sampled }: Parent): string =>
  `00-${traceId}-${spanId}-${sampled ? '01' : '00'}`;

// Versions after 00 may append fields, and ff is forbidden.
const TRACEPARENT = /^(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-|$)/;

export function parseTraceparent(text: string): Parent | undefined {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(text.trim().toLowerCase()) ?? [];
  if (!traceId || !spanId || !flags) return undefined;
  return { traceId, spanId, sampled: Number.parseInt(flags, 16) % 2 === 1 };
}
