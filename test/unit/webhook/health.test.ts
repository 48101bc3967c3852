import { once } from 'node:events';
import http from 'node:http';
import t from 'tap';
import { healthServer } from '../../../webhook/health.ts';
import { fetchOnce } from '../../support/fetch-once.ts';
import { until } from '../../support/until.ts';

async function serve(t, page?) {
  const app = healthServer(() => true, { serveMetrics() {} }, page && { page });
  t.teardown(() => app.close());
  return `${await app.listen({ host: '127.0.0.1', port: 0 })}/metrics/jobs`;
}

t.test('with job metrics off, the answer names the setting', async (t) => {
  const response = await fetchOnce(await serve(t));
  t.equal(response.status, 404);
  t.match(await response.text(), 'JOBTRACER_JOB_METRICS');
});

t.test("a standby's empty page is a good scrape", async (t) => {
  const response = await fetchOnce(await serve(t, async function* () {}));
  t.strictSame([response.status, await response.text()], [200, '']);
  t.match(response.headers.get('content-type'), 'version=0.0.4');
});

t.test('scrapes that are not read are bounded, and give way when they close', async (t) => {
  const url = await serve(t, async function* () {
    while (true) yield 'x'.repeat(65_536);
  });
  const begin = async () => (await once(http.get(url, { agent: false }), 'response'))[0].on('error', () => {});
  const stalled = await Promise.all(Array.from({ length: 16 }, begin));
  t.equal((await fetchOnce(url)).status, 503);
  for (const response of stalled) response.destroy();
  t.ok(await until('room', async () => (await begin()).destroy().statusCode === 200));
});
