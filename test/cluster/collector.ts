// The service's default collector. It lasts as long as the cluster, and tests ask it what arrived.
import { createServer } from 'node:http';
import { api, ref } from '../support/api.ts';
import { decodeSpans } from '../support/otlp.ts';
import { listen } from '../support/receiver.ts';
import { exposeOnNode } from '../support/service.ts';
import { COLLECTOR, COLLECTOR_QUERY_PORT, NODE_IP } from './layout.ts';

const MAX_SPANS = 200_000;
let spans = [];

async function receive({ body }) {
  for (const span of decodeSpans(body)) spans.push({ ...span, arrived: Date.now() });
  if (spans.length > MAX_SPANS) spans = spans.slice(-MAX_SPANS / 2);
  return {};
}

function query(request, response) {
  const filters = [...new URL(request.url, 'http://collector').searchParams];
  const matches = (span) =>
    filters.every(([key, value]) => (span[key] ?? span.attributes[key] ?? span.resource[key]) === value);
  response.end(JSON.stringify(spans.filter(matches)));
}

const { name, namespace, grpcPort, httpPort } = COLLECTOR;
await listen('grpc', { host: NODE_IP, port: grpcPort }, receive);
await listen('http/protobuf', { host: NODE_IP, port: httpPort }, receive);
createServer(query).listen(COLLECTOR_QUERY_PORT, NODE_IP);

if (!(await api.read(ref('v1', 'Namespace', namespace)))) {
  await api.create(ref('v1', 'Namespace', namespace));
  await exposeOnNode(namespace, name, { [grpcPort]: grpcPort, [httpPort]: httpPort });
}
