import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Informer } from '../../../lib/kube/informer.ts';
import { ApiError, callApi, readText } from '../../../lib/kube/request.ts';
import { WorkQueue } from '../../../webhook/work-queue.ts';
import { until } from '../../support/until.ts';

t.jobs = 8;

function failingQueue(t, error) {
  const tries = [];
  const reconcile = async (key) => {
    tries.push(key);
    throw error;
  };
  const queue = new WorkQueue({ concurrency: 8, reconcile, onError() {} });
  t.teardown(() => queue.cancelAll());
  return { queue, tries };
}

t.test('many pending writes make no storm on an API server in trouble', async (t) => {
  const { queue, tries } = failingQueue(t, new ApiError(429, 'too many requests'));
  for (let key = 0; key < 2000; key++) queue.request(key);
  await sleep(500);
  t.ok(tries.length >= 8 && tries.length < 40, `${tries.length} tries`);
});

t.test('a write that is refused holds up no other, and is tried again', async (t) => {
  const { queue, tries } = failingQueue(t, new ApiError(403, 'forbidden'));
  for (let key = 0; key < 200; key++) queue.request(key);
  t.ok(await until('a second round', () => tries.length >= 400, { timeout: 10_000, interval: 20 }));
});

t.test('a write that fails after its queue was stopped is not tried again', async (t) => {
  const { queue, tries } = failingQueue(t, new Error('connection refused'));
  queue.request('key');
  void queue.flush();
  queue.cancelAll();
  await sleep(600);
  t.equal(tries.length, 1);
});

t.test('a peer that stays connected but says nothing ends the request', async (t) => {
  const server = createServer((_request, response) => response.write('{'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  await t.rejects(callApi(`http://127.0.0.1:${server.address().port}`, {}, 200).then(readText));
});

/** The versions at which an informer lists, when its watches fail with these errors in turn. */
async function listsAfter(errors) {
  const lists = [];
  const informer = new Informer({ resource: 'jobs' }, { rewinds: true });
  const finished = Promise.withResolvers();
  const kube = {
    list: async (_selection, _onObject, at) => String(lists.push(at ?? 'now')),
    async watch() {
      if (errors.length > 0) throw errors.shift();
      informer.stop();
      finished.resolve();
    },
  };
  await informer.start(kube, { apiFailed() {} });
  await finished.promise;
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
