// Which proxy an export goes through. gRPC and Node each have a reading of these variables, and the two differ.
import { BlockList, isIP } from 'node:net';
import { hostOf, portOf } from './collector.ts';
import { faultWith } from './faults.ts';

export interface ProxyServer {
  host: string;
  port: number;
  authorization: string | undefined;
}

type Variables = Record<string, string | undefined>;

// A proxy would take these for its own host, or could not resolve them.
const NEVER_PROXIED = 'localhost,127.0.0.0/8,::1,svc,svc.cluster.local';

const variable = (env: Variables, name: string): string => (env[name] || env[name.toUpperCase()] || '').trim();

const familyOf = (address: string) => (isIP(address) === 4 ? 'ipv4' : 'ipv6');

function isInRange(address: string, range: string): boolean {
  const [network = '', bits] = range.split('/');
  const widest = isIP(network) === 4 ? 32 : 128;
  if (!isIP(network) || !/^\d*$/.test(bits ?? '') || Number(bits) > widest) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ? Number(bits) : widest, familyOf(network));
  return list.check(address, familyOf(address));
}

/** An entry of `no_proxy` is `*`, a domain, an address or a range, with or without a port. */
function covers(entry: string, host: string, port: number): boolean {
  const [, bracketed, plain, entryPort] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  if (entryPort && Number(entryPort) !== port) return false;
  if (name === '*') return true;
  if (isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*?\.|\.$/g, '');
  return domain !== '' && `.${host.replace(/\.$/, '')}`.endsWith(`.${domain}`);
}

function parseProxy(text: string): ProxyServer {
  try {
    const { protocol, href, username, password } = new URL(text.includes('://') ? text : `http://${text}`);
    if (protocol !== 'http:') throw new Error('another scheme');
    const user = username && Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    return { host: hostOf(href), port: portOf(href), authorization: user ? `Basic ${user}` : undefined };
  } catch {
    // The parser's error would quote the password.
    throw faultWith('ERR_PROXY_ADDRESS');
  }
}

/** `https_proxy` is for a collector with TLS and `http_proxy` for one without, whatever the protocol. */
export function proxyFor(url: string, env: Variables): ProxyServer | undefined {
  const text = variable(env, url.startsWith('https:') ? 'https_proxy' : 'http_proxy');
  if (!text) return undefined;
  const [host, port] = [hostOf(url), portOf(url)];
  const entries = `${NEVER_PROXIED},${variable(env, 'no_proxy')}`.toLowerCase().split(/[\s,]+/);
  return entries.some((entry) => covers(entry, host, port)) ? undefined : parseProxy(text);
}
