// What a real API server cannot be made to do on demand: ask for a pause, trickle, or cut an event in two.
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import t from 'tap';
import { Kube } from '../../../../lib/kube/client.ts';
import { Throttle } from '../../../../lib/throttle.ts';
import { selfSigned } from '../../../support/certificate.ts';
import { fakeClock } from '../../../support/fake-clock.ts';
import { listening } from '../../../support/faulty-servers.ts';

t.jobs = 8;
const JSON_TYPE = { 'content-type': 'application/json' };
const PODS = { resource: 'pods' };

function kubeAt(cluster, user, clock) {
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name: 'here', ...cluster }, { name: 'me', ...user });
  return new Kube(config, clock);
}

/** A client whose pauses take no time, and the time at which each of its requests came. */
async function served(t, answer) {
  const times = [];
  let now = 0;
  const clock = {
    monotonic: () => now,
    after(ms, callback) {
      now += ms;
      callback();
    },
  };
  const server = http.createServer((request, response) => answer(response, times.push(now), request));
  return { kube: kubeAt({ server: (await listening(t, server)).endpoint }, {}, clock), times };
}

const refuse = (response, status, seconds) =>
  response.writeHead(status, { 'content-type': 'text/plain', 'retry-after': seconds }).end('Too many requests');

t.test('a request is repeated after the pause that the server asks for', async (t) => {
  const { kube, times } = await served(t, (reply, count) => (count < 3 ? refuse(reply, 429, 2) : reply.end('{"a":1}')));
  t.strictSame([await kube.write('POST', '/', {}), times], [{ a: 1 }, [0, 2000, 4000]]);
});

t.test('a pause that passes the deadline goes to the caller', async (t) => {
  const { kube, times } = await served(t, (reply) => refuse(reply, 429, 4));
  await t.rejects(kube.get('/'), { status: 429, retryAfterMs: 4000 });
  await t.rejects(kube.get('/', 700), { status: 429, retryAfterMs: 4000 });
  t.strictSame(times, [0, 4000, 8000, 8000]);
});

t.test('a write that may have happened is not repeated, and no pause is endless or nil', async (t) => {
  const cases = [
    [504, 1, 1000],
    [429, 86_400, 60_000],
    [429, 0, undefined],
    [429, 'soon', undefined],
  ];
  for (const [status, header, retryAfterMs] of cases) {
    const { kube, times } = await served(t, (reply) => refuse(reply, status, header));
    const error = await kube.write('POST', '/', {}).catch((error) => error);
    t.strictSame([error.status, error.retryAfterMs, times.length], [status, retryAfterMs, 1]);
  }
});

t.test("a watch's error carries the pause, from its header or its event", async (t) => {
  const object = { code: 429, message: 'later', details: { retryAfterSeconds: 3 } };
  const event = `${JSON.stringify({ type: 'ERROR', object })}\n`;
  const { kube } = await served(t, (reply, count) => (count === 1 ? refuse(reply, 429, 3) : reply.write(event)));
  for (const _ of 'ab') await t.rejects(kube.watch(PODS, '1', undefined, t.fail), { status: 429, retryAfterMs: 3000 });
});

function trickle(reply, status = 200) {
  const dripping = setInterval(() => reply.write(' '), 20);
  reply.on('close', () => clearInterval(dripping)).writeHead(status, JSON_TYPE);
}

t.test('an answer that trickles ends at the deadline, whatever its status', async (t) => {
  for (const status of [200, 500]) {
    const { kube } = await served(t, (reply) => trickle(reply, status));
    await t.rejects(kube.get('/', 300), /did not (finish its )?answer in 0.3 s/);
  }
});

