// Which namespaces JOBTRACER_NAMESPACE_SELECTOR traces, and since when.
import { type LabelSelector, matchesSelector, parseSelector } from '../../lib/kube/label-selector.ts';
import { ENABLED_LABEL } from '../../lib/kube/names.ts';
import type { StringMap } from '../../lib/kube/objects.ts';

export interface NamespaceSelector {
  /** Empty if there is none. */
  text: string;
  /** Absent if there is none, and then no namespace is selected. */
  requirements: LabelSelector | undefined;
}

/** A selector and when it began to apply. It applied until the next period began. */
export interface Period {
  selector: NamespaceSelector;
  since: number;
}

export const NO_SELECTOR: NamespaceSelector = { text: '', requirements: undefined };

/** Every namespace has this label, with its own name, from its creation. */
export const NAME_LABEL = 'kubernetes.io/metadata.name';

const LONGEST_SELECTOR = 4096;
// Their keys must fit among the labels that are cached of a namespace.
const MOST_REQUIREMENTS = 30;

export function namespaceSelector(text: string): NamespaceSelector | { problem: string } {
  if (text.length > LONGEST_SELECTOR) return { problem: `is longer than ${LONGEST_SELECTOR} characters` };
  if (/^(\*|all|true)$/i.test(text))
    return { problem: `is a label selector: for every namespace, write ${NAME_LABEL}` };
  const requirements = parseSelector(text);
  if ('problem' in requirements) return requirements;
  if (requirements.length > MOST_REQUIREMENTS) return { problem: `has more than ${MOST_REQUIREMENTS} requirements` };
  return { text, requirements };
}

/** The labels that decide whether a namespace is selected. */
export const decidingKeys = ({ requirements = [] }: NamespaceSelector): string[] => [
  ENABLED_LABEL,
  ...requirements.map(({ key }) => key),
];

export const hasOptedOut = (labels: StringMap | undefined): boolean =>
  labels?.[ENABLED_LABEL]?.toLowerCase() === 'false';

export const selects = ({ requirements }: NamespaceSelector, labels: StringMap | undefined): boolean =>
  requirements !== undefined && !hasOptedOut(labels) && matchesSelector(requirements, labels);

/** Since when one selector after another has selected these labels. Nothing, if the last does not. */
export function selectedSince(periods: readonly Period[], labels: StringMap | undefined): number | undefined {
  return periods[periods.findLastIndex(({ selector }) => !selects(selector, labels)) + 1]?.since;
}
