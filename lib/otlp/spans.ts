import type { Span } from '../trace/span.ts';
import type { Signal } from './signal.ts';

function valueBytes(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((bytes, each) => bytes + valueBytes(each), 8);
  return 16 + (typeof value === 'string' ? Buffer.byteLength(value) : 0);
}

function recordBytes(record: Record<string, unknown>): number {
  let bytes = 0;
  for (const name in record) bytes += Buffer.byteLength(name) + valueBytes(record[name]);
  return bytes;
}

// A pod's spans come in a row and share their resource, which is then measured once.
let last: { resource: Span['resource']; bytes: number } | undefined;

export const spanSignal: Signal<Span> = {
  estimateBytes({ name, error, attributes, events, resource }) {
    if (last?.resource !== resource) last = { resource, bytes: recordBytes(resource) };
    let bytes = 96 + valueBytes(name) + valueBytes(error) + recordBytes(attributes) + last.bytes;
    for (const event of events) bytes += valueBytes(event.name) + recordBytes(event.attributes);
    return bytes;
  },
  // Each protocol's code is loaded on first use, so a sidecar holds none of it while it waits.
  load: async (protocol) => (await (protocol === 'grpc' ? import('./spans-grpc.ts') : import('./spans-http.ts'))).open,
};
