import { clean, clip } from '../../text.ts';
import type { Cause } from '../history/pod-history.ts';

// Each layer between the kubelet and the kernel, or the registry, puts its own words in front of those that matter.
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

/** Status messages repeat what attributes hold in full, so they are short. An error ends in its root, so the middle goes. */
export function describe({ reason, message }: Cause): string {
  const text = clean(message ? `${reason}: ${unwrap(message)}` : reason);
  if (text.length <= LONGEST_STATUS) return text;
  return clip(text, LONGEST_STATUS / 2) + text.slice(-LONGEST_STATUS / 2).toWellFormed();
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
