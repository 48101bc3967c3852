import type { RequestOptions } from 'node:https';
import { callApi, errorOf, readChunks } from './request.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

const LATE_CLOSE_MS = 5000;
const KEEP_ALIVE_MS = 5000;

/**
 * Follows one watch until the server closes it, which it is asked to do after `seconds`.
 * A watch that outlasts that has gone silent or trickles, and fails. TCP keep-alive finds a cut one sooner.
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
  await readChunks(response, (chunk: string) => {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', start)) {
      const event = JSON.parse(unfinished + chunk.slice(start, end));
      unfinished = '';
      start = end + 1;
      if (event.type === 'ERROR') throw errorOf(event.object.code, event.object);
      onEvent(event);
    }
    unfinished += chunk.slice(start);
  });
}
