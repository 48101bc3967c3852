// What a test cluster cannot be made to do: reboot, pull slowly, or forget a container's last state.
import t from 'tap';
import { observePod } from '../../../../lib/trace/history/pod-history.ts';
import { sidecarFor } from '../../../../webhook/admission/sidecar.ts';
import { sidecarTrouble } from '../../../../webhook/back-off/sidecar-trouble.ts';
import { plainPod, SETTINGS } from '../admission/fixtures.ts';

function troubleWith(status, { events = [], main } = {}) {
  const pod = plainPod();
  pod.spec.initContainers = [sidecarFor(pod, pod.spec.containers, 'a'.repeat(16), 'Auto', SETTINGS.sidecar)];
  pod.status = {
    phase: main ? 'Running' : 'Pending',
    initContainerStatuses: [{ name: 'jobtracer', restartCount: 0, ...status }],
    containerStatuses: main && [{ name: 'main', restartCount: 0, state: main }],
  };
  return sidecarTrouble({ ...observePod(pod), events });
}

const restarted = (exitCode, reason, restartCount = 1) =>
  troubleWith({ restartCount, state: { running: {} }, lastState: { terminated: { exitCode, reason } } });

t.test('a sidecar that its node stopped is left alone, and one that failed is not', async (t) => {
  t.notOk(restarted(255, 'Unknown'));
  t.notOk(restarted(0, 'Completed'));
  t.notOk(restarted(137, 'RestartingAllContainers'));
  t.has(restarted(0, 'Completed', 2), { needsSwap: true });
  t.has(restarted(137, 'OOMKilled'), { needsSwap: true });
  t.has(restarted(255, 'Error'), { needsSwap: true });
});

const startedAt = '2026-01-01T00:00:00Z';
const endedWhen = (main) => (exitCode, reason, fields) =>
  troubleWith({ state: { terminated: { exitCode, reason } }, ...fields }, { main });

t.test('beside a running workload, a crash is trouble at first sight', async (t) => {
  const ended = endedWhen({ running: { startedAt } });
  t.has(ended(9, 'Error'), { from: 0, needsSwap: true });
  t.has(ended(9, 'Error', { restartCount: 1 }), { needsSwap: true }, 'with its last state forgotten');
  t.has(ended(137, 'Error'), { needsSwap: true });
  t.has(ended(255, 'Error'), { needsSwap: true });
  t.has(ended(0, 'Completed', { restartCount: 2 }), { needsSwap: true });
  const rebooted = { restartCount: 1, lastState: { terminated: { exitCode: 255, reason: 'Unknown' } } };
  t.match(ended(9, 'Error', rebooted), { message: 'exited with code 9' }, 'an earlier reboot does not hide it');
  t.notOk(ended(0, 'Completed'));
  t.notOk(ended(255, 'Unknown'));
});

t.test('after the workload, a shutdown or a reboot is no trouble, and a crash still is', async (t) => {
  const ended = endedWhen({ terminated: { exitCode: 0, startedAt, finishedAt: startedAt } });
  t.notOk(ended(0, 'Completed', { restartCount: 2 }));
  t.notOk(ended(137, 'Error'), 'killed when the grace period ran out');
  t.notOk(ended(255, 'Error'), 'a reboot, outside containerd');
  t.has(ended(137, 'OOMKilled'), { needsSwap: true });
  t.has(ended(9, 'Error'), { needsSwap: true });
});

t.test("only the sidecar's own unfinished pull is trouble, after 25 s", async (t) => {
  const waiting = { state: { waiting: { reason: 'PodInitializing' } } };
  const pulling = { reason: 'Pulling', container: 'jobtracer', first: 1000 };
  t.has(troubleWith(waiting, { events: [pulling] }), { from: 26_000 });
  t.notOk(troubleWith(waiting, { events: [pulling, { ...pulling, reason: 'Pulled' }] }));
  t.notOk(troubleWith(waiting, { events: [{ ...pulling, container: 'main' }] }));
});
