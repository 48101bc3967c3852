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
export function connect(t, protocol, { endpoint, ca }, fields = {}, credentials?) {
  const url = protocol === 'grpc' ? endpoint : `${endpoint}/v1/traces`;
  const connection = new Connection(spanSignal, { url, protocol, ca, guarded: false, ...fields }, credentials);
  t.teardown(() => connection.close());
  return connection;
}
