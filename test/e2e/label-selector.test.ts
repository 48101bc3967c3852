import t from 'tap';
import { api, namespace } from '../support/index.ts';
import { LABELS, NOT_SELECTORS, SELECTORS } from '../support/selectors.ts';

t.test('the API server reads selectors as the unit tests say', async (t) => {
  const { name } = await namespace(t, { labelled: false, labels: LABELS });
  const list = (labelSelector) => api.list('v1', 'Namespace', undefined, { labelSelector });
  for (const [text, expected] of SELECTORS)
    t.equal(
      (await list(text)).some(({ metadata }) => metadata.name === name),
      expected,
      text,
    );
  for (const [text] of NOT_SELECTORS) await t.rejects(list(text), text);
});
