import { createServer } from 'node:http';
import { listening } from '../support/faulty-servers.ts';
import { api, isRunning, podOf, ROOT, readProjectFile, run, sectionUnder, until } from '../support/index.ts';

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
