// Things on the node that only the test that made them will notice.
import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { api, container, IMAGES, NODE_NAME, ref, run, until } from '../../support/index.ts';

export const NODE = ref('v1', 'Node', NODE_NAME);

/** A folder that the test shares with its pods, as /shared. */
export function sharedFolder(t) {
  const path = mkdtempSync(join(tmpdir(), 'jobtracer-story-'));
  chmodSync(path, 0o777);
  t.teardown(() => rmSync(path, { recursive: true }));
  const mount = { volumeMounts: [{ name: 'shared', mountPath: '/shared' }] };
  return {
    path,
    touch: (name) => writeFileSync(join(path, name), ''),
    pod: { volumes: [{ name: 'shared', hostPath: { path } }] },
    container: mount,
    /** A container that runs until the test touches `go`. */
    waiter: (name) => container(name, 'until [ -e /shared/go ]; do sleep 0.2; done', mount),
  };
}

/** Gives the node one unit of a new resource, and returns the container fields that take it. */
export async function addResource(t, name) {
  const set = (amount) =>
    api.patch(NODE, { status: { capacity: { [name]: amount }, allocatable: { [name]: amount } } }, 'status');
  await set('1');
  t.teardown(() => set(null));
  return { resources: { limits: { [name]: '1' } } };
}

/** A real registry on loopback, which containerd reaches without TLS. */
export async function startRegistry(t, port) {
  const { path } = sharedFolder(t);
  const host = `127.0.0.1:${port}`;
  const config = { version: '0.1', storage: { filesystem: { rootdirectory: path } }, http: { addr: host } };
  writeFileSync(join(path, 'config.yml'), JSON.stringify(config));
  const registry = spawn('docker-registry', ['serve', join(path, 'config.yml')], { stdio: 'ignore' });
  t.teardown(() => registry.kill());
  await until('the registry', async () => (await fetch(`http://${host}/v2/`)).ok);
  const push = (name) =>
    run('ctr', ['--namespace=k8s.io', 'images', 'push', '--plain-http', `${host}/${name}`, IMAGES.busybox]);
  return { host, push };
}
