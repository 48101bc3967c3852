// The client library finds the cluster and authenticates. The requests are our own, as its generated ones have no
// deadline, open a connection each, and drop or retype fields.
import { randomUUID } from 'node:crypto';
import { Agent, type RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../text.ts';
import { ApiError, callApi, hasStatus, readText } from './request.ts';
import { type WatchEvent, watch } from './watch.ts';

const DEADLINE_MS = 10_000;
const PAGE_DEADLINE_MS = 60_000;
const PAGE_SIZE = 250;
// A page takes several times its size to parse, and one object can have 3 MiB.
const PAGE_BYTES = 8 * 1024 * 1024;
const WATCH_SECONDS = 30;
const CREDENTIALS_FRESH_MS = 10_000;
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

/** The kubeconfig's user could not be turned into credentials. */
export class LoginError extends Error {}

function failLogin(error: unknown): never {
  // A parser's message would quote the plugin's output, which may be a token.
  const cause = error instanceof SyntaxError ? 'the credential plugin did not answer in JSON' : messageOf(error);
  throw new LoginError(cause.trim().split('\n').at(-1) || 'the credential plugin failed');
}

export class Kube {
  readonly #config: KubeConfig;
  readonly #server: string;
  readonly #agent = new Agent({ keepAlive: true });
  #credentials: { options: Promise<RequestOptions>; until: number } | undefined;

  constructor(config: KubeConfig) {
    this.#config = config;
    this.#server = config.getCurrentCluster()?.server.replace(/\/+$/, '') ?? '';
  }

  async #authenticate(): Promise<RequestOptions> {
    const options: RequestOptions = {};
    const cluster = this.#config.getCurrentCluster();
    if (this.#server.startsWith('http:')) return options;
    await this.#config.applyToHTTPSOptions(options).catch(failLogin);
    return cluster?.proxyUrl ? options : { ...options, agent: this.#agent };
  }

  async #options(headers: Record<string, string> = {}): Promise<RequestOptions> {
    if (!this.#credentials || this.#credentials.until < Date.now()) {
      this.#credentials = { options: this.#authenticate(), until: Date.now() + CREDENTIALS_FRESH_MS };
    }
    const options = await this.#credentials.options;
    return { ...options, headers: { ...options.headers, 'user-agent': 'jobtracer', ...headers } };
  }

  async #call<T>(
    method: string,
    path: string,
    deadlineMs: number,
    body?: object,
    headers = {},
    mostBytes?: number,
  ): Promise<T> {
    const options = { ...(await this.#options(headers)), method };
    const calling = callApi(this.#server + path, options, deadlineMs, body && JSON.stringify(body));
    return JSON.parse(await this.#doubtingIdle(calling.then((response) => readText(response, mostBytes))));
  }

  /** If one connection has gone silent, the idle ones beside it probably have too, and each would cost a deadline. */
  async #doubtingIdle<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      const idle = error instanceof ApiError ? [] : Object.values(this.#agent.freeSockets).flat();
      for (const socket of idle) socket?.destroy();
      throw error;
    }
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
        if (!hasStatus(error, 413) || limit === 1) throw error;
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
  ): Promise<void> {
    const url = this.#server + urlOf(selection, { resourceVersion: from, allowWatchBookmarks: 'true' });
    await this.#doubtingIdle(watch(url, { ...(await this.#options()), signal }, WATCH_SECONDS, onEvent));
  }
}
