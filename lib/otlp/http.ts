import { type ClientRequest, Agent as PlainAgent } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import type { Collector, Credentials } from './collector.ts';
import { exportSpans, type Transport } from './exporting.ts';
import { guardedLookup } from './guard.ts';
import { connectionFailure, httpFailure, type Outcome } from './outcome.ts';

type Options = NonNullable<ConstructorParameters<typeof OTLPTraceExporter>[0]>;
type Agent = PlainAgent & { addRequest(request: ClientRequest, ...rest: unknown[]): void };

/**
 * The exporter hides the status and Retry-After behind a short retry loop of its own. So its agent reports
 * the first failure, and once closed lets no further attempt out.
 */
export function openHttp(collector: Collector, { headers, cert, key }: Credentials, timeoutMillis: number): Transport {
  const { url, ca, guarded, gzip } = collector;
  const options = { keepAlive: true, timeout: 30_000, ca, cert, key, ...(guarded && { lookup: guardedLookup }) };
  const isSecure = url.startsWith('https:');
  const agent = new (isSecure ? SecureAgent : PlainAgent)(options) as Agent;
  let isClosed = false;
  let report: (outcome: Outcome) => void;

  const addRequest = agent.addRequest.bind(agent);
  agent.addRequest = (request, ...rest) => {
    if (isClosed) throw new Error('closed');
    request.on('error', (error) => report(connectionFailure(error)));
    request.on('response', (answer) => {
      const failure = httpFailure(answer, isSecure, Date.now());
      if (failure) report(failure);
    });
    addRequest(request, ...rest);
  };

  const compression = (gzip ? 'gzip' : 'none') as Options['compression'];
  const exporter = new OTLPTraceExporter({ url, headers, compression, timeoutMillis, httpAgentOptions: () => agent });
  return {
    send: (spans) =>
      new Promise((resolve, reject) => {
        report = resolve;
        exportSpans(exporter, spans, connectionFailure).then(resolve, reject);
      }),
    close() {
      isClosed = true;
      agent.destroy();
    },
  };
}
