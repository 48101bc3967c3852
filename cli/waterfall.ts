import type { Span } from '../lib/trace/span.ts';
import { labelOf, remarkOn } from './captions.ts';
import {
  type Canvas,
  fit,
  fitMiddle,
  formatDuration,
  harmless,
  paint,
  type Style,
  startThatFits,
  widthOf,
  wrap,
} from './text.ts';

export interface DrawnSpan extends Span {
  /** It has not ended, and its `end` is the present. */
  isOngoing?: boolean;
}

interface Row {
  span: DrawnSpan;
  parent?: Span;
  /** The tree's lines in front of the name, and those in front of whatever comes under it. */
  branch: string;
  trunk: string;
}

const DURATION_WIDTH = 7;
const MIN_BAR_WIDTH = 8;
const MOST_REMARK_LINES = 4;
const MOST_LOG_LINES = 6;
const KEPT_OF_A_NAME = 9;
const BAR_STYLES: Record<string, Style> = {
  job: 'blue',
  pod: 'cyan',
  pods: 'cyan',
  wait: 'yellow',
  waits: 'yellow',
  run: 'magenta',
  runs: 'magenta',
  progress: 'dim',
};
const BLOCKS: Record<string, string> = { wait: '░', waits: '░', progress: '╌' };

const typeLast = (type: string, a: Span, b: Span): number =>
  Number(a.attributes.type === type) - Number(b.attributes.type === type);

const containerOf = ({ parentSpanId, attributes }: Span): string =>
  `${parentSpanId}/${attributes['k8s.container.name']}`;

/**
 * Times are whole seconds, so spans often tie. An earlier container's then come first, a wait before the work that
 * follows it, and a `start` before the pull within it.
 * Folded pods and progress come last.
 */
function inOrder(spans: DrawnSpan[]): DrawnSpan[] {
  const turns = new Map([...Map.groupBy(spans, containerOf).keys()].map((container, turn) => [container, turn]));
  const byTurn = (a: Span, b: Span) =>
    a.attributes['k8s.container.name'] && b.attributes['k8s.container.name']
      ? (turns.get(containerOf(a)) ?? 0) - (turns.get(containerOf(b)) ?? 0)
      : 0;
  return spans.toSorted(
    (a, b) =>
      typeLast('progress', a, b) ||
      typeLast('pods', a, b) ||
      a.start - b.start ||
      byTurn(a, b) ||
      typeLast('wait', b, a) ||
      Number(a.name === 'pull image') - Number(b.name === 'pull image') ||
      a.end - b.end,
  );
}

/** Depth first, siblings by time. A span whose parent is missing is drawn as a root. */
function treeRows(spans: DrawnSpan[]): Row[] {
  const unique = new Map(spans.map((span) => [span.spanId, span]));
  const ordered = inOrder([...unique.values()].sort((a, b) => a.start - b.start));
  const children = Map.groupBy(ordered, (span) => span.parentSpanId);
  const rows = new Map<Span, Row>();

  function visit(row: Row) {
    rows.set(row.span, row);
    const below = children.get(row.span.spanId)?.filter((span) => !rows.has(span)) ?? [];
    for (const span of below) {
      const [branch, trunk] = span === below.at(-1) ? ['└─ ', '   '] : ['├─ ', '│  '];
      visit({ span, parent: row.span, branch: row.trunk + branch, trunk: row.trunk + trunk });
    }
  }

  const roots = ordered.filter((span) => !unique.has(span.parentSpanId ?? ''));
  // Spans that are each other's parents have no root.
  for (const span of [...roots, ...ordered]) if (!rows.has(span)) visit({ span, branch: '', trunk: '' });
  return [...rows.values()];
}

function barDrawer(spans: Span[], width: number): (span: DrawnSpan) => string {
  const start = spans.reduce((earliest, span) => Math.min(earliest, span.start), Infinity);
  const end = spans.reduce((latest, span) => Math.max(latest, span.start, span.end), -Infinity);
  const column = (time: number) => Math.round(((time - start) / (end - start || 1)) * width);
  return (span) => {
    const offset = Math.min(column(span.start), width - 1);
    const length = column(span.end) - column(span.start);
    const block = BLOCKS[String(span.attributes.type)] ?? '█';
    const tip = span.isOngoing ? '>' : length > 0 ? block : '▏';
    return ' '.repeat(offset) + block.repeat(Math.max(0, length - 1)) + tip;
  };
}

/** Sibling pods tend to say the same, so a remark that has been `said` gets one line. */
function remarkLines({ span, parent, trunk }: Row, hasChildren: boolean, said: Set<string>, canvas: Canvas): string[] {
  const remark = remarkOn(span);
  if (remark === undefined || (span.error === undefined && parent && remarkOn(parent)?.endsWith(remark))) return [];
  const most = said.has(remark) ? 1 : MOST_REMARK_LINES;
  said.add(remark);
  const [sign, style] = span.error === undefined ? (['·', 'dim'] as const) : (['✗', 'red'] as const);
  const indent = startThatFits(trunk + (hasChildren ? '│ ' : ''), canvas.width / 2);
  const room = canvas.width - indent.length;
  // A job span's status may end in log lines. They keep their line breaks, and the last ones matter most.
  const logsAt = span.attributes.type === 'job' ? remark.indexOf(':\n') + 1 : 0;
  const [summary, logs] = logsAt ? [remark.slice(0, logsAt), remark.slice(logsAt + 1).split('\n')] : [remark, []];
  const lines = [...wrap(harmless(summary) || 'failed', room - 2, most), ...logs.slice(-MOST_LOG_LINES).map(harmless)];
  return lines.map((line, index) => indent + paint(canvas, style, fit(`${index ? ' ' : sign} ${line}`, room)));
}

/** Draws spans as a tree with a bar for each, on one time axis. No line is wider than the canvas. */
export function waterfall(spans: DrawnSpan[], canvas: Canvas): string {
  const { width } = canvas;
  const rows = treeRows(spans);
  const parents = new Set(spans.map((span) => span.parentSpanId));
  const fullLabel = ({ branch, span }: Row) => branch + harmless(labelOf(span));
  const longestLabel = rows.reduce((longest, row) => Math.max(longest, widthOf(fullLabel(row))), 1);
  const labelWidth = Math.min(longestLabel, Math.ceil(width / 2));
  const barWidth = width - labelWidth - DURATION_WIDTH - 2;
  const drawBar = barDrawer(spans, barWidth);

  function spanLine(row: Row): string {
    const { span } = row;
    const label = fitMiddle(fullLabel(row), labelWidth, KEPT_OF_A_NAME);
    const duration = fit(formatDuration(span.end - span.start), DURATION_WIDTH).padStart(DURATION_WIDTH);
    const text = `${label}${' '.repeat(labelWidth - widthOf(label))} ${duration}`;
    if (barWidth < MIN_BAR_WIDTH) return fit(text, width);
    const style = span.error === undefined ? (BAR_STYLES[String(span.attributes.type)] ?? 'green') : 'red';
    return `${text} ${paint(canvas, style, drawBar(span))}`;
  }

  const said = new Set<string>();
  const linesOf = (row: Row) => [spanLine(row), ...remarkLines(row, parents.has(row.span.spanId), said, canvas)];
  return rows.flatMap(linesOf).join('\n');
}
