// A watch for tests, which shares no code with the service's.
import { once } from 'node:events';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_SERVER } from '../cluster/layout.ts';
import { api, connect } from './api.ts';

/**
 * Calls `onObject(object, isGone)` for each state of a collection's objects until the test `t` ends.
 * It outlives restarts of the API server, and resolves once the first list is in.
 */
export async function follow(t, path, query, onObject) {
  const stopped = new AbortController();
  t.teardown(() => stopped.abort());
  const options = { ...connect(), signal: stopped.signal };
  const known = new Map();

  function report(object, isGone) {
    if (isGone) known.delete(object.metadata.uid);
    else known.set(object.metadata.uid, object);
    onObject(object, isGone);
  }

  async function list(resourceVersion?) {
    const at = resourceVersion && { resourceVersion, resourceVersionMatch: 'Exact' };
    const { items, metadata } = await api.request('GET', `${path}?${new URLSearchParams({ ...query, ...at })}`);
    const present = new Set(items.map((item) => item.metadata.uid));
    for (const [uid, object] of known) if (!present.has(uid)) report(object, true);
    for (const item of items) report(item, false);
    return metadata.resourceVersion;
  }

  /** Lists at the oldest version that the API server still has, so that the next watch replays every change since. */
  const listOldest = ({ message }) =>
    list(/\((\d+)\)/.exec(message)?.[1]).catch((error) => (error.status === 410 ? list() : Promise.reject(error)));

  let version = await list();

  async function watch() {
    const search = new URLSearchParams({ ...query, resourceVersion: version, watch: 'true' });
    const request = https.get(`${API_SERVER}${path}?${search}`, options).on('error', () => {});
    const [response] = await once(request, 'response');
    if (response.statusCode !== 200) return response.resume();
    for await (const line of createInterface({ input: response })) {
      const { type, object } = JSON.parse(line);
      version = type === 'ERROR' ? await listOldest(object) : object.metadata.resourceVersion;
      if (type !== 'ERROR') report(object, type === 'DELETED');
    }
  }

  async function keepWatching() {
    while (!stopped.signal.aborted) {
      await watch().catch(() => {});
      await sleep(200);
    }
  }

  void keepWatching();
}
