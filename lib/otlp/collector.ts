export type Protocol = 'grpc' | 'http/protobuf';

export interface Collector {
  /** `http` or `https`. For HTTP it includes the path for traces. */
  url: string;
  protocol: Protocol;
  /** Whether a tenant chose the address, which then may not lead to loopback or link-local addresses. */
  guarded: boolean;
  ca?: string | undefined;
  gzip?: boolean | undefined;
  /** For each request. 0 is no limit. */
  timeoutMs?: number | undefined;
}

export interface Credentials {
  headers?: Record<string, string> | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

/** An IPv6 address has brackets in a URL, and nowhere else. */
export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, '');

export const timeoutOf = ({ timeoutMs = 10_000 }: Collector): number => timeoutMs;

export const TRACES_PATH = '/v1/traces';

export function portOf(url: string): number {
  const { port, protocol } = new URL(url);
  return Number(port) || (protocol === 'https:' ? 443 : 80);
}

export const authorityOf = (host: string, port: number | string): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;
