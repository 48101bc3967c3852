import { COLLECTOR, COLLECTOR_HOST, COLLECTOR_QUERY_PORT, NODE_IP } from '../cluster/layout.ts';
import { fetchOnce } from './fetch-once.ts';

/** Spans that match all of `{ field, attribute or resource attribute: text }`. Each also has the time that it `arrived`. */
async function find(filters) {
  const response = await fetchOnce(`http://${NODE_IP}:${COLLECTOR_QUERY_PORT}/?${new URLSearchParams(filters)}`);
  return response.json();
}

/** Where labelled namespaces send their spans. */
export const defaultCollector = {
  endpoint: `http://${COLLECTOR_HOST}:${COLLECTOR.httpPort}`,
  grpcEndpoint: `http://${COLLECTOR_HOST}:${COLLECTOR.grpcPort}`,
  find,
  spansOf: (job) => find({ 'k8s.job.uid': job.metadata.uid }),
};
