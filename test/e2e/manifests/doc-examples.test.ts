import { globSync } from 'node:fs';
import t from 'tap';
import { kubectl, namespace, ROOT, readProjectFile } from '../../support/index.ts';

const examples = globSync(['README.md', 'docs/*.md'], { cwd: ROOT }).flatMap((page) =>
  [...readProjectFile(page).matchAll(/^```yaml\n(apiVersion:.*?)^```/gms)].map(([, input]) => ({
    page,
    input,
  })),
);

t.test('the API server takes every manifest in the docs', async (t) => {
  t.ok(examples.length >= 5, 'the examples are found');
  const ns = await namespace(t, { labelled: false });
  for (const { page, input } of examples) {
    const flags = ['--dry-run=server', '--validate=strict', '--warnings-as-errors', `--namespace=${ns.name}`];
    t.match(await kubectl(['apply', ...flags, '--filename=-'], { input }), /created/, page);
  }
});
