// Each fault strikes, lasts about `ms` if it lasts at all, and resolves once it is over.
import { setTimeout as sleep } from 'node:timers/promises';
import { API_PORT, cutOff, holder, killReplica, replicas } from '../support/faults.ts';
import { api, askReplica, killApiServer, servicePods, startApiServer, startReceiver, until } from '../support/index.ts';
import { CRON_PREFIX } from './cron-jobs.ts';

async function cutFor(t, ms, port, pods?) {
  const mend = await cutOff(t, port, pods);
  await sleep(ms);
  await mend();
}

/** A collector that keeps its address and its spans through its faults. */
export async function fragileCollector(t, protocol) {
  const spans = [];
  const cronSpans = [];
  let isRefusing = false;
  const answer = (request) => {
    if (isRefusing) return { status: protocol === 'grpc' ? 14 : 503 };
    for (const span of request.spans)
      (span.attributes.namespace.startsWith(CRON_PREFIX) ? cronSpans : spans).push(span);
  };
  let receiver = await startReceiver(t, { protocol, answer });
  const { port, tracer } = receiver;
  const faults = {
    async 'collector killed'(ms) {
      await receiver.close();
      await sleep(ms);
      receiver = await startReceiver(t, { protocol, answer, port });
    },
    'collector cut off': (ms) => cutFor(t, ms, port),
    async 'collector refusing'(ms) {
      isRefusing = true;
      await sleep(ms);
      isRefusing = false;
    },
  };
  return { tracer, spans, cronSpans, faults };
}

/** Asks the replicas themselves, as the kubelet can take half a minute to report again after the API server is back. */
async function areBothReady() {
  const staying = (await servicePods()).filter(({ metadata }) => !metadata.deletionTimestamp);
  const answers = await Promise.all(staying.map((pod) => askReplica(pod, '/readyz')));
  return answers.filter(({ ok }) => ok).length === 2;
}

/** Each of these faults ends when both replicas are back, and one leads. */
export function clusterFaults(t) {
  const strikes = {
    async 'leader killed'() {
      const { leader } = await replicas();
      const before = await holder();
      killReplica(leader);
      // A new pod, as the kubelet would wait longer and longer to restart this one.
      if (leader.status.containerStatuses[0].restartCount > 0) await api.delete(leader);
      await until('another leader', async () => (await holder()) !== before);
    },
    'leader cut off': async (ms) => cutFor(t, ms, API_PORT, [(await replicas()).leader]),
    async 'API server killed'(ms) {
      await killApiServer();
      await sleep(ms);
      await startApiServer();
    },
    'API server cut off': async (ms) => cutFor(t, ms, API_PORT, (await replicas()).all),
  };
  const withRecovery = (strike) => async (ms) => {
    await strike(ms);
    await until('both replicas', areBothReady, { timeout: 180_000 });
    await replicas();
  };
  t.teardown(startApiServer);
  return Object.fromEntries(Object.entries(strikes).map(([name, strike]) => [name, withRecovery(strike)]));
}
