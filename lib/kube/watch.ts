import type { RequestOptions } from 'node:https';
import { ApiError, callApi } from './request.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

const LATE_CLOSE_MS = 5000;
const KEEP_ALIVE_MS = 5000;

/**
 * Follows one watch until the server closes it, which it is asked to do after `seconds`.
 * That deadline exposes a connection that has gone silent, and TCP keep-alive finds a cut one sooner.
 */
export async function watch<T>(
  url: string,
  options: RequestOptions,
  seconds: number,
  onEvent: (event: WatchEvent<T>) => void,
): Promise<void> {
  const response = await callApi(
    `${url}&watch=true&timeoutSeconds=${seconds}`,
    options,
    seconds * 1000 + LATE_CLOSE_MS,
  );
  response.socket?.setKeepAlive(true, KEEP_ALIVE_MS);
  response.setEncoding('utf8');
  let unfinished = '';
  for await (const chunk of response as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const event = JSON.parse(line);
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      onEvent(event);
    }
  }
}
