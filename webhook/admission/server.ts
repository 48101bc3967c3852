import Fastify from 'fastify';
import type { Certificate } from './certificate.ts';
import { answer } from './review.ts';

// The API server takes objects of 3 MiB, and a review may hold two.
const BODY_LIMIT_BYTES = 8 * 1024 * 1024;
// Longer than Go's 90 s, so that the API server never sends on a connection that we are closing.
const KEEP_ALIVE_MS = 120_000;
const REQUEST_TIMEOUT_MS = 30_000;

export function admissionServer(certificate: Certificate, review: (body: string) => Promise<string>) {
  const app = Fastify({
    https: certificate.pair,
    bodyLimit: BODY_LIMIT_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
  });
  let isDraining = false;

  // The body is parsed inside `review`, so that a malformed one fails open like any other fault.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(['application/json', '*'], { parseAs: 'buffer' }, (_request, body, done) =>
    done(null, body),
  );
  app.post('/mutate', (request, reply) => {
    // The answer is already serialised, so it is written directly, without fastify's serializers and hooks.
    const { raw } = reply.hijack();
    void review(String(request.body)).then((text) => {
      if (isDraining) raw.setHeader('connection', 'close');
      raw.writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) }).end(text);
    });
  });
  app.setErrorHandler((error: { statusCode?: number }, _request, reply) => {
    if (error.statusCode === 413)
      return reply.code(413).send({ message: 'An admission review may have 8 MiB at most' });
    return reply.code(200).type('application/json').send(answer(''));
  });
  certificate.follow((pair) => app.server.setSecureContext(pair));

  return {
    app,
    /** Closes each connection after its next answer, so that callers reconnect to another replica. */
    drain: () => {
      isDraining = true;
    },
  };
}
