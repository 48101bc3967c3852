// The client library's own search differs from kubectl's: of several files it lets the last choose the context,
// and it fails on one that is missing. A command that looks at another cluster than kubectl does would mislead.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../text.ts';

export interface KubeconfigChoice {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

function readKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file, { onInvalidEntry: 'filter' });
    return config;
  } catch (error) {
    // The parser's message quotes the lines around the fault, and those may hold a key.
    const { mark, code } = error as { mark?: { line: number }; code?: string };
    if (!mark && !code) return config;
    const cause = mark ? `line ${mark.line + 1} is not valid YAML` : messageOf(error);
    throw new Error(`cannot read the kubeconfig ${file}: ${cause}`);
  }
}

function filesFor({ kubeconfig }: KubeconfigChoice): string[] {
  if (kubeconfig) return [kubeconfig];
  const listed = process.env.KUBECONFIG ? process.env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube/config')];
  return listed.filter((file) => existsSync(file));
}

/** As kubectl chooses: the named file, KUBECONFIG, the home folder, or the pod's ServiceAccount. */
export function loadKubeConfig(choice: KubeconfigChoice): KubeConfig {
  const files = filesFor(choice);
  const parts = files.map(readKubeconfig);
  const config = new KubeConfig();
  if (parts.length > 0) {
    // A name is looked up from the front, so the first file that has it wins.
    config.loadFromOptions({
      clusters: parts.flatMap((part) => part.clusters),
      users: parts.flatMap((part) => part.users),
      contexts: parts.flatMap((part) => part.contexts),
      currentContext: parts.find((part) => part.currentContext)?.currentContext,
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw new Error('found no kubeconfig: set KUBECONFIG, or name one with --kubeconfig');

  if (choice.context) config.setCurrentContext(choice.context);
  const name = config.getCurrentContext();
  const subject = `the kubeconfig ${files.join(delimiter)}`.trim();
  if (!name) throw new Error(`${subject} has no current context: name one with --context`);
  if (!config.getContextObject(name)) throw new Error(`${subject} has no context "${name}"`);
  if (!config.getCurrentCluster()) throw new Error(`${subject} has no cluster for the context "${name}"`);
  return config;
}
