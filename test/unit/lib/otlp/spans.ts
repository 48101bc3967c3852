import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import { Connection } from '../../../../lib/otlp/connection.ts';
import { spanSignal } from '../../../../lib/otlp/spans.ts';

let count = 0;

export const span = (fields = {}) => ({
  traceId: 'ab'.repeat(16),
  spanId: (++count).toString(16).padStart(16, '0'),
  name: 'span',
  start: 1_700_000_000_000,
  end: 1_700_000_001_500,
  attributes: {},
  events: [],
  resource: { 'service.name': 'k8s' },
  ...fields,
});

export const spanOfBytes = (bytes) => span({ attributes: { message: 'x'.repeat(bytes) } });

export const PROTOCOLS = ['grpc', 'http/protobuf'];

/** To a receiver or any other server, until the test `t` ends. */
export function connect(t, protocol, { endpoint, ca }, fields = {}, ...rest) {
  const url = protocol === 'grpc' ? endpoint : `${endpoint}/v1/traces`;
  const connection = new Connection(spanSignal, { url, protocol, ca, guarded: false, ...fields }, ...rest);
  t.teardown(() => connection.close());
  return connection;
}

/** Until the test `t` ends, `name` resolves to each of the addresses in turn, and then stays at the last. */
export function resolving(t, name, ...addresses) {
  const next = () => ({ address: addresses.length > 1 ? addresses.shift() : addresses[0], family: 4 });
  const { lookup, promises } = dns;
  const lookUpLater = promises.lookup;
  promises.lookup = async (host, options) => (host === name ? [next()] : lookUpLater(host, options));
  dns.lookup = (host, options, done) => (host === name ? done(null, [next()]) : lookup(host, options, done));
  syncBuiltinESMExports();
  t.teardown(() => {
    dns.lookup = lookup;
    promises.lookup = lookUpLater;
    syncBuiltinESMExports();
  });
  return addresses;
}
