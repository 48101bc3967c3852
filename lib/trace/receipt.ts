// The sidecar's termination message: one bit for each workload container, in the order of the pod's spec.
//
//   jobtracer/1 sent=1101;
//
// The kubelet cuts each message to an equal share of 12 KiB, which is too little for that from about 100 containers.
// The bits that do not fit then follow the semicolon, where 0.1.0 does not look: six to a base64url digit, with
// `_(9)` for nine times the digit `_`. Wherever a receipt is cut, what is left lists no container wrongly.
import { sidecarStatus, workloadContainers } from '../kube/fields.ts';
import type { Pod } from '../kube/objects.ts';

const HEAD = 'jobtracer/1 sent=';
const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
const MESSAGES_BYTES = 12 * 1024;
// The sidecar has a share, and so do debug containers that are added later.
const OTHER_CONTAINERS = 3;

/** How many characters fit beside the head and the semicolon. */
const roomFor = (containers: number): number =>
  Math.floor(MESSAGES_BYTES / (containers + OTHER_CONTAINERS)) - HEAD.length - 1;

const pack = (bits: string): string =>
  bits
    .replace(/.{1,6}/g, (six) => DIGITS.charAt(Number.parseInt(six.padEnd(6, '1'), 2)))
    .replace(/(.)\1{4,}/g, (run, digit) => `${digit}(${run.length})`);

function unpack(packed: string, mostBits: number): string {
  let bits = '';
  for (const [, digit = '', times = 1] of packed.matchAll(/([\w-])(?:\((\d{1,4})\))?/gy)) {
    if (bits.length >= mostBits) break;
    bits += DIGITS.indexOf(digit).toString(2).padStart(6, '0').repeat(Number(times));
  }
  return bits;
}

export function formatReceipt(pod: Pod, accepted: ReadonlySet<string>): string {
  const bits = workloadContainers(pod.spec)
    .map(({ name }) => (accepted.has(name) ? 1 : 0))
    .join('');
  const room = roomFor(bits.length);
  let plain = Math.max(0, Math.min(bits.length, room));
  while (plain > 0 && plain + pack(bits.slice(plain)).length > room) plain--;
  return `${HEAD}${bits.slice(0, plain)};${pack(bits.slice(plain))}`;
}

function bitsIn(message: string, containers: number): string {
  const [, plain = '', packed] = /^jobtracer\/1 sent=([01]*)(?:;(.*)|$)/.exec(message) ?? [];
  if (packed !== undefined) return plain + unpack(packed, containers);
  // A 0.1.0 sidecar writes every bit before the semicolon, so in a large pod the kubelet cuts that off.
  return containers > roomFor(containers) ? plain : '';
}

/** The containers whose spans the sidecar delivered, in this run or the one before a restart. */
export function receiptOf(pod: Pod): Set<string> {
  const status = sidecarStatus(pod);
  const containers = workloadContainers(pod.spec);
  const receipts = [status?.state, status?.lastState].map((state) =>
    bitsIn(state?.terminated?.message ?? '', containers.length),
  );
  const listed = containers.filter((_, index) => receipts.some((bits) => bits[index] === '1'));
  return new Set(listed.map(({ name }) => name));
}
