// What to do after an export, by the OTLP specification. A `detail` never repeats what the collector said:
// it may reach a tenant, and the collector may have echoed a key.
import type { IncomingMessage } from 'node:http';
import { parseRetryAfter } from '../retry-after.ts';
import { faultIn } from './faults.ts';

export type RetryCause = 'unreachable' | 'busy' | 'misconfigured';

export type Outcome =
  | { kind: 'accepted'; rejected: number }
  | { kind: 'retry'; cause: RetryCause; detail: string; afterMs?: number | undefined }
  | { kind: 'too-large'; detail: string }
  /** With `mayPass` it was a server error, which does not tell whether the data or the collector is at fault. */
  | { kind: 'refused'; detail: string; mayPass?: boolean };

export const unreachable = (detail: string): Outcome => ({ kind: 'retry', cause: 'unreachable', detail });

/** The address or the key is wrong, not the spans, so they wait for the setting to be corrected. */
export const misconfigured = (detail: string): Outcome => ({ kind: 'retry', cause: 'misconfigured', detail });

/** Goes by the code alone, as a message may quote a header or the collector's certificate. */
export function connectionFailure({ code, name }: NodeJS.ErrnoException): Outcome {
  const fault = faultIn(String(code));
  return fault ? { kind: 'retry', ...fault } : unreachable(`the request failed with ${code ?? name}`);
}

const BUSY = new Set([408, 429, 502, 503, 504]);
const WRONG_KEY = new Set([401, 403, 407, 431]);
const WRONG_ADDRESS = new Set([404, 405, 406, 410, 411, 414, 415, 421, 426, 501, 505]);

function statusFailure(status: number, afterMs?: number): Outcome {
  const detail = `HTTP ${status}`;
  if (BUSY.has(status)) return { kind: 'retry', cause: 'busy', detail, afterMs };
  if (status >= 300 && status < 400) return misconfigured(`${detail}, a redirect, which is not followed`);
  if (WRONG_KEY.has(status)) return misconfigured(`${detail}; is the key right?`);
  if (WRONG_ADDRESS.has(status)) return misconfigured(`${detail}; is the address right?`);
  return status === 413 ? { kind: 'too-large', detail } : { kind: 'refused', detail, mayPass: status >= 500 };
}

type Answer = Pick<IncomingMessage, 'statusCode' | 'headers' | 'httpVersion'>;

/** Nothing, for an answer that takes the spans. */
export function httpFailure(answer: Answer, isSecure: boolean, now: number): Outcome | undefined {
  const { statusCode: status = 0, headers, httpVersion } = answer;
  // An empty answer is a full success in protobuf, whatever type a careless server gives it.
  const isPage = /^text\/html/i.test(headers['content-type'] ?? '') && headers['content-length'] !== '0';
  // A backend's user interface answers every path with its page.
  if (status < 300) return isPage ? misconfigured(`HTTP ${status} with a web page; is the address right?`) : undefined;
  // So nginx and Go answer plain text on a TLS port.
  if (status === 400 && !isSecure && (isPage || httpVersion === '1.0'))
    return misconfigured('HTTP 400 from a web server; is this a TLS port?');
  return statusFailure(status, parseRetryAfter(headers['retry-after'], now));
}

const GRPC_RETRIED = new Set(['CANCELLED', 'DEADLINE_EXCEEDED', 'ABORTED', 'OUT_OF_RANGE', 'UNAVAILABLE', 'DATA_LOSS']);
const GRPC_WRONG_KEY = new Set(['UNAUTHENTICATED', 'PERMISSION_DENIED']);
const GRPC_WRONG_ADDRESS = new Set(['UNIMPLEMENTED', 'NOT_FOUND']);
const GRPC_SERVER_ERRORS = new Set(['UNKNOWN', 'INTERNAL']);
// The last is Tempo's, for a request that is more than its rate limit ever lets through.
const TOO_LARGE = /larger than|exceeds max|too large|batch size \(\d+ bytes\) exceeds/i;
// The client words its own failures as statuses. These did not come from a collector that had read the spans.
const CLIENTS_OWN =
  /^(No connection est|Name resolution|Received RST_STREAM|Connection dropped|Bandwidth exh|Write (error|failed)|(read|write) E[A-Z]+$)/;

function clientFailure(details: string): Outcome | undefined {
  const proxied = Number(/^Received HTTP status code (\d{3})/.exec(details)?.[1]);
  if (proxied) {
    const outcome = statusFailure(proxied);
    return outcome.kind === 'refused' ? misconfigured(`HTTP ${proxied}; is this a gRPC port?`) : outcome;
  }
  // Four letters of a web page, read as the length of a message, make nine digits or more.
  if (/^(Received message larger than max \(\d{9}|No status information)/.test(details))
    return misconfigured('the answer is not gRPC; is the address right?');
  const fault = CLIENTS_OWN.test(details) ? faultIn(details) : undefined;
  return fault && { kind: 'retry', ...fault };
}

export function grpcFailure(status: string, details: string, retryInfoMs: number | undefined): Outcome {
  const own = clientFailure(details);
  if (own) return own;
  const detail = `gRPC ${status}`;
  if (GRPC_WRONG_KEY.has(status)) return misconfigured(`${detail}; is the key right?`);
  if (GRPC_WRONG_ADDRESS.has(status)) return misconfigured(`${detail}; is the address right?`);
  const isExhausted = status === 'RESOURCE_EXHAUSTED';
  if (isExhausted && retryInfoMs === undefined && TOO_LARGE.test(details)) return { kind: 'too-large', detail };
  // The specification retries RESOURCE_EXHAUSTED only with RetryInfo, but Tempo's rate limit has none by default.
  if (isExhausted || GRPC_RETRIED.has(status)) return { kind: 'retry', cause: 'busy', detail, afterMs: retryInfoMs };
  return { kind: 'refused', detail, mayPass: GRPC_SERVER_ERRORS.has(status) };
}
