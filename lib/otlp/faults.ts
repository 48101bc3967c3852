// Why no collector answered, in the same words for both protocols. Node gives a code, and gRPC a sentence.

export interface Fault {
  cause: 'unreachable' | 'misconfigured';
  detail: string;
}

/** An error whose code is in the table below. */
export const faultWith = (code: string): Error => Object.assign(new Error(code), { code });

const FAULTS: [pattern: RegExp, cause: Fault['cause'], detail: string][] = [
  [/ERR_FORBIDDEN_ADDRESS/, 'misconfigured', 'the name resolves to a loopback or link-local address'],
  [/ERR_PROXY_ADDRESS/, 'misconfigured', 'https_proxy or http_proxy is not an http:// address'],
  [
    /ERR_PROXY_DENIED/,
    'misconfigured',
    'the proxy allows no tunnel; is its password right, or does no_proxy lack this host?',
  ],
  [/ERR_PROXY_FAILED/, 'unreachable', 'the collector cannot be reached'],
  [/ERR_TRACES_ONLY/, 'misconfigured', 'the address does not end in /v1/traces, so it takes traces alone'],
  [/CERT_HAS_EXPIRED|certificate has expired/, 'misconfigured', "the collector's certificate has expired"],
  [/CERT_ALTNAME|certificate's altnames/, 'misconfigured', "the collector's certificate is for another name"],
  [
    /SELF_SIGNED|UNABLE_TO_(GET|VERIFY)|CERT_SIGNATURE|self-signed cert|unable to (get|verify) .*certificate/,
    'misconfigured',
    "the collector's certificate is not trusted; is its CA given?",
  ],
  [
    /ALERT_(CERTIFICATE|BAD_CERT|UNKNOWN_CA)|alert (certificate|bad cert|unknown ca)/,
    'misconfigured',
    'the collector wants a client certificate that it trusts',
  ],
  [/ERR_OSSL_/, 'misconfigured', 'a header or certificate is not valid'],
  [/EPROTO|ERR_SSL_|SSL routines/, 'misconfigured', 'the TLS handshake failed; is this a plain-text port?'],
  [/HPE_/, 'misconfigured', 'the answer is not HTTP/1; is this a gRPC or a TLS port?'],
  [/Protocol error/, 'misconfigured', 'the answer is not gRPC; is this an HTTP or a TLS port?'],
  [/ENOTFOUND|EAI_AGAIN|Name resolution failed/, 'unreachable', 'the name does not resolve'],
  [/ECONNREFUSED/, 'unreachable', 'the connection was refused'],
  [/E(HOST|NET)UNREACH|ETIMEDOUT/, 'unreachable', 'the host cannot be reached'],
  [
    /ECONNRESET|EPIPE|RST_STREAM|Connection dropped|Bandwidth exhausted|socket disconnected|Write (error|failed)/,
    'unreachable',
    'the connection was cut',
  ],
  [/No connection established/, 'unreachable', 'no connection could be made; are the scheme and the protocol right?'],
];

export function faultIn(text: string): Fault | undefined {
  const [, cause, detail] = FAULTS.find(([pattern]) => pattern.test(text)) ?? [];
  return cause && detail ? { cause, detail } : undefined;
}
