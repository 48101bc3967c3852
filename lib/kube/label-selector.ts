// Label selectors as `kubectl --selector` takes them.
import type { StringMap } from './objects.ts';

interface Requirement {
  key: string;
  isMetBy(value: string | undefined): boolean;
}

/** Labels match if they meet every requirement. */
export type LabelSelector = readonly Requirement[];

const NAME = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;
const PREFIX = /^(?=.{1,253}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;
const EXISTENCE = /^(!?)\s*([^\s!=<>()]+)$/;
const COMPARISON = /^([^\s!=<>()]+)\s*(==?|!=|<|>)\s*([^\s!=<>()]*)$/;
const MEMBERSHIP = /^([^\s!=<>()]+)\s+(in|notin)\s*\(([^()]*)\)$/;
const COMMA_OUTSIDE_PARENTHESES = /,(?![^()]*\))/;
const INTEGER = /^\d+$/;

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf('/');
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}

export const labelIn = (labels: StringMap | undefined, key: string): string | undefined =>
  labels && Object.hasOwn(labels, key) ? labels[key] : undefined;

/** Gives the requirement, or what is wrong with it. */
function parseRequirement(text: string): Requirement | string {
  const [, not, bareKey] = EXISTENCE.exec(text) ?? [];
  const [, key = bareKey, operator, operand = ''] = COMPARISON.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (key === undefined) return 'is not of the form key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)';
  if (!isLabelKey(key)) return "has a key that is not a label's, such as team or example.com/team";
  if (!operator) return { key, isMetBy: (value) => (value === undefined) === Boolean(not) };
  const values = operand.split(',').map((value) => value.trim());
  if (values.some((value) => value && !NAME.test(value)))
    return "has a value that is not a label's: up to 63 letters, digits, '-', '_' and '.'";
  if (operator === '<' || operator === '>') {
    if (!INTEGER.test(operand)) return `needs a whole number after ${operator}`;
    const sign = operator === '<' ? -1 : 1;
    return { key, isMetBy: (value = '') => INTEGER.test(value) && Math.sign(Number(value) - Number(operand)) === sign };
  }
  const excludes = operator === '!=' || operator === 'notin';
  return { key, isMetBy: (value) => (value !== undefined && values.includes(value)) !== excludes };
}

/** A `problem` never quotes the text. */
export function parseSelector(text: string): LabelSelector | { problem: string } {
  const selector: Requirement[] = [];
  for (const part of text.split(COMMA_OUTSIDE_PARENTHESES)) {
    const requirement = parseRequirement(part.trim());
    if (typeof requirement === 'string') return { problem: `requirement ${selector.length + 1} ${requirement}` };
    selector.push(requirement);
  }
  return selector;
}

export const matchesSelector = (selector: LabelSelector, labels: StringMap | undefined): boolean =>
  selector.every(({ key, isMetBy }) => isMetBy(labelIn(labels, key)));
