// What each answer of a real receiver makes of an export.
import { status as grpc } from '@grpc/grpc-js';
import t from 'tap';
import { retryInfoMs } from '../../../../lib/otlp/retry-info.ts';
import { startReceiver } from '../../../support/receiver.ts';
import { connect, PROTOCOLS, span, spanOfBytes } from './spans.ts';

t.jobs = 20;
const ECHO = 'key s3cret is bad: ECONNREFUSED';
const fate = (outcome) => outcome.cause ?? (outcome.mayPass ? 'server error' : outcome.kind);

const FATES = {
  'http/protobuf': {
    accepted: [200, 202],
    busy: [408, 429, 502, 503, 504],
    misconfigured: [301, 307, 401, 403, 404, 405, 415, 426, 501],
    'too-large': [413],
    refused: [400, 422],
    'server error': [500, 507],
  },
  grpc: {
    busy: [
      'CANCELLED',
      'DEADLINE_EXCEEDED',
      'ABORTED',
      'OUT_OF_RANGE',
      'UNAVAILABLE',
      'DATA_LOSS',
      'RESOURCE_EXHAUSTED',
    ],
    misconfigured: ['UNAUTHENTICATED', 'PERMISSION_DENIED', 'UNIMPLEMENTED', 'NOT_FOUND'],
    refused: ['INVALID_ARGUMENT', 'FAILED_PRECONDITION'],
    'server error': ['UNKNOWN', 'INTERNAL'],
  },
};

for (const protocol of PROTOCOLS) {
  const busy = protocol === 'grpc' ? grpc.UNAVAILABLE : 503;

  t.test(`${protocol}: each status has its fate, after one request, and its text is not repeated`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const connection = connect(t, protocol, receiver);
    let sent = 0;
    for (const [expected, statuses] of Object.entries(FATES[protocol])) {
      for (const name of statuses) {
        receiver.answer = () => ({ status: protocol === 'grpc' ? grpc[name] : name, message: ECHO });
        const outcome = await connection.send([span()]);
        t.equal(fate(outcome), expected, `${name}`);
        t.notMatch(JSON.stringify(outcome), /s3cret/);
        sent++;
      }
    }
    t.equal(receiver.requests.length, sent, 'one request for each');
  });

  t.test(`${protocol}: a span arrives as it was made, gzipped or not`, async (t) => {
    const attributes = { text: 'é😀\n"', empty: '', list: ['a', 'b'], whole: -1, part: 0.5, yes: true };
    const events = [{ name: 'event', time: 1_700_000_000_250, attributes: { count: 2 } }];
    const made = [
      span({ attributes, events, parentSpanId: 'cd'.repeat(8), error: 'failed' }),
      span({ resource: { 'service.name': 'other' }, parentSpanId: undefined, error: undefined }),
    ];
    for (const gzip of [false, true]) {
      const receiver = await startReceiver(t, { protocol });
      t.strictSame(await connect(t, protocol, receiver, { gzip }).send(made), { kind: 'accepted', rejected: 0 });
      t.strictSame(receiver.spans, [
        { ...made[0], kind: 'INTERNAL', status: 'ERROR' },
        { ...made[1], kind: 'INTERNAL', status: 'OK' },
      ]);
    }
  });

  t.test(`${protocol}: an odd span does not hold up the others in its request`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const odd = [{ start: Number.NaN }, { start: -62_135_596_800_000 }, { end: 9e15 }, { name: 'half \ud83d' }];
    for (const fields of odd) {
      const outcome = await connect(t, protocol, receiver).send([span(fields), span()]);
      t.equal(outcome.kind, 'accepted', Object.entries(fields).join());
    }
    t.equal(receiver.spans.at(-2).name, 'half \ufffd', 'the text is valid UTF-8');
  });

  t.test(`${protocol}: a span that cannot be encoded is refused, and the connection goes on`, async (t) => {
    const connection = connect(t, protocol, await startReceiver(t, { protocol }));
    t.match(await connection.send([span({ name: null })]), { kind: 'refused', detail: /encoded/ });
    t.equal((await connection.send([span()])).kind, 'accepted');
  });

  t.test(`${protocol}: neighbours with equal resources share one, and no others do`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const pod = 'p'.repeat(1000);
    const resources = [{ pod }, { pod }, { pod }, { pod, more: 'x' }, { pod }, {}];
    await connect(t, protocol, receiver).send(resources.map((resource) => span({ resource })));
    t.strictSame(
      receiver.spans.map(({ resource }) => resource),
      resources,
    );
    t.equal(Math.floor(receiver.requests[0].bytes / 1000), 3);
  });

  t.test(`${protocol}: a partial success is counted for its own export alone`, async (t) => {
    const partial = await startReceiver(t, { protocol, answer: () => ({ rejected: 2, message: ECHO }) });
    const whole = await startReceiver(t, { protocol });
    const receivers = Array.from({ length: 10 }, (_, index) => (index % 2 ? whole : partial));
    const outcomes = await Promise.all(
      receivers.map((each) => connect(t, protocol, each).send([span(), span(), span()])),
    );
    t.strictSame(
      outcomes,
      receivers.map((each) => ({ kind: 'accepted', rejected: each === partial ? 2 : 0 })),
    );
  });

  t.test(`${protocol}: the pause doubles to 15 s, obeys the collector up to 10 minutes, and starts over`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const connection = connect(t, protocol, receiver);
    const pauseAfter = async (answer) => {
      receiver.answer = () => answer;
      return (await connection.send([span()])).afterMs;
    };
    for (const most of [250, 500, 1000, 2000, 4000, 8000, 15_000, 15_000]) {
      const pause = await pauseAfter({ status: busy });
      t.ok(pause >= most * 0.75 && pause <= most, `about ${most} ms`);
    }
    t.equal(await pauseAfter({ status: busy, retryAfter: 42 }), 42_000);
    t.equal(await pauseAfter({ status: busy, retryAfter: 86_400 }), 600_000);
    await pauseAfter({});
    const pause = await pauseAfter({ status: busy, retryAfter: 0 });
    t.ok(pause > 100 && pause <= 250, 'a delay of 0 is no licence to spin');
  });
}

