import t from 'tap';
import { Throttle } from '../../../lib/throttle.ts';
import { fakeClock } from '../../support/fake-clock.ts';

t.test('work runs at once after a quiet spell, and otherwise once in each interval', async (t) => {
  const clock = fakeClock();
  const throttle = new Throttle(clock, 100);
  const runs = [];
  for (const pauseMs of [0, 10, 10, 100, 300, 10]) {
    await clock.advance(pauseMs);
    throttle.request(() => runs.push(clock.now()));
  }
  throttle.flush();
  await clock.advance(1000);
  t.strictSame(runs, [0, 100, 200, 420, 430]);
});
