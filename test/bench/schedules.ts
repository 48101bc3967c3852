// BENCH_SCALE=0.05 tries the section at a twentieth of its size.
import { setTimeout as sleep } from 'node:timers/promises';
import { cronJob, namespace, startReceiver, until } from '../support/index.ts';
import { atMost, MIB, report } from './figures.ts';
import { replicas } from './replicas.ts';
import { inParallel, numbers } from './synthetic.ts';

const SCALE = Number(process.env.BENCH_SCALE || 1);
const IDLE = Math.round(10_000 * SCALE);
const MISSING = Math.round(1000 * SCALE);
const NAMESPACES = 10;
const REPLICAS = 2;
const SETTLE_MS = 12_000;
const SAMPLE_MS = 18_000;

export async function schedules(t) {
  const service = await replicas();
  const receiver = await startReceiver(t);
  const namespaces = await Promise.all(numbers(NAMESPACES).map(() => namespace(t, { tracer: receiver.tracer })));
  const create = (count, make) =>
    inParallel(numbers(count), async (id) => void (await namespaces[id % NAMESPACES].create(make(id))));

  async function atRest() {
    await sleep(SETTLE_MS);
    const began = service.cpuMs();
    await sleep(SAMPLE_MS);
    const percent = (100 * (service.cpuMs() - began)) / SAMPLE_MS / REPLICAS;
    return { percent, mebibytes: service.mebibytes(), heap: (await service.heapBytes()) / MIB };
  }

  // The inspector that measures the heap takes memory too, so it is opened before the first sample.
  await service.heapBytes();
  const before = await atRest();
  const weekday = (new Date().getUTCDay() + 3) % 7;
  await create(IDLE, (id) =>
    cronJob(`idle-${id}`, `${id % 60} ${id % 23} * * ${weekday}`, { timeZone: 'Europe/Berlin' }),
  );
  const after = await atRest();
  report(`Memory added by ${IDLE} idle CronJobs`, after.mebibytes - before.mebibytes, 'MiB', atMost(20));
  report('Of that, heap in use', after.heap - before.heap, 'MiB');
  report('CPU added, for each replica', after.percent - before.percent, '% core', atMost(2));

  // With a deadline of 0 the controller starts nothing, and each run is lost at its due time.
  await create(MISSING, (id) => cronJob(`missing-${id}`, '* * * * *', { startingDeadlineSeconds: 0 }));
  const due = Math.ceil((Date.now() + 1000) / 60_000) * 60_000;
  const isOurs = ({ start }) => start === due;
  await until('the verdicts', () => new Set(receiver.spans.filter(isOurs).map(({ name }) => name)).size === MISSING);
  const last = receiver.requests.findLast(({ spans }) => spans.some(isOurs));
  report(`Until ${MISSING} that miss the same minute are all reported`, (last.time - due) / 1000, 's', atMost(15));
}
