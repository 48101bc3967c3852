export type Protocol = 'grpc' | 'http/protobuf';

export interface Collector {
  /** `http` or `https`. For HTTP it includes the path. */
  url: string;
  protocol: Protocol;
  /** Whether a tenant chose the address, which then may not lead to loopback or link-local addresses. */
  guarded: boolean;
  ca?: string | undefined;
  gzip?: boolean | undefined;
  timeoutMs?: number | undefined;
}

export interface Credentials {
  headers?: Record<string, string> | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

/** An IPv6 address has brackets in a URL, and nowhere else. */
export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, '');
