import * as fc from 'fast-check';
import t from 'tap';
import { parseAddress } from '../../../../webhook/policy/address.ts';
import { isAllowed } from '../../../../webhook/policy/allowlist.ts';
import { isAddressOf, tenantDestination } from '../../../../webhook/policy/destination.ts';
import { BAD_ADDRESSES, GOOD_ADDRESSES } from '../../../support/addresses.ts';

const namespace = 'team';
const tenants = (address, fields = {}, allowlist = []) =>
  tenantDestination({ namespace, address, ...fields }, allowlist);

t.test('an address is read as it was meant', async (t) => {
  for (const [typed, read] of Object.entries(GOOD_ADDRESSES))
    t.same(parseAddress(typed, { namespace }), read, typed.trim());
});

t.test('a bad address gets its cause, and is not quoted', async (t) => {
  for (const [cause, addresses] of Object.entries(BAD_ADDRESSES)) {
    for (const typed of addresses) {
      const { problem = '' } = parseAddress(typed, { namespace });
      t.ok(problem.includes(cause) && !problem.includes('s3cret'), `${typed.slice(0, 40)} ${problem}`);
    }
  }
});

t.test('other settings complete an address', async (t) => {
  t.match(tenants('otel.obs', { protocol: 'grpc' }).collector, { protocol: 'grpc', url: /^http:\/\/otel.obs:4317$/ });
  t.equal(tenants('otel.obs:4317', { protocol: 'http/protobuf' }).collector.url, 'http://otel.obs:4317/v1/traces');
  t.equal(tenants('otel.obs:4317', { ca: 'pem' }).collector.url, 'https://otel.obs:4317');
  t.match(
    tenants('otel.obs:4317', { secret: 'key' }).problem,
    /needs http:\/\/ or https:\/\//,
    'no key in the clear by a guess',
  );
  t.match(tenants('grpc://otel.obs', { protocol: 'http/protobuf' }).problem, /gRPC scheme/);
});

t.test('any text gives a problem, or an address that reads the same again', async (t) => {
  const pieces = 'http https grpc :// : / . [ ] :: otel 0 1 10 4317 443 %2e % é 。 ß - _ /v1/traces xn-- 0x'.split(' ');
  const typed = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(''));
  const read = (await fc.sample(typed, { seed: 5, numRuns: 20_000 })).map((text) => [
    text,
    parseAddress(text, { namespace }),
  ]);
  const good = read.filter(([, { url }]) => url);
  t.ok(good.length > 1000);
  t.strictSame(
    good.filter(([, { url, protocol }]) => parseAddress(url, { namespace, protocol }).url !== url),
    [],
  );
});

t.test('a tenant cannot write a local address, in any spelling', async (t) => {
  const local = `localhost LOCALHOST.:4317 app.localhost 127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0.0.0.0 [::1] [::]
    [::ffff:127.0.0.1] 169.254.169.254 http://169.254.169.254. [fe80::1] ①②⑦.0.0.1 %31%32%37.0.0.1`;
  t.strictSame(
    local.split(/\s+/).filter((address) => !tenants(address).problem),
    [],
  );
});

t.test('the allowlist', async (t) => {
  const list = ['Otlp.Example.', '*.obs.svc.cluster.local:4317', 'secure.example:443', '[FD00:0::7]', '10.0.0.7:4318'];
  const allowed = `otlp.example https://otlp.example.:9/x a.obs.svc:4317 a.b.obs.svc.cluster.local:4317
    https://secure.example [fd00::7] 10.0.0.7`;
  const refused = `xotlp.example otlp.example.evil a.otlp.example evil/otlp.example obs.svc:4317 a.xobs.svc:4317
    a.obs.svc:4318 http://secure.example 10.0.0.70 10.0.0.7:4317`;
  for (const address of allowed.split(/\s+/)) t.ok(tenants(address, {}, list).collector, address);
  for (const address of refused.split(/\s+/))
    t.match(tenants(address, {}, list).problem, /ALLOWED_COLLECTORS/, address);
  t.ok(isAllowed('http://a.b.svc.cluster.local', ['*.cluster.local']));
});

t.test("only the same collector counts as the namespace's own", async (t) => {
  const own = tenants('https://otlp.example:8443', { protocol: 'grpc', secret: 'key' });
  for (const address of ['https://otlp.example:8443/', 'OTLP.example:8443']) t.ok(isAddressOf(own, address, namespace));
  for (const address of ['http://otlp.example:8443', 'https://otlp.example', 'https://otlp.example.evil:8443', '?'])
    t.notOk(isAddressOf(own, address, namespace), address);
  t.notOk(isAddressOf(tenants('https://otlp.example/a', { secret: 'key' }), 'https://otlp.example/b', namespace));
});
