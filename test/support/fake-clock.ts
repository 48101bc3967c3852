import { setImmediate as nextTurn } from 'node:timers/promises';

/** A clock that moves only in `advance`, which runs each timer at its time and lets its promises settle. */
export function fakeClock(start = 0) {
  let now = start;
  const timers = new Set();
  const earliest = (until) => {
    let first: { at: number } | undefined;
    for (const timer of timers) if (timer.at <= until && !(first?.at <= timer.at)) first = timer;
    return first;
  };
  return {
    now: () => now,
    monotonic: () => now,
    after(delayMs, callback) {
      const timer = { at: now + Math.max(0, delayMs), callback };
      timers.add(timer);
      return { cancel: () => timers.delete(timer) };
    },
    async advance(ms = 0) {
      const until = now + ms;
      await nextTurn();
      for (let first = earliest(until); first; first = earliest(until)) {
        now = first.at;
        for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.callback();
        await nextTurn();
      }
      now = until;
    },
  };
}
