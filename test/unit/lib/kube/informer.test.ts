import t from 'tap';
import { Informer } from '../../../../lib/kube/informer.ts';
import { ObjectStore } from '../../../../lib/kube/object-store.ts';
import { ApiError } from '../../../../lib/kube/request.ts';
import { fakeClock } from '../../../support/fake-clock.ts';

const forever = () => new Promise(() => {});

function started(kube) {
  const clock = fakeClock();
  const store = new ObjectStore(
    ({ state }) => state,
    () => {},
  );
  const informer = new Informer({ resource: 'jobs' }, store, { kube, clock, rewinds: true, onError() {} });
  void informer.start();
  return { clock, store, informer };
}

/** The versions at which an informer lists, when its watches fail with these errors in turn. */
async function listsAfter(errors) {
  const lists = [];
  const { clock } = started({
    list: async (_selection, _onObject, at) => String(lists.push(at ?? 'now')),
    watch: () => (errors.length > 0 ? Promise.reject(errors.shift()) : forever()),
  });
  await clock.advance(60_000);
  return lists;
}

const expired = (oldest) => new ApiError(410, `too old resource version: 1 (${oldest})`);

for (const [title, errors, lists] of [
  ['an expired watch goes on from the oldest version', [expired(7)], ['now', '7']],
  ['if that expires too, it goes on from the present', [expired(7), expired(9)], ['now', '7', 'now']],
  ['as it does when the error names no version', [new ApiError(410, 'gone')], ['now', 'now']],
  ['or when the server has gone back', [new ApiError(504, 'Timeout: Too large resource version: 9')], ['now', 'now']],
  ['other failures cost no list', [new ApiError(504, 'gateway timeout'), new Error('reset')], ['now']],
]) {
  t.test(title, async (t) => t.strictSame(await listsAfter(errors), lists));
}

async function triesInTenMinutes(error) {
  let tries = 0;
  const { clock } = started({ list: () => Promise.reject(++tries && error) });
  await clock.advance(600_000);
  return tries;
}

t.test(
  'a missing resource is asked for every 2 s, and a server that refuses or asks for a pause is spared',
  async (t) => {
    t.ok((await triesInTenMinutes(new ApiError(404, 'no such resource'))) >= 300);
    t.ok((await triesInTenMinutes(new ApiError(403, 'forbidden'))) < 40);
    t.equal(await triesInTenMinutes(Object.assign(new ApiError(429, 'later'), { retryAfterMs: 250_000 })), 3);
  },
);

t.test('a namespace that is listed again does not undo what the watch has brought meanwhile', async (t) => {
  const object = (uid, state) => ({ metadata: { uid, resourceVersion: '9' }, state });
  let emit = (_event) => {};
  const { clock, store, informer } = started({
    watch(_selection, _from, _signal, onEvent) {
      emit = onEvent;
      return forever();
    },
    async list({ namespace }, onObject, at) {
      if (!namespace) return '5';
      t.equal(at, '5', "it is listed at the watch's version");
      emit({ type: 'MODIFIED', object: object('changed', 'new') });
      emit({ type: 'DELETED', object: object('deleted', 'old') });
      for (const uid of ['changed', 'deleted', 'same']) onObject(object(uid, 'old'));
    },
  });
  await clock.advance();
  await informer.relist('team');
  t.strictSame(
    ['changed', 'deleted', 'same'].map((uid) => store.get(uid)),
    ['new', undefined, 'old'],
  );
});
