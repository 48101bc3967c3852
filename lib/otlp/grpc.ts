import {
  ChannelCredentials,
  type ChannelOptions,
  compressionAlgorithms,
  Metadata,
  makeGenericClientConstructor,
  type ServiceError,
  status,
} from '@grpc/grpc-js';
import { authorityOf, type Collector, type Credentials, timeoutOf } from './collector.ts';
import { interceptSockets, useClient } from './grpc-internals.ts';
import { checkedAddresses } from './guard.ts';
import { connectionFailure, grpcFailure, type Outcome, unreachable } from './outcome.ts';
import { retryInfoMs } from './retry-info.ts';
import { Route } from './route.ts';
import { accepted, type Encoding, type OpenTransport, UNENCODABLE } from './signal.ts';

/** OpenTelemetry has one of these for each signal. */
type GrpcExporter<R> = new (options: {
  timeoutMillis: number;
}) => { export(records: R[], done: (result: { error?: Error }) => void): void };

// The exporter's own timeout comes second, or silence would be reported in one of two ways.
const EXPORTER_LAG_MS = 100;
// The exporter cannot do without a timeout.
const TEN_YEARS_MS = 10 * 365 * 86_400_000;

const CHANNEL: ChannelOptions = {
  'grpc.primary_user_agent': 'jobtracer',
  // The route deals with proxies.
  'grpc.enable_http_proxy': 0,
  // A shared connection would bring along its reconnect delay, which grows to two minutes.
  'grpc.use_local_subchannel_pool': 1,
  // A DNS record must not be able to turn on retries or another balancer.
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_channelz': 0,
};

function judge(error: Error): Outcome {
  const { code, details = '', metadata } = error as Partial<ServiceError>;
  if (typeof code !== 'number') return unreachable(error.name);
  const [extra] = metadata?.get('grpc-status-details-bin') ?? [];
  return grpcFailure(status[code] ?? 'UNKNOWN', details, retryInfoMs(extra as Buffer | undefined));
}

function channelCredentials({ url, ca }: Collector, { cert, key }: Credentials): ChannelCredentials {
  const pem = (text: string | undefined) => (text ? Buffer.from(text) : null);
  return url.startsWith('https:')
    ? ChannelCredentials.createSsl(pem(ca), pem(key), pem(cert))
    : ChannelCredentials.createInsecure();
}

/** The exporter drops the response, and the client turns a route's error into prose, so both are noted here. */
function openClient(path: string, route: Route, collector: Collector, credentials: Credentials) {
  const last: { response?: Buffer | undefined; routeError?: Error | undefined } = {};
  const authority = authorityOf(route.host, route.port);
  const secured = channelCredentials(collector, credentials);
  interceptSockets(secured, authority, (socket) =>
    route.adopt(socket).catch((error) => {
      last.routeError = error;
      throw error;
    }),
  );
  const same = (bytes: Buffer) => bytes;
  const method = {
    path,
    requestStream: false,
    responseStream: false,
    requestSerialize: same,
    requestDeserialize: same,
    responseSerialize: same,
    responseDeserialize(bytes: Buffer) {
      last.response = bytes;
      return bytes;
    },
  };
  const Client = makeGenericClientConstructor({ export: method }, 'Export');
  const client = new Client(`dns:${authorityOf(route.firstHop.host, route.firstHop.port)}`, secured, {
    ...CHANNEL,
    'grpc.default_authority': new URL(collector.url).host,
    'grpc.default_compression_algorithm': compressionAlgorithms[collector.gzip ? 'gzip' : 'identity'],
  });
  return { client, last };
}

export const overGrpc =
  <T, R, S>(encoding: Encoding<T, R, S>, Exporter: GrpcExporter<R>): OpenTransport<T> =>
  async (collector, credentials) => {
    const route = new Route(collector);
    if (collector.guarded) await checkedAddresses(route.host);
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(credentials.headers ?? {})) metadata.set(name, value);
    const exporter = new Exporter({ timeoutMillis: (timeoutOf(collector) || TEN_YEARS_MS) + EXPORTER_LAG_MS });
    const { client, last } = openClient(encoding.grpcMethod, route, collector, credentials);
    useClient(exporter, client, metadata);
    const failure = (error: Error) =>
      route.explain(last.routeError ? connectionFailure(last.routeError) : judge(error));
    return {
      send: (items) =>
        new Promise<Outcome>((resolve) => {
          last.response = last.routeError = undefined;
          exporter.export(encoding.toRecords(items), ({ error }) =>
            resolve(error ? failure(error) : accepted(encoding, last.response, items.length)),
          );
        }).catch(() => UNENCODABLE),
      close() {
        client.close();
        route.close();
      },
    };
  };
