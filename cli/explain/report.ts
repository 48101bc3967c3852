import { dump } from 'js-yaml';
import { clean } from '../../lib/text.ts';
import { type Canvas, harmless, labelled, paint, type Style } from '../text.ts';
import { BUILT_IN_SOURCE, type Setting } from './settings.ts';
import type { Verdict } from './verdict.ts';

export interface Explanation {
  workloads: ({ kind: string; namespace: string; name: string; source: string; nextRuns?: string[] } & Verdict)[];
  assumptions: string[];
}

const LABEL_WIDTH = 11;

function collectorText({ url, protocol, chosenBy, credentials }: NonNullable<Verdict['collector']>): string {
  return [url && `${url} (${protocol})`, chosenBy, credentials && 'with credentials'].filter(Boolean).join(', ');
}

function outcomeOf({ traced, sidecar, reason }: Verdict): [string, Style] {
  if (sidecar) return ['yes, with the sidecar', 'green'];
  return traced ? [`yes, without the sidecar (${reason})`, 'green'] : [`no (${reason})`, 'yellow'];
}

/** What is built in shares the last line. */
function settingLines({ settings }: Verdict): string[] {
  const written = ({ name, value }: Setting) => `${name}=${Array.isArray(value) ? `[${value.join(', ')}]` : value}`;
  const builtIn = settings.filter(({ from }) => from === BUILT_IN_SOURCE).map(written);
  const others = settings
    .filter(({ from }) => from !== BUILT_IN_SOURCE)
    .map((each) => `${written(each)} (${each.from})`);
  return builtIn.length > 0 ? [...others, `${builtIn.join(', ')} (${BUILT_IN_SOURCE})`] : others;
}

/** The patch is never wrapped to the terminal's width, so that it can be copied. */
function patchLines({ patch }: Verdict, canvas: Canvas): string[] {
  if (patch.length === 0) return [];
  const yaml = dump(patch, { lineWidth: -1, noRefs: true, quotingType: '"', skipInvalid: true });
  const lines = clean(yaml).trimEnd().split('\n');
  return lines.map((line) => `    ${paint(canvas, 'dim', line)}`);
}

export function asText({ workloads, assumptions }: Explanation, withPatch: boolean, canvas: Canvas): string {
  const field = (label: string, text: string | undefined, style: Style = 'reset') =>
    text
      ? labelled(`  ${label}`.padEnd(LABEL_WIDTH), text, canvas.width, 20).map((line) => paint(canvas, style, line))
      : [];
  const blocks = workloads.map((each) => [
    `${paint(canvas, 'bold', harmless(`${each.kind} ${each.namespace}/${each.name}`))} (${harmless(each.source)})`,
    ...field('Traced', ...outcomeOf(each)),
    ...field('To', each.collector && collectorText(each.collector)),
    ...field('Why', each.why),
    ...field('To do', each.remedy),
    ...settingLines(each).flatMap((line, index) => field(index === 0 ? 'Settings' : '', line)),
    ...field('Next', each.nextRuns && (each.nextRuns.join(', ') || 'never')),
    ...each.warnings.flatMap((warning) => field('Warning', warning, 'yellow')),
    ...(withPatch ? field('Patch', each.patch.length > 0 ? 'for each pod, with example IDs:' : 'none') : []),
    ...(withPatch ? patchLines(each, canvas) : []),
  ]);
  const assumed = assumptions.flatMap((assumption) => labelled('  - ', assumption, canvas.width, 20));
  if (assumed.length > 0) blocks.push([paint(canvas, 'bold', 'Assumed'), ...assumed]);
  return blocks.map((lines) => lines.join('\n')).join('\n\n');
}
