import type { Requirement } from '../../lib/kube/objects.ts';
import type { WireObject } from '../../lib/kube/wire.ts';
import type { Runtime } from '../runtime.ts';
import { followFlags } from './flagged.ts';

export interface Node extends WireObject {
  spec?: { taints?: Pick<Requirement, 'key'>[] };
  status?: { nodeInfo?: { kubeletVersion?: string } };
}

/** The nodes that cannot run a native sidecar: the name of each, by UID. */
export type UnfitNodes = Record<'virtual' | 'old', Map<string, string>>;

export const VIRTUAL_TAINTS = ['virtual-kubelet.io/provider', 'azure.com/aci'];
export const VIRTUAL_TYPE = 'virtual-kubelet';
// Native sidecars are on by default from Kubernetes 1.29.
const FIRST_FIT_MINOR = 29;

export const noUnfitNodes = (): UnfitNodes => ({ virtual: new Map(), old: new Map() });

/** A virtual node is never counted as old: it reports any version, and only pods that ask for it go there. */
export function unfitnessOf({ metadata, spec, status }: Node): keyof UnfitNodes | undefined {
  if (metadata.labels?.type === VIRTUAL_TYPE || spec?.taints?.some(({ key }) => VIRTUAL_TAINTS.includes(key)))
    return 'virtual';
  const minor = /^v1\.(\d+)\./.exec(status?.nodeInfo?.kubeletVersion ?? '')?.[1];
  return Number(minor) < FIRST_FIT_MINOR ? 'old' : undefined;
}

export class Nodes {
  readonly unfit = noUnfitNodes();
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Resolves within a few seconds, even if the nodes cannot be read. */
  start(): Promise<void> {
    return followFlags(this.#runtime, 'nodes', unfitnessOf, ({ metadata: { name, uid } }, kind, isUnfit) => {
      if (isUnfit) this.unfit[kind].set(uid, name);
      else this.unfit[kind].delete(uid);
    });
  }
}
