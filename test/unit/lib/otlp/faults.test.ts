// Whatever a wrong address or a bad network does, the spans are kept and the cause is named.
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import t from 'tap';
import { isForbiddenAddress } from '../../../../lib/otlp/guard.ts';
import { selfSigned } from '../../../support/certificate.ts';
import { fakeClock } from '../../../support/fake-clock.ts';
import { closedPort, cuttingProxy, listening, silentServer } from '../../../support/faulty-servers.ts';
import { startReceiver } from '../../../support/receiver.ts';
import { connect, PROTOCOLS, span, spanOfBytes } from './spans.ts';

t.jobs = 8;
const PAGE = '<!doctype html><title>s3cret</title>';
const kept = (detail) => ({ kind: 'retry', detail });
const withScheme = (scheme, { endpoint, ca }) => ({ endpoint: endpoint.replace(/^\w+/, scheme), ca });
const byName = ({ endpoint, ca }) => ({ endpoint: endpoint.replace('127.0.0.1', 'localhost'), ca });
const webServer = (status) => (request, response) =>
  request.resume().on('end', () => response.writeHead(status, { 'content-type': 'text/html' }).end(PAGE));

for (const protocol of PROTOCOLS) {
  const send = (t, server, ...rest) => connect(t, protocol, server, ...rest).send([span()]);

  t.test(`${protocol}: a collector that is down is reached as soon as it is back`, async (t) => {
    const down = await closedPort(t);
    const connection = connect(t, protocol, down);
    for (let i = 0; i < 3; i++) t.match(await connection.send([span()]), kept('the connection was refused'));
    t.match(await send(t, withScheme('https', down)), kept('the connection was refused'));
    await startReceiver(t, { protocol, port: down.port });
    t.equal((await connection.send([span()])).kind, 'accepted');
  });

  t.test(`${protocol}: silence ends at the timeout`, async (t) => {
    const slow = await startReceiver(t, { protocol, answer: () => ({ delay: 60_000 }) });
    for (const server of [await silentServer(t), slow])
      t.match(await send(t, server, { timeoutMs: 300 }), kept('no answer in 0.3 s'));
  });

  t.test(`${protocol}: a collector that never speaks is left no open socket`, async (t) => {
    for (const scheme of ['http', 'https']) {
      const server = await silentServer(t);
      const connection = connect(t, protocol, withScheme(scheme, server), { timeoutMs: 100 });
      while (server.sockets.size < 3) await connection.send([span()]);
      await t.resolves(server.untilAllClosed(), scheme);
    }
  });

  t.test(`${protocol}: a timeout of 0 is no limit`, async (t) => {
    const clock = fakeClock();
    const answer = () => clock.advance(86_400_000).then(() => ({ delay: 300 }));
    const receiver = await startReceiver(t, { protocol, answer });
    const sendWithin = (timeoutMs) => connect(t, protocol, receiver, { timeoutMs }, {}, clock).send([span()]);
    t.equal((await sendWithin(0)).kind, 'accepted');
    t.match(await sendWithin(undefined), kept('no answer in 10 s'));
  });

  t.test(`${protocol}: a connection that is cut, at any point`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    for (const bytes of [0, 100, 100_000]) {
      const connection = connect(t, protocol, await cuttingProxy(t, receiver, bytes));
      t.match(await connection.send([spanOfBytes(300_000)]), { kind: 'retry', cause: 'unreachable' }, `${bytes} bytes`);
    }
    t.strictSame(receiver.spans, []);
    receiver.answer = () => {
      receiver.close();
      return { delay: 60_000 };
    };
    t.match(await send(t, receiver), { kind: 'retry' }, 'while the answer is awaited');
  });

  t.test(`${protocol}: gzip shrinks what is sent`, async (t) => {
    const proxy = await cuttingProxy(t, await startReceiver(t, { protocol }), 10_000);
    t.equal((await connect(t, protocol, proxy, { gzip: true }).send([spanOfBytes(300_000)])).kind, 'accepted');
  });

  t.test(`${protocol}: TLS`, async (t) => {
    const [client, other] = await Promise.all([selfSigned(['client']), selfSigned(['127.0.0.1'])]);
    const secure = await startReceiver(t, { protocol, tls: true });
    const plain = await startReceiver(t, { protocol });
    t.match(await send(t, secure, { ca: undefined }), kept(/not trusted/));
    t.match(await send(t, secure, { ca: other.cert }), kept(/not trusted/));
    t.match(await send(t, byName(secure)), kept(/for another name/));
    t.match(await send(t, withScheme('http', secure)), { kind: 'retry' }, 'plain text to a TLS port');
    t.match(await send(t, withScheme('https', plain)), kept(/plain-text port/));
    t.strictSame([...secure.requests, ...plain.requests], []);
    t.equal((await send(t, secure, { ca: other.cert + secure.ca })).kind, 'accepted', 'any CA of a bundle will do');

    const mutual = await startReceiver(t, { protocol, tls: true, clientCa: client.cert });
    t.match(await send(t, mutual), { kind: 'retry' }, 'no client certificate');
    t.equal((await send(t, mutual, {}, client)).kind, 'accepted');
    t.match(
      await send(t, mutual, {}, { cert: client.cert, key: 's3cret' }),
      kept(/^a header or certificate is not valid$/),
    );
  });

  t.test(`${protocol}: the other protocol's port`, async (t) => {
    for (const tls of [false, true]) {
      const receiver = await startReceiver(t, { protocol: PROTOCOLS.find((each) => each !== protocol), tls });
      const outcome = await send(t, receiver);
      t.match(outcome, { kind: 'retry' }, outcome.detail);
    }
  });

  t.test(`${protocol}: a web server's page is no receipt`, async (t) => {
    const { createServer } = protocol === 'grpc' ? http2 : http;
    for (const status of [200, 400, 404, 503]) {
      const outcome = await send(t, await listening(t, createServer(webServer(status))));
      t.match(outcome, { kind: 'retry' }, `${status}: ${outcome.detail}`);
      t.notMatch(outcome.detail, /s3cret/);
    }
  });

  t.test(`${protocol}: a tenant's address does not lead to loopback, by name or by number`, async (t) => {
    const server = await silentServer(t);
    for (const address of [server, byName(server), withScheme('https', byName(server))])
      t.match(await send(t, address, { guarded: true }), { cause: 'misconfigured', detail: /loopback/ });
    t.equal(server.sockets.size, 0, 'no connection was made');
  });
}

