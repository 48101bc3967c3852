// The project's own files, for tests that hold the code to the manual or the manifests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../cluster/layout.ts';

export const readProjectFile = (path) => readFileSync(join(ROOT, path), 'utf8');

/** What a Markdown page has under a subheading, up to the next one. */
export const sectionUnder = (page, heading) => page.split(`## ${heading}\n`)[1].split(/^##+ /m)[0];

/** The cells of the rows that begin with code, in the tables under a heading. */
export const rowsUnder = (page, heading) =>
  (sectionUnder(page, heading).match(/^\| `.*/gm) ?? []).map((row) =>
    row
      .slice(1, -1)
      .split(/(?<!\\)\|/)
      .map((cell) => cell.trim()),
  );

/** The program under a heading of docs/recipes.md. */
export const recipe = (heading) =>
  sectionUnder(readProjectFile('docs/recipes.md'), heading).match(/^```\w+\n(.*?)^```/ms)[1];
