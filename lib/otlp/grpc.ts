import { lookup } from 'node:dns/promises';
import { ChannelCredentials, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { type Collector, type Credentials, hostOf } from './collector.ts';
import { exportSpans, type Transport } from './exporting.ts';
import { ForbiddenAddress, isForbiddenAddress } from './guard.ts';
import { grpcFailure, type Outcome, unreachable } from './outcome.ts';
import { retryInfoMs } from './retry-info.ts';

type Options = NonNullable<ConstructorParameters<typeof OTLPTraceExporter>[0]>;

function judge(error: Error): Outcome {
  const { code, details = '', metadata } = error as Partial<ServiceError>;
  if (typeof code !== 'number') return unreachable(error.name);
  const [extra] = metadata?.get('grpc-status-details-bin') ?? [];
  return grpcFailure(status[code] ?? 'UNKNOWN', details, retryInfoMs(extra as Buffer | undefined));
}

function channelCredentials({ url, ca, guarded }: Collector, { cert, key }: Credentials): ChannelCredentials {
  const pem = (text: string | undefined) => (text ? Buffer.from(text) : null);
  const credentials = url.startsWith('https:')
    ? ChannelCredentials.createSsl(pem(ca), pem(key), pem(cert))
    : ChannelCredentials.createInsecure();
  // Equal credentials share a connection, and with it a reconnect delay that grows to two minutes.
  credentials._equals = (other) => other === credentials;
  if (!guarded) return credentials;
  // The client resolves the name again, and may get another answer than the one that was checked.
  const createConnector = credentials._createSecureConnector.bind(credentials);
  credentials._createSecureConnector = (...parameters) => {
    const connector = createConnector(...parameters);
    const connect = connector.connect.bind(connector);
    connector.connect = (socket) => {
      if (!isForbiddenAddress(socket.remoteAddress ?? '')) return connect(socket);
      socket.destroy();
      return Promise.reject(new ForbiddenAddress());
    };
    return connector;
  };
  return credentials;
}

export async function openGrpc(
  collector: Collector,
  credentials: Credentials,
  timeoutMillis: number,
): Promise<Transport> {
  const addresses = collector.guarded ? await lookup(hostOf(collector.url), { all: true }) : [];
  if (addresses.some(({ address }) => isForbiddenAddress(address))) throw new ForbiddenAddress();
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(credentials.headers ?? {})) metadata.set(name, value);
  // The exporter drops a port that is the scheme's own, and gRPC would then assume 443.
  const { hostname, port, protocol } = new URL(collector.url);
  const exporter = new OTLPTraceExporter({
    url: protocol === 'http:' && !port ? `https://${hostname}:80` : collector.url,
    credentials: channelCredentials(collector, credentials),
    metadata,
    compression: (collector.gzip ? 'gzip' : 'none') as Options['compression'],
    timeoutMillis,
  });
  return { send: (spans) => exportSpans(exporter, spans, judge), close: () => void exporter.shutdown() };
}
