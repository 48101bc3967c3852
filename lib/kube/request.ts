import { type IncomingMessage, request as requestPlain } from 'node:http';
import { type RequestOptions, request as requestSecure } from 'node:https';
import { parseRetryAfter } from '../retry-after.ts';
import { clip } from '../text.ts';

export class ApiError extends Error {
  readonly status: number;
  /** The pause that the server asked for in `Retry-After`. */
  retryAfterMs: number | undefined;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** An answer with no Kubernetes Status in it: a proxy's, or the API server's for a path that it does not serve. */
export class BareHttpError extends ApiError {}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ApiError && statuses.includes(error.status);

export const retryAfterMsOf = (error: unknown): number => (error instanceof ApiError && error.retryAfterMs) || 0;

/** An answer did not end in time. */
export class DeadlineError extends Error {
  /** Whether the server had begun to answer. */
  readonly isPartial: boolean;

  constructor(deadlineMs: number, isPartial: boolean) {
    super(`the API server did not ${isPartial ? 'finish its answer' : 'answer'} in ${Math.round(deadlineMs) / 1000} s`);
    this.isPartial = isPartial;
  }
}

const MOST_FAILURE_BYTES = 4 * 1024 * 1024;
// The API server asks for a few seconds. A proxy's mistake must not stop the service for a day.
const LONGEST_RETRY_AFTER_MS = 60_000;

/** Takes a Kubernetes Status, from an answer or from a watch's ERROR event. */
export function errorOf(
  code: number,
  status: { message?: string; details?: { retryAfterSeconds?: number } },
): ApiError {
  return pausing(new ApiError(code, status.message || `HTTP ${code}`), status.details?.retryAfterSeconds);
}

function pausing(error: ApiError, retryAfter: string | number | undefined): ApiError {
  const ms = parseRetryAfter(retryAfter?.toString(), Date.now());
  if (ms) error.retryAfterMs = Math.min(ms, LONGEST_RETRY_AFTER_MS);
  return error;
}

/** Passes each chunk to `onChunk`, and fails if that throws or the answer is cut off. */
export function readChunks<C>(response: IncomingMessage, onChunk: (chunk: C) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    if (response.destroyed) return reject(response.errored);
    const fail = (error: unknown) => {
      reject(error);
      response.off('data', onData).destroy();
    };
    function onData(chunk: C): void {
      try {
        onChunk(chunk);
      } catch (error) {
        fail(error);
      }
    }
    response.on('data', onData).on('end', resolve).on('error', reject);
  });
}

export async function readText(response: IncomingMessage, mostBytes = Number.POSITIVE_INFINITY): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  await readChunks(response, (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > mostBytes) throw new ApiError(413, `the answer has more than ${mostBytes} bytes`);
    chunks.push(chunk);
  });
  return String(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
}

async function failureOf(response: IncomingMessage): Promise<ApiError> {
  const text = await readText(response, MOST_FAILURE_BYTES);
  const { statusCode: status = 0, headers } = response;
  const type = headers['content-type'];
  if (type === 'application/json') return errorOf(status, JSON.parse(text));
  const words = type?.startsWith('text/plain') && clip(text.trim(), 200);
  return new BareHttpError(status, words ? `HTTP ${status}: ${words}` : `HTTP ${status}`);
}

/** One request to the API server. It fails on an error status, and unless the whole answer is in within `deadlineMs`. */
export async function callApi(
  url: string,
  options: RequestOptions,
  deadlineMs: number,
  body?: string,
): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    let answer: IncomingMessage | undefined;
    const request = (url.startsWith('https:') ? requestSecure : requestPlain)(url, options, (begun) => {
      answer = begun;
      resolve(begun);
    });
    const timer = setTimeout(() => {
      const error = new DeadlineError(deadlineMs, answer !== undefined);
      // A request that still waits for a proxy's tunnel reports nothing when it is destroyed.
      reject(error);
      (answer ?? request).destroy(error);
    }, deadlineMs);
    request.on('close', () => clearTimeout(timer));
    request.on('error', reject).end(body);
  });
  if ((response.statusCode ?? 0) >= 300) throw pausing(await failureOf(response), response.headers['retry-after']);
  return response;
}
