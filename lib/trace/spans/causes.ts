import { clean, clip } from '../../text.ts';
import type { Cause } from '../history/pod-history.ts';

// The prefixes that the kubelet, containerd and runc each add to an error on its way up.
const WRAPPINGS = [
  /rpc error: code = \w+ desc = /,
  /failed to (create containerd task|create shim task|pull and unpack image "[^"]*"|resolve reference "[^"]*"): /,
  /(OCI runtime|runc) create failed: /,
  /unable to start container process: /,
  /error during container init: /,
  /: unknown$/,
];
const WRAPPING = new RegExp(WRAPPINGS.map(({ source }) => source).join('|'), 'g');

export const unwrap = (message: string): string => clean(message).replace(WRAPPING, '').trim();

const LONGEST_STATUS = 300;

/** A status message. A long one loses its middle, since an error ends in its root cause. Attributes hold the full text. */
export function describe({ reason, message }: Cause): string {
  const text = clean(message ? `${reason}: ${unwrap(message)}` : reason);
  if (text.length <= LONGEST_STATUS) return text;
  return clip(text, LONGEST_STATUS / 2) + text.slice(-LONGEST_STATUS / 2).toWellFormed();
}

/** As many of the last lines as fit in `most` characters, or the end of the last line if that alone is longer. */
export function lastLines(text: string, most: number): string {
  const lines = clean(text).trim();
  if (lines.length <= most) return lines;
  const lineBreak = lines.indexOf('\n', lines.length - most - 1);
  return lineBreak >= 0 ? lines.slice(lineBreak + 1) : `…${lines.slice(1 - most).toWellFormed()}`;
}

export const causeAttributes = (cause: Cause | undefined) => ({
  reason: cause?.reason,
  message: cause && clip(clean(cause.message), 1024),
});

/** The fields of a stage that `cause` failed, or none. */
export const failedBy = (cause: Cause | undefined) => ({
  error: cause && describe(cause),
  attributes: { ...causeAttributes(cause), 'error.type': cause?.reason },
});