t.test('a watch that trickles ends, and a page that does is asked for again in a smaller size', async (t) => {
  const { setTimeout: real } = globalThis;
  const isLongDeadline = (ms) => ms === 35_000 || ms === 60_000;
  t.intercept(globalThis, 'setTimeout', {
    value: (run, ms, ...rest) => real(run, isLongDeadline(ms) ? 1000 : ms, ...rest),
  });
  const page = '{"items":[1],"metadata":{"resourceVersion":"7"}}';
  const { kube } = await served(t, (reply, _, { url }) =>
    url.includes('limit=16') ? reply.end(page) : trickle(reply),
  );
  const watching = t.rejects(kube.watch(PODS, '1', undefined, t.fail), /answer in 35 s/);
  t.equal(await kube.list(PODS, () => {}), '7');
  await watching;
});

t.test('an answer that is cut off fails', async (t) => {
  const { kube } = await served(t, (reply) => reply.write('{"type":"ADDED"', () => reply.destroy()));
  await t.rejects(kube.get('/'), { code: 'ECONNRESET' });
  await t.rejects(kube.watch(PODS, '1', undefined, t.fail), { code: 'ECONNRESET' });
});

t.test('events arrive whole however the stream is cut, and none after the handler throws', async (t) => {
  const events = ['é😀', 'b\n', 'c'].map((name) => ({ type: 'ADDED', object: { name } }));
  const bytes = Buffer.from(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  for (const size of [1, 7, 60, 1000]) {
    const { kube } = await served(t, (reply) => {
      for (let at = 0; at < bytes.length; at += size) reply.write(bytes.subarray(at, at + size));
      reply.end();
    });
    const seen = [];
    await kube.watch(PODS, '1', undefined, (event) => seen.push(event));
    const throwing = (event) => seen.push(event) && JSON.parse('');
    await t.rejects(kube.watch(PODS, '1', undefined, throwing), SyntaxError);
    await sleep(10);
    t.strictSame(seen, [...events, events[0]]);
  }
});

t.test('events that a throttle holds back are handed over even if the connection breaks', async (t) => {
  const line = (name) => `${JSON.stringify({ type: 'DELETED', object: name })}\n`;
  const { kube } = await served(t, (reply) =>
    reply.write(line('a'), () => reply.write(line('b'), () => reply.destroy())),
  );
  const throttle = new Throttle(fakeClock(), 1000);
  throttle.request(() => {});
  const seen = [];
  await t.rejects(
    kube.watch(PODS, '1', undefined, ({ object }) => seen.push(object), { throttle }),
    { code: 'ECONNRESET' },
  );
  t.strictSame(seen, ['a', 'b']);
});

t.test('a watch ends when its signal is aborted', async (t) => {
  const { kube } = await served(t, (reply) => reply.write('{"type":"BOOKMARK"}\n'));
  const stopping = new AbortController();
  await t.rejects(kube.watch(PODS, '1', stopping.signal, () => stopping.abort()));
});

t.test('requests share a connection until the client certificate is renewed, and the CA is checked', async (t) => {
  const [own, first, second] = await Promise.all([['127.0.0.1'], ['first'], ['second']].map(selfSigned));
  const whoAmI = ({ socket }, reply) => reply.end(JSON.stringify(socket.getPeerCertificate().subjectaltname));
  const server = https.createServer({ ...own, requestCert: true, ca: [first.cert, second.cert] }, whoAmI);
  const { endpoint, sockets } = await listening(t, server);
  const file = (name) => join(t.testdirName, name);
  t.testdir({ ca: own.cert, ...first });
  const clock = fakeClock();
  const trusting = (ca) =>
    kubeAt(
      { server: endpoint.replace('http', 'https'), caFile: file(ca) },
      { certFile: file('cert'), keyFile: file('key') },
      clock,
    );
  const kube = trusting('ca');
  const later = () => clock.advance(11_000).then(() => kube.get('/'));
  t.strictSame([await later(), await later(), sockets.size], ['DNS:first', 'DNS:first', 1]);
  for (const name of ['cert', 'key']) writeFileSync(file(name), second[name]);
  t.equal(await later(), 'DNS:second');
  await t.rejects(trusting('cert').get('/'), { code: /SELF_SIGNED/ });
});
