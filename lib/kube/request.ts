import { type IncomingMessage, request as requestPlain } from 'node:http';
import { type RequestOptions, request as requestSecure } from 'node:https';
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

export async function readText(response: IncomingMessage, mostBytes = Number.POSITIVE_INFINITY): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > mostBytes) throw new ApiError(413, `the answer has more than ${mostBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

async function failureOf(response: IncomingMessage): Promise<ApiError> {
  const text = await readText(response);
  const { statusCode: status = 0, headers } = response;
  const type = headers['content-type'];
  if (type === 'application/json') return new ApiError(status, JSON.parse(text).message || `HTTP ${status}`);
  const words = type?.startsWith('text/plain') && clip(text.trim(), 200);
  return new BareHttpError(status, words ? `HTTP ${status}: ${words}` : `HTTP ${status}`);
}

/** One request to the API server. It fails on an error status, and whenever the server is silent for `silenceMs`. */
export async function callApi(
  url: string,
  options: RequestOptions,
  silenceMs: number,
  body?: string,
): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = (url.startsWith('https:') ? requestSecure : requestPlain)(url, { ...options, timeout: silenceMs });
    request.on('timeout', () => request.destroy(new Error(`the API server was silent for ${silenceMs / 1000} s`)));
    request.on('response', resolve).on('error', reject).end(body);
  });
  if ((response.statusCode ?? 0) >= 300) throw await failureOf(response);
  return response;
}
