// These say where a request ends or how to read it. Given by a tenant, they could slip a second request into the first.
const FRAMING = /^(content-(length|type|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/i;

/** Completes the sentence "The header …" without quoting it. What passes can be sent over both protocols. */
export function headerFlaw(name: string, value: string): string | undefined {
  if (!/^[\w.-]+$/.test(name)) return 'has a name that is not letters, digits, dots, dashes and underscores';
  if (FRAMING.test(name)) return 'is one that only the exporter may set';
  return /^[ -~]*$/.test(value) ? undefined : 'has a value that is not one line of ASCII text';
}
