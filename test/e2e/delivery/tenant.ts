// What the delivery tests share.
import { api, metricsOf, namespace, servicePods, until, untilObject, valuesIn } from '../../support/index.ts';

export const PROTOCOLS = ['grpc', 'http/protobuf'];

/** A namespace whose `record` runs a Job on a recorded kubelet, so that the service sends all of its spans. */
export async function tenant(t, kubelet, options?) {
  const ns = await namespace(t, options);
  return { ...ns, record: (name, fields?) => ns.run(name, { pod: kubelet.placement, ...fields }) };
}

/** Waits for a condition of the JobTracer's latest spec to have this reason, and gives the condition. */
export async function untilCondition(tracer, reason, message = /./, type = 'Ready') {
  const find = ({ metadata, status }) =>
    status?.observedGeneration === metadata.generation &&
    status.conditions.find((each) => each.type === type && each.reason === reason && message.test(each.message));
  return find(await untilObject(tracer, `to be ${reason} ${message}`, find));
}

export const warningsIn = (name) => api.list('v1', 'Event', name, { fieldSelector: 'source=jobtracer' });

export const untilWarning = ({ metadata: { name, namespace = name, uid } }, reason) =>
  until(`${reason} on ${name}`, async () =>
    (await warningsIn(namespace)).find((event) => event.reason === reason && event.involvedObject.uid === uid),
  );

export const metricsTexts = async () => Promise.all((await servicePods()).map(metricsOf));

/** Summed over the replicas. Other tests run at the same time, so only "at least" can be asserted. */
export async function metric(series) {
  return valuesIn((await metricsTexts()).join('\n'), series).reduce((sum, value) => sum + value, 0);
}
