import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { Kube, pathOf, type Resource, type Selection } from '../lib/kube/client.ts';
import { type KubeconfigChoice, loadKubeConfig } from '../lib/kube/kubeconfig.ts';
import { LoginError } from '../lib/kube/login.ts';
import { ApiError, BareHttpError, hasStatus } from '../lib/kube/request.ts';
import { messageOf } from '../lib/text.ts';

export interface ClusterOptions extends KubeconfigChoice {
  namespace?: string | undefined;
}

/** Stands for an answer that the user has no right to. */
export const FORBIDDEN = Symbol('forbidden');

export function unlessForbidden(error: unknown): typeof FORBIDDEN {
  if (hasStatus(error, 403)) return FORBIDDEN;
  throw error;
}

export function checkedNamespace(name: string): string {
  if (/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(name)) return name;
  throw new Error(`${JSON.stringify(name)} is not the name of a namespace`);
}

const namespaceIn = (config: KubeConfig, { namespace }: ClusterOptions): string =>
  checkedNamespace(namespace || config.getContextObject(config.getCurrentContext())?.namespace || 'default');

/** A command that asks no cluster needs no kubeconfig either, unless it was given one. */
export function offlineNamespace(options: ClusterOptions): string {
  if (options.namespace) return options.namespace;
  try {
    return namespaceIn(loadKubeConfig(options), options);
  } catch (error) {
    if (options.context || options.kubeconfig) throw error;
    return 'default';
  }
}

/** A credential plugin asks the user to log in on its standard error, which the client library keeps to itself. */
function showPluginPrompts(): void {
  subscribe('child_process', (message) => {
    const { process: plugin } = message as { process: ChildProcess };
    plugin.once('spawn', () => plugin.stderr?.pipe(process.stderr));
  });
}

/** The cluster as a command sees it: one try at each request, and errors that name the cause. */
export class Cluster {
  readonly kube: Kube;
  /** The one asked for, or the context's. */
  readonly namespace: string;
  readonly server: string;

  constructor(options: ClusterOptions) {
    const config = loadKubeConfig(options);
    showPluginPrompts();
    this.kube = new Kube(config);
    this.namespace = namespaceIn(config, options);
    this.server = URL.parse(config.getCurrentCluster()?.server ?? '')?.origin ?? "the kubeconfig's address";
  }

  /** Nothing, if there is no such object. */
  get<T>(resource: Resource, namespace: string | undefined, name: string): Promise<T | undefined> {
    const request = this.kube.get<T>(pathOf(resource, namespace, name));
    const isAbsent = (error: unknown) => hasStatus(error, 404) && !(error instanceof BareHttpError);
    return request.catch((error) => (isAbsent(error) ? undefined : this.#fail(error)));
  }

  /** Empty, if the cluster has no such kind. */
  async list<T>(selection: Selection): Promise<T[]> {
    const objects: T[] = [];
    const request = this.kube.list<T>(selection, (object) => objects.push(object));
    await request.catch((error) => hasStatus(error, 404) || this.#fail(error));
    return objects;
  }

  /** Fails if the namespace is known to be missing. Not every user may ask. */
  async requireNamespace(): Promise<void> {
    const found = await this.get('namespaces', undefined, this.namespace).catch(unlessForbidden);
    if (!found) throw new Error(`the cluster at ${this.server} has no namespace ${this.namespace}`);
  }

  /** Asked beforehand, since a watch that is refused is tried again without end. */
  async requireWatching(resources: Resource[]): Promise<void> {
    const wanted = resources.flatMap((resource) => ['list', 'watch'].map((verb) => ({ verb, resource })));
    const allowed = await Promise.all(wanted.map(({ verb, resource }) => this.may(verb, resource)));
    const missing = wanted.filter((_, index) => !allowed[index]).map(({ verb, resource }) => `${verb} ${resource}`);
    if (missing.length === 0) return;
    throw new Error(`in the namespace ${this.namespace} you lack the right to ${missing.join(', ')}`);
  }

  async may(verb: string, resource: Resource): Promise<boolean> {
    const group = /^\/apis\/([^/]+)/.exec(pathOf(resource))?.[1] ?? '';
    const spec = { resourceAttributes: { namespace: this.namespace, verb, group, resource } };
    const review = await this.kube
      .write<{ status: { allowed: boolean } }>('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', {
        spec,
      })
      .catch((error) => this.#fail(error));
    return review.status.allowed;
  }

  #fail(error: unknown): never {
    const cluster = `the cluster at ${this.server}`;
    if (hasStatus(error, 401)) throw new Error(`${cluster} does not accept your credentials: log in again`);
    if (error instanceof BareHttpError) throw new Error(`${cluster}, or a proxy before it, answered ${error.message}`);
    if (error instanceof ApiError) throw error;
    if (error instanceof LoginError) throw new Error(`cannot log in to ${cluster}: ${error.message}`);
    if (error instanceof SyntaxError) throw new Error(`${cluster} did not answer in JSON`);
    // A host with several addresses fails with an error for each.
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const hasProxy = process.env.HTTPS_PROXY ?? process.env.https_proxy;
    const hint = hasProxy ? "; HTTPS_PROXY is not used, but the kubeconfig's proxy-url is" : '';
    throw new Error(`cannot reach ${cluster}: ${cause}${hint}`);
  }
}
