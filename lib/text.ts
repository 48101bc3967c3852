import { stripVTControlCharacters } from 'node:util';

/** Drops colour codes and control characters, but for new lines and tabs. */
export const clean = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');

export const clip = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
