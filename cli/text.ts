// Text measured in terminal columns.
import { styleText } from 'node:util';
import stringWidth from 'string-width';
import { clean } from '../lib/text.ts';

export interface Canvas {
  /** In terminal columns. */
  width: number;
  colour: boolean;
}

export type Style = Parameters<typeof styleText>[0];

const graphemes = new Intl.Segmenter();

export const paint = ({ colour }: Canvas, style: Style, text: string): string =>
  colour ? styleText(style, text, { validateStream: false }) : text;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export function formatDuration(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(Math.max(0, milliseconds))}ms`;
  if (milliseconds < 59_950) return `${(milliseconds / 1000).toFixed(1)}s`;
  const seconds = Math.round(milliseconds / 1000);
  const whole = (unit: number) => Math.floor(seconds / unit);
  const rest = (unit: number, perNext: number) => String(whole(unit) % perNext).padStart(2, '0');
  if (seconds < 3600) return `${whole(60)}m${rest(1, 60)}s`;
  return seconds < 86_400 ? `${whole(3600)}h${rest(60, 60)}m` : `${whole(86_400)}d${rest(3600, 24)}h`;
}

// Measuring is slow, and most lines have only ASCII and the characters that draw the tree.
export const widthOf = (text: string): number => (/^[ -~│├└─…✗·]*$/.test(text) ? text.length : stringWidth(text));

/** The text on one line, without control codes or the marks that reverse its direction. */
export const harmless = (text: string): string =>
  clean(text.toWellFormed().replace(/\r/g, ' '))
    .replace(/\p{Bidi_Control}/gu, '')
    .replace(/\s+/g, ' ')
    .trim();

export function startThatFits(text: string, width: number): string {
  let room = width;
  for (const { segment, index } of graphemes.segment(text)) {
    room -= widthOf(segment);
    if (room < 0) return text.slice(0, index);
  }
  return text;
}

export const fit = (text: string, width: number): string =>
  widthOf(text) <= width ? text : `${startThatFits(text, width - 1)}…`;

export function wrap(text: string, width: number, most: number): string[] {
  if (most === 1 || widthOf(text) <= width) return [fit(text, width)];
  const space = text.lastIndexOf(' ', startThatFits(text, width).length);
  const line = space > width / 2 ? text.slice(0, space) : startThatFits(text, width);
  return [line, ...wrap(text.slice(line.length).trimStart(), width, most - 1)];
}

/** Cuts the middle out, as the names of pods and images differ at their ends. */
export function fitMiddle(text: string, width: number, kept: number): string {
  if (widthOf(text) <= width) return text;
  const end = /[!-~]*$/.exec(text.slice(-kept))?.[0] ?? '';
  return width > end.length + 1 ? fit(text, width - end.length) + end : fit(text, width);
}

/** A label, and beside it text that wraps under itself. */
export function labelled(label: string, text: string, width: number, most = 8): string[] {
  const lines = wrap(harmless(text), Math.max(1, width - label.length), most);
  return lines.map((line, index) => (index ? ' '.repeat(label.length) : label) + line);
}
