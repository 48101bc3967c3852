// Faults for disruptive tests. They reach only the test cluster's own processes and network.
import { readFileSync } from 'node:fs';
import { API_SERVER, STATE } from '../cluster/layout.ts';
import { api } from './api.ts';
import { containerIdOf } from './jobs.ts';
import { leaseIn, metricsOf, servicePods, valuesIn } from './jobtracer.ts';
import { run } from './run.ts';
import { until } from './until.ts';

if (process.env.INSIDE_CLUSTER !== STATE) throw new Error('faults may be injected only inside the test cluster');

export const API_PORT = new URL(API_SERVER).port;

/** The sum of a metric's series on one replica. */
export async function metricOf(pod, name) {
  const values = valuesIn(await metricsOf(pod), name);
  if (values.length === 0) throw new Error(`${pod.metadata.name} has no metric ${name}`);
  return values.reduce((sum, value) => sum + value, 0);
}

export const holder = async () => (await api.read(leaseIn())).spec.holderIdentity;

/** Waits until the holder of the Lease says that it leads. */
export const replicas = () =>
  until('a leader', async () => {
    const identity = await holder();
    const all = await servicePods();
    const leader = all.find(({ metadata }) => identity.startsWith(`${metadata.name}_`));
    const standby = all.find((pod) => pod !== leader);
    return leader && (await metricOf(leader, 'jobtracer_leader')) === 1 && { leader, standby, all };
  });

export function processOf(pod) {
  const id = containerIdOf(pod.status.containerStatuses[0]);
  return Number(readFileSync(`/run/containerd/io.containerd.runtime.v2.task/k8s.io/${id}/init.pid`, 'utf8'));
}

/** `kill -9`. The kubelet starts the container again. */
export const killReplica = (pod) => process.kill(processOf(pod), 'SIGKILL');

const iptables = (words) => run('iptables', ['--wait', ...words.split(' ')]);

/** Adds firewall rules until the test `t` ends, or the function that it returns is called. */
async function addRules(t, rules) {
  const added = [];
  const remove = async () => {
    for (const rule of added.splice(0)) await iptables(`-D ${rule}`);
  };
  t.teardown(remove);
  for (const rule of rules) {
    await iptables(`-I ${rule}`);
    added.push(rule);
  }
  return remove;
}

function dropRules(port, address = '0.0.0.0/0', clientPorts = '0:65535') {
  return [
    `INPUT -p tcp -s ${address} --sport ${clientPorts} --dport ${port} -j DROP`,
    `OUTPUT -p tcp -d ${address} --dport ${clientPorts} --sport ${port} -j DROP`,
  ];
}

/** Drops all packets between a port of the node and the given pods, or everyone. */
export const cutOff = (t, port, pods?) =>
  addRules(t, pods ? pods.flatMap(({ status }) => dropRules(port, status.podIP)) : dropRules(port));

/** Resets the pods' connections to the API server, so that nothing sent meanwhile arrives later. */
export function refuse(t, pods) {
  const rules = pods.flatMap(({ status }) => dropRules(API_PORT, status.podIP));
  // The resets themselves must pass.
  return addRules(
    t,
    rules.map((rule) => rule.replace('-j DROP', '! --tcp-flags RST RST -j REJECT --reject-with tcp-reset')),
  );
}

/** The client ports of a pod's open connections to the API server. */
export async function apiConnectionsOf({ status }) {
  const table = await run('ss', ['-Htn', 'state', 'established', `sport = :${API_PORT}`]);
  const peers = table.split('\n').map((line) => /([\d.]+)\]?:(\d+)\s*$/.exec(line));
  return peers.filter((peer) => peer?.[1] === status.podIP).map((peer) => peer[2]);
}

/** Makes the pod's open connections to the API server go silent while new ones work, as a restarted load balancer does. */
export async function silence(t, pod) {
  const ports = await apiConnectionsOf(pod);
  await addRules(
    t,
    ports.flatMap((port) => dropRules(API_PORT, pod.status.podIP, port)),
  );
  return ports;
}

/** Returns a function that tells how many connections the pod has since tried to open to the API server. */
export async function countAttempts(t, { status }) {
  await addRules(t, [`INPUT -p tcp -s ${status.podIP} --dport ${API_PORT} --syn`]);
  return async () => {
    const rules = (await iptables('-nvxL INPUT')).split('\n');
    return Number.parseInt(
      rules.find((rule) => rule.includes(` ${status.podIP} `) && rule.includes('flags:')),
      10,
    );
  };
}
