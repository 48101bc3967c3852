import { isIP } from 'node:net';
import { hostOf, type Protocol, TRACES_PATH } from '../../lib/otlp/collector.ts';

export interface AddressHints {
  protocol?: Protocol | undefined;
  /** For an address with no scheme: whether other settings call for TLS. */
  tls?: boolean | undefined;
  hasCredentials?: boolean;
  /** Where a bare Service name is. Sidecar and service run in different namespaces, and must find the same one. */
  namespace?: string | undefined;
  /** Whether the path is complete as it is. */
  exactPath?: boolean;
}

export type Address = { url: string; protocol: Protocol } | { problem: string };

const LONGEST = 2048;
const OTLP_PORTS = { grpc: '4317', 'http/protobuf': '4318' };
const SCHEMES: Record<string, { tls: boolean; protocol?: Protocol }> = {
  http: { tls: false },
  https: { tls: true },
  grpc: { tls: false, protocol: 'grpc' },
  grpcs: { tls: true, protocol: 'grpc' },
};

// The first that matches names the cause.
const FLAWS: [pattern: RegExp, problem: string][] = [
  [/\$[({A-Z]|\{\{|<.*>/, 'has a variable in it that was never filled in'],
  [/[\s\p{C}]/u, 'has white space or a control character in it'],
  [/["'`‘’“”]/, 'has a quotation mark in it'],
  [/\\/, 'has a backslash in it'],
  [/^(?!(http|grpc)s?:\/\/).*:\/\//i, 'must start with http://, https://, grpc:// or grpcs://'],
  [/^(http|grpc)s?(:\/?[^/\d]|\/\/)/i, 'needs :// after its scheme'],
  [/@/, 'has a user name or password in it; send those as headers'],
  [/[?#]/, 'has a query or fragment in it; send keys as headers'],
  [/,/, 'has a comma in it; name one collector'],
  [/:\/\/.*:\/\//, 'has two schemes'],
  [/\/v1\/(metrics|logs)\/*$/, 'is for metrics or logs; traces go to /v1/traces'],
];

const AUTHORITY = /^(\[[\da-f:.]+\]|[^:/[\]]+)(?::([^/]*))?(?:\/|$)/i;

/** The URL parser is too forgiving here: it reads `4317` and `10.1` as IP addresses, and skips extra slashes. */
function authorityFlaw(rest: string): string | undefined {
  if (/^[\da-f]*:[\da-f]*:[\da-f:]*(\/|$)/i.test(rest))
    return 'needs brackets around an IPv6 address, and one port at most';
  const [, host, port] = AUTHORITY.exec(rest) ?? [];
  if (!host || /^\d+$/.test(host)) return 'names no host';
  if (port !== undefined && !(/^[1-9]\d*$/.test(port) && Number(port) < 2 ** 16)) return 'needs a port from 1 to 65535';
  const read = URL.parse(`http://${host}`)?.hostname ?? '';
  // Some international names are encoded into what the parser then refuses.
  if (URL.parse(`http://${read}`)?.hostname !== read) return 'has no valid host';
  const isValid = isIP(read) ? read === host : /^(\[.+\]|([\w-]+\.)*[\w-]+\.?)$/.test(read);
  return isValid ? undefined : 'has no valid host';
}

function flawIn(text: string, rest: string): string | undefined {
  if (text.length > LONGEST) return `is longer than ${LONGEST} characters`;
  return FLAWS.find(([pattern]) => pattern.test(text))?.[1] ?? authorityFlaw(rest);
}

const isServiceName = (host: string): boolean => !host.includes('.') && !isIP(host) && host !== 'localhost';

/** The URL is built anew, as Node's setters abort the process on some input. */
function completed(typed: URL, port: string, protocol: Protocol, { namespace, exactPath }: AddressHints): Address {
  const domain = namespace && isServiceName(hostOf(typed.href)) ? `.${namespace}.svc` : '';
  // A namespace such as `xn--a` is a valid name, and no valid part of a host.
  const url = URL.parse(`${typed.protocol}//${typed.hostname}${domain}:${port}${typed.pathname}`);
  if (!url) return { problem: "has no valid host once this namespace's name is added" };
  if (protocol === 'grpc') return { protocol, url: url.origin };
  if (exactPath) return { protocol, url: url.href };
  const path = url.pathname.replace(/\/+$/, '');
  return { protocol, url: url.origin + (path.endsWith(TRACES_PATH) ? path : path + TRACES_PATH) };
}

/** Reads an address as people type it. A `problem` completes the sentence "The address …", and never quotes it. */
export function parseAddress(typed: string, hints: AddressHints = {}): Address {
  const text = typed.trim();
  const [, typedScheme, rest = text] = /^([a-z][\w+.-]*):\/\/(.*)$/is.exec(text) ?? [];
  const scheme = typedScheme?.toLowerCase();
  const problem = flawIn(text, rest);
  if (problem) return { problem };

  const port = AUTHORITY.exec(rest)?.[2];
  const named = scheme ? SCHEMES[scheme] : undefined;
  const tls = named?.tls ?? hints.tls ?? (port === '443' || undefined);
  if (tls === undefined && hints.hasCredentials)
    return { problem: 'needs http:// or https://, as a key is sent to it' };
  if (named?.protocol && hints.protocol === 'http/protobuf')
    return { problem: 'has a gRPC scheme, but the protocol is set to http/protobuf' };

  const url = new URL(`${tls ? 'https' : 'http'}://${rest}`);
  const protocol = hints.protocol ?? named?.protocol ?? (port === '4317' ? 'grpc' : 'http/protobuf');
  const usedPort = port ?? (!scheme || scheme === 'grpc' ? OTLP_PORTS[protocol] : '');
  return completed(url, usedPort, protocol, hints);
}