t.test('Retry-After may be a date, or nonsense', async (t) => {
  const pauseAfter = async (retryAfter) => {
    const receiver = await startReceiver(t, { answer: () => ({ status: 429, retryAfter }) });
    return (await connect(t, 'http/protobuf', receiver).send([span()])).afterMs;
  };
  const date = new Date(Date.now() + 120_000);
  const pause = await pauseAfter(date.toUTCString());
  t.ok(pause >= date - Date.now() - 1000 && pause <= 120_000);
  for (const text of ['soon', '-5', new Date(0).toUTCString()]) t.ok((await pauseAfter(text)) <= 250, text);
});

t.test('RESOURCE_EXHAUSTED is retried with RetryInfo, and split if the message was too large', async (t) => {
  const answer = () => ({ status: grpc.RESOURCE_EXHAUSTED, retryAfter: 3 });
  const connection = connect(t, 'grpc', await startReceiver(t, { protocol: 'grpc', answer }));
  t.match(await connection.send([span()]), { kind: 'retry', cause: 'busy', afterMs: 3000 });
  t.equal((await connection.send([spanOfBytes(5 * 2 ** 20)])).kind, 'too-large');
  t.equal(retryInfoMs(Buffer.from([0x1a, 0xff, 0xff])), undefined, 'a broken RetryInfo is none');
});

t.test("Tempo's rate limit has no RetryInfo: it is retried, or split if it can never pass", async (t) => {
  const fates = {
    'RATE_LIMITED: ingestion rate limit (local: 15 bytes/s) exceeded while adding 9 bytes': 'busy',
    'RATE_LIMITED: batch size (99 bytes) exceeds ingestion limit (local: 15 bytes/s)': 'too-large',
  };
  for (const [message, expected] of Object.entries(fates)) {
    const answer = () => ({ status: grpc.RESOURCE_EXHAUSTED, message });
    t.equal(
      fate(await connect(t, 'grpc', await startReceiver(t, { protocol: 'grpc', answer })).send([span()])),
      expected,
    );
  }
});

t.test('a redirect is not followed', async (t) => {
  const target = await startReceiver(t);
  const answer = () => ({ status: 307, headers: { location: `${target.endpoint}/v1/traces` } });
  const outcome = await connect(t, 'http/protobuf', await startReceiver(t, { answer })).send([span()]);
  t.match(outcome, { cause: 'misconfigured', detail: /redirect/ });
  t.strictSame(target.requests, []);
});
