import { createServer } from 'node:http';
import { nodeImage } from '../cluster/base-images.ts';
import { importImage } from '../cluster/import-image.ts';
import { install } from '../cluster/install.ts';
import { productImages } from '../cluster/product-images.ts';
import { listening } from '../support/faulty-servers.ts';
import {
  api,
  DEPLOYMENT,
  isRunning,
  podOf,
  ROOT,
  readProjectFile,
  run,
  sectionUnder,
  until,
} from '../support/index.ts';
import { deleteDefinition } from './operator.ts';

/** Runs the first block of shell under a heading of the manual, so that the steps tested are the steps written. */
export function followManual(page, heading, edit = (script) => script) {
  const section = sectionUnder(readProjectFile(`docs/${page}`), heading);
  return run('sh', ['-ec', edit(/```sh\n(.*?)```/s.exec(section)[1])], { cwd: ROOT });
}

export async function grantsIn(namespace?) {
  const selector = { labelSelector: 'app.kubernetes.io/managed-by=jobtracer' };
  const list = (kind) => api.list('rbac.authorization.k8s.io/v1', kind, namespace, selector);
  return [...(await list('Role')), ...(await list('RoleBinding'))];
}

/** A Role that names no pod grants nothing, and is kept for the next Job. */
export const podsGrantedIn = async (namespace) =>
  (await grantsIn(namespace)).flatMap(({ rules }) => rules?.[0]?.resourceNames ?? []);

/** A Job whose sidecar has its grant, and which runs until it is released. */
export async function runningJob(t, ns, name) {
  let status = 503;
  const gate = await listening(
    t,
    createServer((_, response) => response.writeHead(status).end()),
  );
  const script = `until wget -qO- ${gate.endpoint}; do sleep 0.5; done`;
  const job = await ns.run(name, { script, pod: { terminationGracePeriodSeconds: 5 } });
  const pod = await podOf(job, isRunning);
  await until('its grant', async () => (await podsGrantedIn(ns.name)).includes(pod.metadata.name));
  const release = () => {
    status = 200;
  };
  return { job, release };
}

export const helmIn = (namespace) => (args, options?) =>
  run('helm', [...args, `--namespace=${namespace}`], { cwd: ROOT, ...options });

/** Removes the shared install, if there is one, until the test `t` ends. Gives this checkout's images. */
export async function startWithNoInstall(t) {
  const images = await productImages(await nodeImage());
  await Promise.all(Object.values(images).map(importImage));
  if (await api.read(DEPLOYMENT)) {
    await followManual('install.md', 'Uninstall with kustomize');
    t.teardown(() => install(images));
  }
  await deleteDefinition();
  return images;
}
