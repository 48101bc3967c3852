import type { Attributes, Span } from '../trace/span.ts';
import type { Signal } from './signal.ts';

// Tags, lengths and, for a value that is not text, the value itself.
const FIELD_BYTES = 16;
const LINK_BYTES = 48;

/** The texts are joined and measured once, which takes half the time of measuring each. */
function recordBytes(record: Attributes, text = ''): number {
  let fields = 0;
  for (const name in record) {
    const value = record[name];
    if (Array.isArray(value)) fields += value.length;
    fields++;
    text += typeof value === 'string' || Array.isArray(value) ? name + value : name;
  }
  return fields * FIELD_BYTES + Buffer.byteLength(text);
}

// A pod's spans come in a row and share their resource, which is then measured once.
let last: { resource: Span['resource']; bytes: number } | undefined;

export const spanSignal: Signal<Span> = {
  estimateBytes({ name, error, attributes, events, links, resource }) {
    if (last?.resource !== resource) last = { resource, bytes: recordBytes(resource) };
    let bytes = 128 + recordBytes(attributes, name + (error ?? '')) + last.bytes;
    for (const event of events) bytes += FIELD_BYTES + recordBytes(event.attributes, event.name);
    return bytes + LINK_BYTES * (links?.length ?? 0);
  },
  // Each protocol's code is loaded on first use, so a sidecar holds none of it while it waits.
  load: async (protocol) => (await (protocol === 'grpc' ? import('./spans-grpc.ts') : import('./spans-http.ts'))).open,
};
