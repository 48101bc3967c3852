import { readFile } from 'node:fs/promises';
import { type Kube, pathOf } from '../../../lib/kube/client.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Credentials } from '../../../lib/otlp/collector.ts';
import { headerFlaw } from '../../../lib/otlp/headers.ts';
import type { CredentialSource } from '../../policy/destination.ts';

/** A setting that its owner has to correct. The message is safe to show to them. */
export class CredentialsError extends Error {}

/** Values are trimmed, as `echo key | base64` ends them with a new line. */
function headersIn(name: string, data: Record<string, string>): Record<string, string> {
  const entries = Object.entries(data).map(([header, encoded]) => {
    const value = Buffer.from(encoded, 'base64').toString().trim();
    const flaw = headerFlaw(header, value);
    if (flaw) throw new CredentialsError(`the header ${header} in the Secret ${name} ${flaw}`);
    return [header.toLowerCase(), value];
  });
  return Object.fromEntries(entries);
}

async function readSecret(kube: Kube, namespace: string, name: string): Promise<Credentials> {
  try {
    const { data = {} } = await kube.get<{ data?: Record<string, string> }>(pathOf('secrets', namespace, name));
    return { headers: headersIn(name, data) };
  } catch (error) {
    if (hasStatus(error, 404)) throw new CredentialsError(`the Secret ${name} does not exist`);
    if (!hasStatus(error, 403)) throw error;
    throw new CredentialsError(`jobtracer may not read the Secret ${name}; bind a Role that allows get on it`);
  }
}

export async function readCredentials(kube: Kube, source: CredentialSource | undefined): Promise<Credentials> {
  if (!source) return {};
  if (source.from === 'secret') return readSecret(kube, source.namespace, source.name);
  const [cert, key] = await Promise.all(
    [source.certFile, source.keyFile].map((file) => file && readFile(file, 'utf8')),
  );
  return { headers: source.headers, cert, key };
}
