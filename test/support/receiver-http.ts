import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { listenOn } from './listen.ts';
import { encodeResponse } from './otlp.ts';

const PROTOBUF = 'application/x-protobuf';

async function answerTo(request, receive) {
  const { url: path, headers, socket } = request;
  const sent = await buffer(request);
  if (request.method !== 'POST' || !path.endsWith('/v1/traces')) return { status: 404 };
  if (headers['content-type'] !== PROTOBUF) return { status: 415 };
  const body = headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
  return receive({ path, peer: socket.remoteAddress, headers, body });
}

export async function listenHttp({ host, port, certificate }, receive) {
  const server = certificate
    ? https.createServer({ ...certificate, requestCert: Boolean(certificate.ca) })
    : http.createServer();
  server.on('request', async (request, response) => {
    const answer = await answerTo(request, receive).catch((error) => ({ status: 400, message: error.message }));
    const { status = 200, retryAfter, headers, message } = answer;
    if (retryAfter !== undefined) response.setHeader('retry-after', retryAfter);
    response.writeHead(status, { 'content-type': status < 300 ? PROTOBUF : 'text/plain', ...headers });
    response.end(status < 300 ? encodeResponse(answer) : message);
  });
  return listenOn(server, { host, port });
}
