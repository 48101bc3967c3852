import { X509Certificate } from 'node:crypto';
import type { Collector } from '../../lib/otlp/collector.ts';
import { type AddressHints, parseAddress } from './address.ts';
import { isAllowed, isLocal } from './allowlist.ts';

/** Credentials stay where they are kept until an export needs them. */
export type CredentialSource =
  | { from: 'secret'; namespace: string; name: string }
  | { from: 'settings'; headers: Record<string, string>; certFile?: string | undefined; keyFile?: string | undefined };

export interface Destination {
  /** Equal for destinations that may share a queue. */
  key: string;
  collector: Collector;
  credentials?: CredentialSource | undefined;
  /** Set where a Job chose it, and not its namespace. */
  isJobsOwn?: boolean;
}

interface TenantChoice extends Pick<AddressHints, 'protocol'> {
  namespace: string;
  address: string;
  ca?: string | undefined;
  secret?: string | undefined;
}

/** TLS passes over a bundle that it cannot read, and then blames the collector. */
export function isCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

/** Whether an address is another way to write this destination's. */
export function isAddressOf({ collector }: Destination, address: string, namespace: string): boolean {
  const { url, protocol } = collector;
  const readings = [false, true].map((exactPath) =>
    parseAddress(address, { namespace, protocol, exactPath, tls: url.startsWith('https:') }),
  );
  return readings.some((reading) => 'url' in reading && reading.url === url);
}

export function tenantDestination(choice: TenantChoice, allowlist: string[]): Destination | { problem: string } {
  const { namespace, protocol, ca, secret } = choice;
  const tls = ca ? true : undefined;
  const address = parseAddress(choice.address, { namespace, protocol, tls, hasCredentials: Boolean(secret) });
  if ('problem' in address) return address;
  if (isLocal(address.url)) return { problem: 'is a loopback or link-local address' };
  if (!isAllowed(address.url, allowlist)) return { problem: 'is not in JOBTRACER_ALLOWED_COLLECTORS' };
  return {
    key: [namespace, address.protocol, address.url, secret, ca].join(' '),
    collector: { ...address, guarded: true, ca: ca || undefined },
    credentials: secret ? { from: 'secret', namespace, name: secret } : undefined,
  };
}
