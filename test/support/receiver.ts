import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_IP } from '../cluster/layout.ts';
import { selfSigned } from './certificate.ts';
import { decodeSpans, type ReceivedSpan } from './otlp.ts';

export interface Export {
  /** When it arrived, in milliseconds since 1970. */
  time: number;
  peer: string;
  path: string;
  headers: Record<string, string>;
  /** The size of the message, uncompressed. */
  bytes: number;
  spans: ReceivedSpan[];
  answer?: Answer;
}

export interface Answer {
  /** An HTTP status or a gRPC code. Without one, the spans are accepted. */
  status?: number;
  message?: string;
  /** Seconds: Retry-After over HTTP, RetryInfo over gRPC. */
  retryAfter?: number;
  /** A partial success that rejects this many of the last spans. */
  rejected?: number;
  /** Milliseconds. */
  delay?: number;
  /** Over HTTP only. */
  headers?: Record<string, string>;
}

interface Options {
  protocol?: 'grpc' | 'http/protobuf';
  tls?: boolean;
  /** Names for the certificate to hold, besides the host. */
  names?: string[];
  /** With `tls`: clients must show a certificate that this one signed. */
  clientCa?: string;
  /** By default the node's address inside the cluster, and loopback outside it. */
  host?: string;
  port?: number;
  /** Scripts the answers; `count` starts at 1. It can be replaced later, as `receiver.answer`. */
  answer?: (request: Export, count: number) => Answer | undefined | Promise<Answer | undefined>;
}

export const DEFAULT_HOST = process.env.INSIDE_CLUSTER ? NODE_IP : '127.0.0.1';

const isAccepted = ({ status }: Answer) => !status || (status >= 200 && status < 300);

/** Only the transport in use is loaded, since gRPC is slow to load. */
export const listen = async (protocol, address, receive) =>
  protocol === 'grpc'
    ? (await import('./receiver-grpc.ts')).listenGrpc(address, receive)
    : (await import('./receiver-http.ts')).listenHttp(address, receive);

/** An OTLP receiver that closes when the test `t` ends. */
export async function startReceiver(t, options: Options = {}) {
  const { protocol = 'http/protobuf', tls = false, names = [], host = DEFAULT_HOST, port = 0 } = options;
  const certificate = tls ? { ...(await selfSigned([host, ...names])), ca: options.clientCa } : undefined;
  const requests: Export[] = [];
  const spans: ReceivedSpan[] = [];

  async function receive({ body, ...details }) {
    const request = { time: Date.now(), ...details, bytes: body.length, spans: decodeSpans(body) };
    const count = requests.push(request);
    const answer = (await receiver.answer?.(request, count)) ?? {};
    if (answer.delay) await sleep(answer.delay, undefined, { ref: false });
    request.answer = answer;
    if (isAccepted(answer)) spans.push(...request.spans.slice(0, answer.rejected ? -answer.rejected : undefined));
    return answer;
  }

  const server = await listen(protocol, { host, port, certificate }, receive);
  const endpoint = `${tls ? 'https' : 'http'}://${host}:${server.port}`;
  const receiver = {
    endpoint,
    port: server.port,
    ca: certificate?.cert,
    /** The part of a JobTracer's spec that points here. */
    tracer: { collectorEndpoint: endpoint, protocol, caBundle: certificate?.cert },
    answer: options.answer,
    /** Every export, accepted or not. */
    requests,
    /** What was accepted, repeats included. */
    spans,
    /** 0.1.0, which the upgrade test runs, has the Job's UID on the span and not on the resource. */
    spansOf: (job) =>
      spans.filter((span) => (span.resource['k8s.job.uid'] ?? span.attributes['k8s.job.uid']) === job.metadata.uid),
    close: server.close,
  };
  t.teardown(server.close);
  return receiver;
}
