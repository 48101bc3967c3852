// These tests change the environment and the resolver, so they run one at a time. Every connection is to loopback.
import t from 'tap';
import { proxyFor } from '../../../../lib/otlp/proxy.ts';
import { closedPort, connectProxy, silentServer } from '../../../support/faulty-servers.ts';
import { startReceiver } from '../../../support/receiver.ts';
import { connect, PROTOCOLS, resolving, span } from './spans.ts';

const NAME = 'collector.test';
const byName = ({ endpoint, ca }) => ({ endpoint: endpoint.replace('127.0.0.1', NAME), ca });

function setVariables(t, variables) {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
  Object.assign(process.env, variables);
  t.teardown(() => setVariables({ teardown() {} }, {}));
}

t.test('which variable applies, and what no_proxy leaves out', async (t) => {
  const hop = (url, env) => proxyFor(url, env)?.host;
  const both = { https_proxy: 'http://secure:1', HTTPS_PROXY: 'upper', HTTP_PROXY: 'plain:3128' };
  t.strictSame([hop('https://a.test', both), hop('http://a.test', both)], ['secure', 'plain']);
  t.equal(hop('http://a.test', { https_proxy: 'secure' }), undefined);
  const NO_PROXY =
    'One.test, .two.test *.three.test,four.test:4317,10.0.0.0/8,fd00::/8,[2001:db8::1]:443,,1.1/x,::/999';
  const isDirect = (host) => !hop(`https://${host}`, { ...both, NO_PROXY });
  const direct = `one.test a.one.test one.test. two.test a.three.test four.test:4317 10.2.3.4 [fd00::5] [2001:db8::1]
    localhost 127.0.0.2 [::1] otel.obs.svc otel.obs.svc.cluster.local`.split(/\s+/);
  const proxied = 'gone.test one.test.example four.test 192.0.2.1 [2001:db8::1]:4317 [2001:db8::2] a.mysvc'.split(' ');
  t.strictSame([...direct, ...proxied].filter(isDirect), direct);
  t.equal(hop('https://a.test', { ...both, no_proxy: '*' }), undefined);
});

for (const protocol of PROTOCOLS) {
  const send = (t, server, fields?) => connect(t, protocol, byName(server), fields).send([span()]);

  for (const tls of [false, true]) {
    const variable = tls ? 'https_proxy' : 'http_proxy';

    t.test(`${protocol}: ${variable} gives one tunnel, and no_proxy none`, async (t) => {
      resolving(t, NAME, '127.0.0.1');
      const receiver = await startReceiver(t, { protocol, tls, names: [NAME] });
      const proxy = await connectProxy(t, receiver);
      setVariables(t, { [variable]: proxy.endpoint.replace('//', '//me:p%40ss@') });
      const connection = connect(t, protocol, byName(receiver));
      for (const _ of 'ab') t.equal((await connection.send([span()])).kind, 'accepted');
      const tunnel = { target: `${NAME}:${receiver.port}`, authorization: `Basic ${btoa('me:p@ss')}` };
      t.strictSame(proxy.tunnels, [tunnel]);
      t.notMatch(JSON.stringify(receiver.requests[0].headers), /Basic/, "the proxy's password stays with the proxy");
      process.env.no_proxy = '.test';
      t.strictSame([(await send(t, receiver)).kind, proxy.tunnels.length], ['accepted', 1]);
    });
  }

  t.test(`${protocol}: through a proxy, the certificate must be the collector's`, async (t) => {
    resolving(t, NAME, '127.0.0.1');
    const receiver = await startReceiver(t, { protocol, tls: true });
    setVariables(t, { https_proxy: (await connectProxy(t, receiver)).endpoint });
    t.match(await send(t, receiver), { cause: 'misconfigured', detail: /for another name/ });
  });

  t.test(`${protocol}: a tenant's name is checked here, and the proxy gets the address that was checked`, async (t) => {
    const receiver = await startReceiver(t, { protocol, tls: true, names: [NAME] });
    const proxy = await connectProxy(t, receiver);
    setVariables(t, { https_proxy: proxy.endpoint });
    // An address that is reserved for documentation. It is only ever text in the CONNECT line.
    const answers = resolving(t, NAME, '192.0.2.7');
    t.equal((await send(t, receiver, { guarded: true })).kind, 'accepted');
    answers[0] = '127.0.0.1';
    t.match(await send(t, receiver, { guarded: true }), { cause: 'misconfigured', detail: /loopback/ });
    t.strictSame(proxy.tunnels, [{ target: `192.0.2.7:${receiver.port}`, authorization: undefined }]);
  });

  t.test(`${protocol}: a proxy that fails is named, and the spans wait`, async (t) => {
    resolving(t, NAME, '127.0.0.1');
    const receiver = await startReceiver(t, { protocol });
    const silent = await silentServer(t);
    const cases = [
      [(await connectProxy(t, receiver, 407)).endpoint, /^the proxy allows no tunnel/],
      [(await connectProxy(t, receiver, 502)).endpoint, /^through the proxy, the collector cannot be reached/],
      [(await closedPort(t)).endpoint, /^through the proxy, the connection was refused/],
      ['socks5://me:s3cret@127.0.0.1', /^https_proxy or http_proxy is not an http:\/\/ address$/],
      [silent.endpoint, /no answer/, { timeoutMs: 300 }],
    ];
    for (const [address, detail, fields] of cases) {
      setVariables(t, { http_proxy: address });
      t.match(await send(t, receiver, fields), { kind: 'retry', detail });
    }
    await silent.untilAllClosed();
    t.strictSame(receiver.requests, []);
  });
}
