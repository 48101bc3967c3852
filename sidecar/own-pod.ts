import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../lib/backoff.ts';
import { SERVICE_ACCOUNT_DIR } from '../lib/kube/names.ts';
import type { Pod } from '../lib/kube/objects.ts';
import { retryAfterMsOf } from '../lib/kube/request.ts';
import { watch } from '../lib/kube/watch.ts';
import type { Identity } from './identity.ts';

const WATCH_SECONDS = 600;
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 30_000;
const HEALTHY_WATCH_MS = 10_000;

/** Reports every state of this pod, for ever. A refusal is ordinary at first, as the grant follows the pod. */
export async function followOwnPod(identity: Identity, onPod: (pod: Pod) => void): Promise<never> {
  const { apiServer, context, podName, podUid } = identity;
  // Version 0 begins with the pod's present state, from the API server's cache, so no watch can expire.
  const url = `${apiServer}/api/v1/namespaces/${context.namespace}/pods?fieldSelector=metadata.name%3D${podName}&resourceVersion=0`;
  for (let failures = 1; ; failures++) {
    const began = Date.now();
    let askedMs = 0;
    try {
      // Read each time, as the kubelet rotates the token.
      const read = (file: string) => readFileSync(`${SERVICE_ACCOUNT_DIR}/${file}`, 'utf8');
      const options = { agent: false, ca: read('ca.crt'), headers: { authorization: `Bearer ${read('token')}` } };
      await watch<Pod>(url, options, WATCH_SECONDS, ({ object }) => {
        if (object.metadata.uid === podUid) onPod(object);
      });
    } catch (error) {
      // Whatever the sidecar misses, the service sends.
      askedMs = retryAfterMsOf(error);
    }
    if (Date.now() - began > HEALTHY_WATCH_MS) failures = 1;
    await sleep(Math.max(askedMs, backoffMs(failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS)));
  }
}
