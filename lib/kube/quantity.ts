import { memoized } from '../memoize.ts';

const QUANTITY = /^\+?(\d+\.?\d*|\.\d+)(?:([KMGTPE]i)|[eE]([-+]?\d{1,2})|([numkMGTPE]?))$/;
const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** Divides for as long as nothing remains, and counts the times. */
function reduced(amount: bigint, base: bigint, most: number): [bigint, number] {
  let [rest, times] = [amount, 0];
  for (; times < most && rest % base === 0n; times++) rest /= base;
  return [rest, times];
}

function parse(typed: string) {
  const [, digits, binary, exponent, decimal = ''] = QUANTITY.exec(typed.trim()) ?? [];
  if (!digits) return undefined;
  const [whole, fraction = ''] = digits.split('.');
  const power = (exponent ? Number(exponent) : DECIMAL.indexOf(decimal) * 3 - 9) - fraction.length + 3;
  const scaled = BigInt(whole + fraction) * 1024n ** BigInt(BINARY.indexOf(binary ?? ''));
  const step = 10n ** BigInt(Math.abs(power));
  const thousandths = power < 0 ? (scaled + step - 1n) / step : scaled * step;
  return { figures: whole + fraction, binary, exponent, power, thousandths };
}

const parseAmount = memoized((typed) => {
  const parsed = parse(typed);
  return parsed && Number(parsed.thousandths) / 1000;
});

/** In bytes or cores. */
export const amountOf = (typed: string | undefined): number | undefined => (typed ? parseAmount(typed) : undefined);

/** One amount has several canonical forms, such as 1Gi and 1073741824. */
export const isSameAmount = (a: string, b: string): boolean =>
  a === b || parse(a)?.thousandths === parse(b)?.thousandths;

export const isAtMost = (a: string, b: string): boolean =>
  (parse(a)?.thousandths ?? Number.NaN) <= (parse(b)?.thousandths ?? Number.NaN);

/** As the API server stores a resource's amount: rounded up to a thousandth, in the largest whole unit of its kind. */
export function canonicalQuantity(typed: string): string | undefined {
  const parsed = parse(typed);
  if (!parsed) return undefined;
  const { figures, binary, exponent, power, thousandths } = parsed;
  // Kubernetes takes some spellings, such as 1.500 and 1e0, for canonical, and keeps them.
  if (!binary && power >= 0 && power % 3 === 0 && /^[1-9]\d*(?<!000)$/.test(figures)) return typed.trim();
  if (thousandths === 0n) return '0';
  if (binary && thousandths >= 1_024_000n && thousandths % 1000n === 0n) {
    const [amount, unit] = reduced(thousandths / 1000n, 1024n, BINARY.length - 1);
    return `${amount}${BINARY[unit]}`;
  }
  const [amount, unit] = reduced(thousandths, 1000n, DECIMAL.length - 3);
  return exponent && unit !== 1 ? `${amount}e${unit * 3 - 3}` : `${amount}${DECIMAL[unit + 2]}`;
}
