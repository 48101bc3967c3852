import { existsSync, globSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ROOT } from '../cluster/layout.ts';
import { readProjectFile } from '../support/project.ts';

const pages = globSync(['*.md', 'docs/*.md'], { cwd: ROOT });
const prose = (page) => readProjectFile(page).replace(/^```.*?^```/gms, '');

const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function leadsNowhere(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

t.test('every link and every path in the docs leads somewhere', async (t) => {
  for (const page of pages) {
    const links = [...prose(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
    const paths =
      readProjectFile(page).match(/(?<![\w/.-])(?:lib|sidecar|webhook|cli|manifests|certs|test)\/[\w./-]*[\w/]/g) ?? [];
    const broken = [
      ...links.filter((link) => leadsNowhere(page, link)),
      ...paths.filter((path) => !existsSync(join(ROOT, path))),
    ];
    t.strictSame(broken, [], page);
  }
});

t.test('the README lists every page', async (t) => {
  t.strictSame(
    pages.filter((page) => page.startsWith('docs/') && !readProjectFile('README.md').includes(`](${page})`)),
    [],
  );
});
