import { KubeConfig } from '@kubernetes/client-node';
import t from 'tap';
import { Kube } from '../../lib/kube/client.ts';
import { namespace, ref } from '../support/index.ts';

t.test('a list of very large objects comes whole, in pages that are not large', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const names = Array.from({ length: 24 }, (_, index) => `large-${String(index).padStart(2, '0')}`);
  for (const name of names)
    await ns.create({
      ...ref('v1', 'ConfigMap', name),
      metadata: { name, labels: { large: '' } },
      data: { text: 'x'.repeat(500_000) },
    });
  const config = new KubeConfig();
  config.loadFromDefault();

  // The objects of one page are handed over in one turn.
  const pages = [];
  let page: string[] | undefined;
  await new Kube(config).list(
    { resource: 'configmaps', namespace: ns.name, labelSelector: 'large' },
    ({ metadata }) => {
      if (!page) {
        page = [];
        pages.push(page);
        queueMicrotask(() => {
          page = undefined;
        });
      }
      page.push(metadata.name);
    },
  );
  t.strictSame(pages.flat(), names);
  t.ok(Math.max(...pages.map(({ length }) => length)) <= 16, 'no page has more than 8 MiB');
});
