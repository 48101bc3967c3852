import { spanSignal } from '../../../../../lib/otlp/spans.ts';
import { ExportQueues } from '../../../../../webhook/controller/export/export-queues.ts';
import { log } from '../../../../../webhook/log.ts';
import { fakeClock } from '../../../../support/fake-clock.ts';

log.level = 'silent';

export const ACCEPTED = { kind: 'accepted', rejected: 0 };
export const SHARED = { key: 'shared' };

/** Export queues over a source that keeps a list of spans for each key, as the service does for Jobs and pods. */
export function exporting(clock, connect) {
  const lists = new Map();
  const [delivered, dropped, displaced, outcomes] = [[], [], [], []];
  const source = {
    collect: (key) => ({ items: lists.get(key), ids: lists.get(key).map(({ spanId }) => spanId) }),
    settle(_destination, taken, outcome, isFinal) {
      outcomes.push(outcome);
      for (const { key, ids } of isFinal ? taken : []) {
        const settled = new Set(ids);
        lists.set(
          key,
          lists.get(key).filter(({ spanId }) => !settled.has(spanId)),
        );
        (outcome.kind === 'accepted' ? delivered : dropped).push(...ids);
      }
    },
    displaced: (key) => displaced.push(key),
  };
  const queues = new ExportQueues({ clock, settings: { collectorsPerNamespace: 2 } }, spanSignal, source, connect);
  function add(spans, { key = `key-${lists.size}`, namespace = 'team', destination = SHARED } = {}) {
    lists.set(key, [...(lists.get(key) ?? []), ...spans]);
    return queues.add(key, namespace, destination);
  }
  return { queues, source, add, delivered, dropped, displaced, outcomes };
}

/** The same with a fake clock and no sockets. `answer(spans, destination)` takes `latencyMs` to arrive. */
export function simulated(answer = () => ACCEPTED, latencyMs = 10) {
  const clock = fakeClock();
  const [requests, closed] = [[], []];
  const connect = (destination) => ({
    send(spans) {
      requests.push({ time: clock.now(), to: destination.key, spans });
      const outcome = answer(spans, destination);
      return new Promise((resolve) => clock.after(latencyMs, () => resolve(outcome)));
    },
    close: () => closed.push(destination.key),
  });
  return { ...exporting(clock, connect), clock, requests, closed };
}
