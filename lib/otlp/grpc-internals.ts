// Everything that reaches past the public interface of the gRPC client or the OpenTelemetry exporter.
// test/unit/lib/otlp/grpc-internals.test.ts fails if an upgrade moves one of these.
import type { Socket } from 'node:net';
import type { ChannelCredentials, Client, Metadata } from '@grpc/grpc-js';

/**
 * Passes each new TCP socket to `prepare` before the client uses it, and checks TLS against `authority`.
 * The client has no public way to see its sockets, and does not close one whose peer never speaks.
 */
export function interceptSockets(
  credentials: ChannelCredentials,
  authority: string,
  prepare: (socket: Socket) => Promise<void>,
): void {
  const createConnector = credentials._createSecureConnector.bind(credentials);
  credentials._createSecureConnector = (_target, ...rest) => {
    const connector = createConnector({ scheme: 'dns', path: authority }, ...rest);
    const connect = connector.connect.bind(connector);
    connector.connect = (socket) => prepare(socket).then(() => connect(socket));
    return connector;
  };
}

/**
 * Has an exporter send through `client`, whose method is named `export`. The exporter takes no channel options,
 * so its own client would read the proxy variables in its own way and share connections with other collectors.
 */
export function useClient(exporter: object, client: Client, metadata: Metadata): void {
  const transport = (exporter as { _delegate?: { _transport?: object } })._delegate?._transport;
  // With its own client it would bypass the address guard, so nothing is sent instead.
  if (!transport || !('_client' in transport && '_metadata' in transport)) throw new Error('the exporter has changed');
  Object.assign(transport, { _client: client, _metadata: metadata });
}
