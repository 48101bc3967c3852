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

export const spanSignal: Signal<Span> = {
  estimateBytes({ name, error, attributes, events, resource }) {
    const own = 96 + valueBytes(name) + valueBytes(error) + recordBytes(attributes) + recordBytes(resource);
    return events.reduce((bytes, event) => bytes + valueBytes(event.name) + recordBytes(event.attributes), own);
  },
  // Each protocol's code is loaded on first use, so a sidecar holds none of it while it waits.
  load: async (protocol) => (await (protocol === 'grpc' ? import('./spans-grpc.ts') : import('./spans-http.ts'))).open,
};
