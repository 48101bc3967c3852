// An API server in memory, on a fake clock. It stores and streams objects, and has no controller or kubelet.
// The cluster tests show that the real one behaves as this one is taken to.
import { randomUUID } from 'node:crypto';
import jsonPatch from 'fast-json-patch';
import { ApiError } from '../../../../lib/kube/request.ts';

const WATCH_SECONDS = 30;
const PAGE = 250;

function merged(target, patch) {
  if (patch === null || typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [name, value] of Object.entries(JSON.parse(JSON.stringify(patch)))) {
    if (value === null) delete result[name];
    else result[name] = merged(result[name], value);
  }
  return result;
}

const patched = (target, patch) =>
  Array.isArray(patch) ? jsonPatch.applyPatch(target, patch, true, false).newDocument : merged(target, patch);

function hasLabel({ labels = {} }, selector) {
  const [name, value] = selector.replace(/^!/, '').split('=');
  return (value ? labels[name] === value : name in labels) !== selector.startsWith('!');
}

function isSelected({ resource, namespace, labelSelector, fieldSelector }, entry) {
  const { metadata, involvedObject } = entry.object;
  const [, name, kind] = /metadata\.name=(.*)|involvedObject\.kind=(\w+)/.exec(fieldSelector ?? '') ?? [];
  return (
    entry.resource === resource &&
    (!namespace || metadata.namespace === namespace) &&
    (!labelSelector || hasLabel(metadata, labelSelector)) &&
    (!name || metadata.name === name) &&
    (!kind || involvedObject.kind === kind)
  );
}

function parsePath(path) {
  const [, namespace, resource, name] = /\/v1(?:\/namespaces\/([^/]+))?\/(\w+)(?:\/([^/]+))?/.exec(path);
  return { namespace, resource, name };
}

export function memoryApi(clock) {
  const objects = new Map();
  const log = [];
  const watches = new Set();
  const keyOf = (resource, { namespace, name }) => `${resource}/${namespace}/${name}`;

  function record(type, resource, object) {
    const metadata = { ...object.metadata, resourceVersion: String(log.length + 1) };
    const entry = { type, resource, object: { ...object, metadata } };
    log.push(entry);
    if (type === 'DELETED') objects.delete(keyOf(resource, metadata));
    else objects.set(keyOf(resource, metadata), entry);
    for (const watch of watches) watch.flush();
    return entry.object;
  }

  const api = {
    /** Every request that changes something, as `{ method, resource, namespace, at }`. */
    writes: [],
    /** May give the error with which a write is refused. */
    refuse: (_write) => undefined,
    /** The same for a list or a watch, given its selection. */
    refuseRead: (_selection) => undefined,
    watches,
    get: (resource, metadata) => objects.get(keyOf(resource, metadata))?.object,
    all: (resource) => [...objects.values()].filter((entry) => entry.resource === resource).map(({ object }) => object),
    put(resource, object) {
      const stored = api.get(resource, object.metadata)?.metadata;
      const { uid = randomUUID(), creationTimestamp = new Date(clock.now()).toISOString() } = stored ?? {};
      return record('MODIFIED', resource, { ...object, metadata: { uid, creationTimestamp, ...object.metadata } });
    },
    patch: (resource, { metadata }, patch) => api.put(resource, patched(api.get(resource, metadata), patch)),
    delete: (resource, { metadata }) => record('DELETED', resource, api.get(resource, metadata)),
    connect,
  };

  function change(method, path, body) {
    const { resource, namespace, name = body.metadata.name } = parsePath(path);
    const write = { method, resource, namespace, at: clock.now() };
    const stored = api.get(resource, { namespace, name });
    api.writes.push(write);
    if (!stored && (method === 'PATCH' || method === 'DELETE')) throw new ApiError(404, 'not found');
    if (api.refuse(write)) throw api.refuse(write);
    if (method === 'DELETE') return api.delete(resource, stored);
    if (method === 'PATCH') return api.patch(resource, stored, body);
    const { resourceVersion = stored?.metadata.resourceVersion } = body.metadata;
    if (method === 'POST' ? stored : resourceVersion !== stored?.metadata.resourceVersion)
      throw new ApiError(409, 'conflict');
    return api.put(resource, merged({}, { ...body, metadata: { ...body.metadata, namespace } }));
  }

  function watch(connection, selection, from, signal, onEvent, { seconds = WATCH_SECONDS }) {
    if (api.refuseRead(selection)) return Promise.reject(api.refuseRead(selection));
    const { promise, resolve } = Promise.withResolvers();
    let position = Number(from);
    let timer: unknown;
    function deliver() {
      timer = undefined;
      for (; position < log.length && !connection.isCut; position++)
        if (isSelected(selection, log[position])) onEvent(log[position]);
    }
    const open = { selection, flush: () => (timer ??= clock.after(0, deliver)) };
    function close() {
      if (!watches.delete(open) || connection.isCut) return;
      if (!signal.aborted) deliver();
      onEvent({ type: 'BOOKMARK', object: { metadata: { resourceVersion: String(position) } } });
      position = Number.POSITIVE_INFINITY;
      signal.removeEventListener('abort', close);
      resolve();
    }
    watches.add(open);
    open.flush();
    signal.addEventListener('abort', close);
    clock.after(seconds * 1000, close);
    return promise;
  }

  /** One replica's client. Once `isCut` is set, nothing more is answered. */
  function connect() {
    const answer = async (work) => (connection.isCut ? new Promise(() => {}) : work());
    const connection = {
      isCut: false,
      get: (path) =>
        answer(() => {
          const { resource, ...metadata } = parsePath(path);
          return api.get(resource, metadata) ?? Promise.reject(new ApiError(404, 'not found'));
        }),
      write: (method, path, body) => answer(() => change(method, path, body)),
      patch: (path, body) => answer(() => change('PATCH', path, body)),
      watch: (...parameters) => watch(connection, ...parameters),
      async list(selection, onObject) {
        if (api.refuseRead(selection)) throw api.refuseRead(selection);
        const version = String(log.length);
        const selected = [...objects.values()].filter((entry) => isSelected(selection, entry));
        for (const [index, { object }] of selected.entries()) {
          if (index % PAGE === PAGE - 1) await new Promise((resolve) => clock.after(1, resolve));
          onObject(object);
        }
        return version;
      },
    };
    return connection;
  }

  return api;
}
