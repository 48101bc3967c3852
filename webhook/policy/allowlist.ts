import { hostOf, portOf } from '../../lib/otlp/collector.ts';
import { isForbiddenAddress } from '../../lib/otlp/guard.ts';

/** `host` or `*.suffix`, with or without a port. */
export const ALLOWLIST_ENTRY = /^(\*\.)?([\w.-]+|\[[\da-f:]+\])(?::([1-9]\d{0,4}))?$/i;

/** One spelling for each host. A Service's name means the same with and without the usual cluster domain. */
const canonical = (host: string): string =>
  (URL.parse(`http://${host}`)?.hostname ?? host).replace(/\.$/, '').replace(/(?<=(^|\.)svc)\.cluster\.local$/, '');

/** An empty list allows every address. */
export function isAllowed(url: string, allowlist: string[]): boolean {
  const { hostname } = new URL(url);
  const host = canonical(hostname);
  const usedPort = String(portOf(url));
  const matches = (entry: string) => {
    const [, wildcard, name = '', allowedPort = usedPort] = ALLOWLIST_ENTRY.exec(entry) ?? [];
    const isWithin = [host, hostname].some((each) => each.endsWith(`.${canonical(name)}`));
    return allowedPort === usedPort && (wildcard ? isWithin : host === canonical(name));
  };
  return allowlist.length === 0 || allowlist.some(matches);
}

/** Whether the address, as written, means something else in each pod or on each node. */
export function isLocal(url: string): boolean {
  const host = hostOf(url);
  return /(^|\.)localhost\.?$/.test(host) || isForbiddenAddress(host);
}
