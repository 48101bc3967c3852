// The sidecar's one duty to its Job: stay until told to go, then go at once with exit code 0.
// An early exit counts toward the Job's backoffLimit, and a late one holds the pod.
import { isOurSidecar } from '../lib/kube/fields.ts';
import type { Pod } from '../lib/kube/objects.ts';
import { takeExporterVariables } from '../lib/otlp/connection.ts';
import { messageOf } from '../lib/text.ts';
import { identityIn } from './identity.ts';
import { followOwnPod } from './own-pod.ts';
import { Reporter } from './reporter.ts';

// The rest of the second is for getting the CPU, once for the signal and once for the exit.
const EXIT_DEADLINE_MS = 750;
const LAST_READ_MS = 20;
const STARTED_UP_MS = 5000;

let reporter: Reporter | undefined;

// `process.exit` waits for a DNS lookup in progress, which can take seconds. The init reports SIGTERM as exit code 0.
function exit(): void {
  process.removeAllListeners('SIGTERM');
  process.kill(process.pid, 'SIGTERM');
}

function stop(): void {
  // On a busy node the deadline can pass while we wait for the CPU, with the collector's answer there to be read.
  setTimeout(() => setTimeout(exit, LAST_READ_MS), EXIT_DEADLINE_MS);
  if (reporter) reporter.finish(exit);
  else exit();
}

/** Another webhook may have dropped `restartPolicy`. The workload then cannot start until this container ends. */
const blocksWorkload = (pod: Pod): boolean => pod.spec.initContainers?.find(isOurSidecar)?.restartPolicy !== 'Always';

process.on('SIGTERM', stop).on('SIGINT', stop);
process.on('uncaughtException', (error) => {
  console.error(`jobtracer: the service will send this pod's spans, since ${messageOf(error)}`);
});
setInterval(() => {}, 2 ** 31 - 1);
// Starting leaves 3 MiB of garbage, and a process that only waits never collects it.
setTimeout(() => globalThis.gc?.({ type: 'major', flavor: 'last-resort' }), STARTED_UP_MS);

takeExporterVariables(process.env);
const identity = identityIn(process.env);
reporter = new Reporter(identity);
void followOwnPod(identity, (pod) => (blocksWorkload(pod) ? exit() : reporter?.observe(pod)));
