// The client library finds the cluster and authenticates. The requests are our own, as its generated ones have no
// deadline, open a connection each, and drop or retype fields.
import { randomUUID } from 'node:crypto';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { type Clock, sleep, systemClock } from '../clock.ts';
import type { Throttle } from '../throttle.ts';
import { Login } from './login.ts';
import { ApiError, callApi, DeadlineError, hasStatus, readText, retryAfterMsOf } from './request.ts';
import { type WatchEvent, watch } from './watch.ts';

const DEADLINE_MS = 10_000;
const PAGE_DEADLINE_MS = 60_000;
const PAGE_SIZE = 250;
// A page takes several times its size to parse, and one object can have 3 MiB.
const PAGE_BYTES = 8 * 1024 * 1024;
const WATCH_SECONDS = 30;
// A try with less time than this would mostly fail at the deadline, and hide the server's own answer.
const LEAST_TRY_MS = 500;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

const GROUPS = {
  namespaces: 'api/v1',
  pods: 'api/v1',
  events: 'api/v1',
  secrets: 'api/v1',
  configmaps: 'api/v1',
  limitranges: 'api/v1',
  resourcequotas: 'api/v1',
  serviceaccounts: 'api/v1',
  nodes: 'api/v1',
  jobs: 'apis/batch/v1',
  cronjobs: 'apis/batch/v1',
  deployments: 'apis/apps/v1',
  leases: 'apis/coordination.k8s.io/v1',
  roles: 'apis/rbac.authorization.k8s.io/v1',
  rolebindings: 'apis/rbac.authorization.k8s.io/v1',
  clusterroles: 'apis/rbac.authorization.k8s.io/v1',
  jobtracers: 'apis/tracers.tracepusher.github.io/v1',
};

export type Resource = keyof typeof GROUPS;

export function pathOf(resource: Resource, namespace?: string, name?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `/${GROUPS[resource]}${scope}/${resource}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

export interface Selection {
  resource: Resource;
  namespace?: string | undefined;
  labelSelector?: string;
  fieldSelector?: string;
}

function urlOf({ resource, namespace, ...selectors }: Selection, query: Record<string, string>): string {
  return `${pathOf(resource, namespace)}?${new URLSearchParams({ ...selectors, ...query })}`;
}

/**
 * The admission policy reads managedFields to tell our changes to a pod or Job from another webhook's, and needs each
 * patch to alter them. Their times are whole seconds, so each patch gets a manager's name of its own.
 */
export const withFieldManager = (path: string): string =>
  /\/namespaces\/[^/]+\/(pods|jobs)\/[^/]+$/.test(path)
    ? `${path}?fieldManager=jobtracer-${randomUUID().slice(0, 8)}`
    : path;

/** The API server turns a request away with 429 or 503 before it acts on it, so even a write can be repeated. */
const isRepeatable = (method: string, error: unknown): boolean => method === 'GET' || hasStatus(error, 429, 503);

/** A smaller page may succeed. */
const isTooMuch = (error: unknown): boolean =>
  hasStatus(error, 413) || (error instanceof DeadlineError && error.isPartial);

export class Kube {
  readonly #server: string;
  readonly #clock: Clock;
  readonly #login: Login;

  constructor(config: KubeConfig, clock = systemClock) {
    this.#server = config.getCurrentCluster()?.server.replace(/\/+$/, '') ?? '';
    this.#clock = clock;
    this.#login = new Login(config, clock);
  }

  /** Obeys `Retry-After` while the deadline allows. After that the error carries the pause to the caller. */
  async #call<T>(
    method: string,
    path: string,
    deadlineMs: number,
    body?: object,
    headers?: Record<string, string>,
    mostBytes?: number,
  ): Promise<T> {
    const shared = await this.#login.options();
    const options = { ...shared, method, headers: headers ? { ...shared.headers, ...headers } : shared.headers };
    const text = body && JSON.stringify(body);
    const endsAt = this.#clock.monotonic() + deadlineMs;
    for (let leftMs = deadlineMs; ; leftMs = endsAt - this.#clock.monotonic()) {
      try {
        return JSON.parse(await readText(await callApi(this.#server + path, options, leftMs, text), mostBytes));
      } catch (error) {
        this.#doubtIdle(error);
        const pauseMs = isRepeatable(method, error) ? retryAfterMsOf(error) : 0;
        if (!pauseMs || this.#clock.monotonic() + pauseMs + LEAST_TRY_MS > endsAt) throw error;
        await sleep(this.#clock, pauseMs);
      }
    }
  }

  /** If one connection has gone silent, the idle ones beside it probably have too, and each would cost a deadline. */
  #doubtIdle(error: unknown): void {
    if (!(error instanceof ApiError)) this.#login.closeIdle();
  }

  get<T>(path: string, deadlineMs = DEADLINE_MS): Promise<T> {
    return this.#call('GET', path, deadlineMs);
  }

  write<T>(method: 'POST' | 'PUT' | 'DELETE', path: string, body?: object, deadlineMs = DEADLINE_MS): Promise<T> {
    return this.#call(method, path, deadlineMs, body, { 'content-type': 'application/json' });
  }

  /** A list is a JSON patch, and anything else a merge patch. */
  async patch(path: string, patch: object): Promise<void> {
    const type = Array.isArray(patch) ? 'application/json-patch+json' : 'application/merge-patch+json';
    await this.#call('PATCH', withFieldManager(path), DEADLINE_MS, patch, {
      'content-type': type,
      accept: METADATA_ONLY,
    });
  }

  /** Hands over one page at a time, of the present or of version `at`, and returns the version from which to watch. */
  async list<T>(selection: Selection, onObject: (object: T) => void, at?: string): Promise<string> {
    type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
    const first: Record<string, string> = at ? { resourceVersion: at, resourceVersionMatch: 'Exact' } : {};
    for (let next = '', limit = PAGE_SIZE; ; ) {
      const url = urlOf(selection, { limit: String(limit), ...(next ? { continue: next } : first) });
      const reading = this.#call<Page>('GET', url, PAGE_DEADLINE_MS, undefined, {}, limit > 1 ? PAGE_BYTES : undefined);
      const page = await reading.catch((error) => {
        if (!isTooMuch(error) || limit === 1) throw error;
      });
      limit = page ? Math.min(Math.ceil(limit * 1.5), PAGE_SIZE) : Math.ceil(limit / 16);
      if (!page) continue;
      for (const item of page.items ?? []) onObject(item);
      if (!page.metadata.continue) return page.metadata.resourceVersion;
      next = page.metadata.continue;
    }
  }

  async watch<T>(
    selection: Selection,
    from: string,
    signal: AbortSignal,
    onEvent: (event: WatchEvent<T>) => void,
    { seconds = WATCH_SECONDS, throttle }: { seconds?: number | undefined; throttle?: Throttle } = {},
  ): Promise<void> {
    const url = this.#server + urlOf(selection, { resourceVersion: from, allowWatchBookmarks: 'true' });
    await watch(url, { ...(await this.#login.options()), signal }, seconds, onEvent, throttle).catch((error) => {
      this.#doubtIdle(error);
      throw error;
    });
  }
}
