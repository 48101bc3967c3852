import { createServer } from 'node:net';
import { Metadata, Server, ServerCredentials } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import { listenOn } from './listen.ts';
import { encodeResponse } from './otlp.ts';

const asBytes = (bytes) => bytes;
const EXPORT = {
  path: '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
  requestDeserialize: asBytes,
  responseSerialize: asBytes,
};

// google.rpc.Status, with its repeated Any narrowed to the one detail that OTLP uses.
const Status = protobuf
  .parse(`syntax = "proto3";
    message Status { int32 code = 1; repeated Detail details = 3; }
    message Detail { string type_url = 1; RetryInfo value = 2; }
    message RetryInfo { Duration retry_delay = 1; }
    message Duration { int64 seconds = 1; }`)
  .root.lookupType('Status');

function failure({ status: code, message = 'scripted failure', retryAfter }) {
  const metadata = new Metadata();
  if (retryAfter !== undefined) {
    const detail = {
      typeUrl: 'type.googleapis.com/google.rpc.RetryInfo',
      value: { retryDelay: { seconds: retryAfter } },
    };
    metadata.set('grpc-status-details-bin', Buffer.from(Status.encode({ code, details: [detail] }).finish()));
  }
  return { code, details: message, metadata };
}

export async function listenGrpc({ host, port, certificate }, receive) {
  const server = new Server();
  server.addService(
    { export: EXPORT },
    {
      export(call, reply) {
        const peer = call.getPeer().replace(/:\d+$/, '');
        receive({ path: EXPORT.path, peer, headers: call.metadata.getMap(), body: call.request }).then(
          (answer) => (answer.status ? reply(failure(answer)) : reply(null, encodeResponse(answer))),
          reply,
        );
      },
    },
  );
  const credentials = certificate
    ? ServerCredentials.createSsl(
        certificate.ca ? Buffer.from(certificate.ca) : null,
        [{ private_key: Buffer.from(certificate.key), cert_chain: Buffer.from(certificate.cert) }],
        Boolean(certificate.ca),
      )
    : ServerCredentials.createInsecure();
  const { injectConnection } = server.createConnectionInjector(credentials);
  return listenOn(createServer({ noDelay: true }, injectConnection), { host, port });
}
