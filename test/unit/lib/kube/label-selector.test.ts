import t from 'tap';
import { matchesSelector, parseSelector } from '../../../../lib/kube/label-selector.ts';
import { LABELS, NOT_SELECTORS, SELECTORS } from '../../../support/selectors.ts';

t.test('each operator', async (t) => {
  for (const [text, expected] of SELECTORS) t.equal(matchesSelector(parseSelector(text), LABELS), expected, text);
});

t.test('what is no selector is refused with its cause', async (t) => {
  for (const [text, cause] of NOT_SELECTORS) t.match(parseSelector(text).problem, cause, text);
});
