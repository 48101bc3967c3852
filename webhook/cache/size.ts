// What V8 takes for plain data on a 64-bit machine, a little rounded up. A test holds the real heap to it.
const OBJECT_BYTES = 40;
const FIELD_BYTES = 10;
const STRING_BYTES = 24;
// An object with more fields than this is a hash table with names of its own.
const MOST_SHAPED_FIELDS = 12;
const TABLE_ENTRY_BYTES = 72;
const SHORT_TEXT = 32;

/** One character outside ASCII can double the size of the whole string. */
const textBytes = (text: string): number =>
  STRING_BYTES + text.length * (text.length > SHORT_TEXT && /[^\0-\x7f]/.test(text) ? 2 : 1);

function fieldBytes(object: Record<string, unknown>, hasOwnNames: boolean): number {
  let bytes = OBJECT_BYTES;
  let fields = 0;
  for (const name in object) {
    // The names of fields are shared by all objects, but a user's own names are not.
    const isOwnName = hasOwnNames || ++fields > MOST_SHAPED_FIELDS || name.length > SHORT_TEXT;
    bytes +=
      (isOwnName ? TABLE_ENTRY_BYTES + textBytes(name) : FIELD_BYTES) + sizeOf(object[name], name === 'annotations');
  }
  return bytes;
}

/** The heap that a tree of objects, lists and strings takes. What it holds twice is counted twice. */
export function sizeOf(value: unknown, hasOwnNames = false): number {
  if (typeof value === 'string') return textBytes(value);
  if (typeof value !== 'object' || value === null) return 0;
  if (!Array.isArray(value)) return fieldBytes(value as Record<string, unknown>, hasOwnNames);
  let bytes = 2 * OBJECT_BYTES;
  for (const item of value) bytes += FIELD_BYTES + sizeOf(item);
  return bytes;
}
