const MOST_ENTRIES = 512;
const LONGEST_TEXT = 32;

/** Remembers the recent results of a pure parser, for short texts that recur in every object. */
export function memoized<T>(parse: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    const known = results.get(text);
    if (known !== undefined) return known;
    const result = parse(text);
    if (results.size >= MOST_ENTRIES) results.clear();
    if (text.length <= LONGEST_TEXT) results.set(text, result);
    return result;
  };
}
