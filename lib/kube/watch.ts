import type { RequestOptions } from 'node:https';
import type { Throttle } from '../throttle.ts';
import { callApi, errorOf, readChunks } from './request.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

const LATE_CLOSE_MS = 5000;
const KEEP_ALIVE_MS = 5000;
// With this much waiting, a throttle has nothing more to save.
const MOST_UNREAD = 256 * 1024;

/**
 * Follows one watch until the server closes it, which it is asked to do after `seconds`.
 * A watch that outlasts that has gone silent or trickles, and fails. TCP keep-alive finds a cut one sooner.
 * With a `throttle`, events that come close together are handed over together.
 */
export async function watch<T>(
  url: string,
  options: RequestOptions,
  seconds: number,
  onEvent: (event: WatchEvent<T>) => void,
  throttle?: Throttle,
): Promise<void> {
  const response = await callApi(
    `${url}&watch=true&timeoutSeconds=${seconds}`,
    options,
    seconds * 1000 + LATE_CLOSE_MS,
  );
  response.socket?.setKeepAlive(true, KEEP_ALIVE_MS);
  response.setEncoding('utf8');
  const chunks: string[] = [];
  let unread = 0;
  let unfinished = '';
  let failure: { error: unknown } | undefined;

  function readChunk(chunk: string): void {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', start)) {
      const event = JSON.parse(unfinished + chunk.slice(start, end));
      unfinished = '';
      start = end + 1;
      if (event.type === 'ERROR') throw errorOf(event.object.code, event.object);
      onEvent(event);
    }
    unfinished += chunk.slice(start);
  }

  function readAll(): void {
    unread = 0;
    try {
      for (const chunk of chunks.splice(0)) if (!failure) readChunk(chunk);
    } catch (error) {
      failure = { error };
      response.destroy(error as Error);
    }
  }

  await readChunks(response, (chunk: string) => {
    chunks.push(chunk);
    unread += chunk.length;
    if (throttle && unread < MOST_UNREAD) throttle.request(readAll);
    else readAll();
  }).finally(() => {
    // Events that came before a connection broke may never be sent again, as after a restart of the server.
    throttle?.flush();
    if (failure) throw failure.error;
  });
}
