import { stripVTControlCharacters } from 'node:util';

/** Drops colour codes and control characters, but for new lines and tabs. */
export const clean = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');

/** A part of a string keeps the whole string in memory, and a copy does not. */
export const copyOf = (text: string): string => Buffer.from(text).toString();

export const clip = (text: string, most: number): string =>
  text.length > most ? copyOf(`${text.slice(0, most - 1)}…`) : text;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