t.test('plain HTTP to a TLS port, as a Go server answers it', async (t) => {
  const refuse = (socket) => socket.resume().end('HTTP/1.0 400 Bad Request\r\n\r\nThis port wants TLS.\n');
  const connection = connect(t, 'http/protobuf', await listening(t, net.createServer(refuse)));
  t.match(await connection.send([span()]), kept(/TLS port/));
});

t.test('an HTTP status stands, whatever becomes of the body', async (t) => {
  const endings = [(reply) => reply.write('x', () => reply.destroy()), (reply) => reply.write(Buffer.alloc(2 ** 21))];
  for (const end of [...endings, (reply) => reply.end('OK')]) {
    const server = http.createServer((request, reply) => request.resume().on('end', () => end(reply)));
    const outcome = await connect(t, 'http/protobuf', await listening(t, server)).send([span()]);
    t.strictSame(outcome, { kind: 'accepted', rejected: 0 });
  }
});

t.test('the ranges that the guard refuses, with no connection', async (t) => {
  const refused = `127.0.0.1 127.255.0.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 ::ffff:7f00:1 169.254.0.1 169.254.169.254
    ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 fe80::1%eth0 febf::1 fd00:ec2::254 fd20:ce::254
    100.100.100.200 168.63.129.16`;
  const allowed = '10.0.0.1 192.168.1.1 100.64.0.1 169.255.0.1 128.0.0.1 ::2 fd00::1 ::ffff:10.0.0.1 collector';
  t.strictSame(
    refused.split(/\s+/).filter((address) => !isForbiddenAddress(address)),
    [],
  );
  t.strictSame(allowed.split(' ').filter(isForbiddenAddress), []);
});
