// Reads manifests as kubectl does. No error quotes the text, since a file may hold Secrets beside its Jobs.
import { existsSync, globSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../lib/text.ts';
import { type Document, yamlDocuments } from './yaml.ts';

export interface Manifest {
  /** The file, and the line on which its document starts, and its place in a List. */
  place: string;
  apiVersion: string;
  kind: string;
  object: unknown;
}

/** Objects one after the other, as jq prints them. Nothing, if the text is not that. */
function jsonDocuments(text: string): Document[] | undefined {
  const documents: Document[] = [];
  let [depth, start, line, firstLine] = [0, 0, 1, 1];
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}\n]/g)) {
    if (token === '\n') line++;
    if (token === '{' && depth++ === 0) firstLine = line;
    if (token !== '}' || --depth > 0) continue;
    try {
      documents.push([firstLine, JSON.parse(text.slice(start, index + 1))]);
    } catch {
      return undefined;
    }
    start = index + 1;
  }
  return text.slice(start).trim() ? undefined : documents;
}

function manifestsIn(value: unknown, place: string, implied: object = {}): Manifest[] {
  if (value === null) return [];
  const { apiVersion, kind, items } = { ...implied, ...(value as object) } as Record<string, unknown>;
  if (typeof kind !== 'string' || typeof apiVersion !== 'string') {
    throw new Error(`${place}: not a Kubernetes object, which needs an apiVersion and a kind`);
  }
  if (!Array.isArray(items)) return [{ place, apiVersion, kind, object: value }];
  // The API server leaves both out of the items of a JobList.
  const ofItems = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return items.flatMap((item, index) => manifestsIn(item, `${place}, item ${index + 1}`, ofItems));
}

export function parseManifests(bytes: Buffer, file: string): Manifest[] {
  // Windows PowerShell redirects into UTF-16. The decoder drops any byte order mark.
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
  const documents = jsonDocuments(text) ?? yamlDocuments(text, file);
  return documents.flatMap(([line, value]) => manifestsIn(value, `${file}:${line}`));
}

const unreadable = (path: string) => (error: NodeJS.ErrnoException) => {
  throw new Error(`cannot read ${path}: ${error.code === 'ENOENT' ? 'no such file' : messageOf(error)}`);
};

async function filesAt(path: string): Promise<string[]> {
  if (!(await stat(path).catch(unreadable(path))).isDirectory()) return [path];
  const entries = await readdir(path, { withFileTypes: true }).catch(unreadable(path));
  return entries
    .filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/.test(entry.name))
    .map(({ name }) => join(path, name));
}

/** Takes a file, a folder, a pattern or `-`. */
export async function readManifests(path: string): Promise<Manifest[]> {
  if (path === '-') return parseManifests(await buffer(process.stdin), 'stdin');
  if (/^https?:\/\//.test(path)) throw new Error('-f takes no URL: pipe the download into -f -');
  const matches = existsSync(path) ? [] : globSync(path).sort();
  const files = (await Promise.all((matches.length > 0 ? matches : [path]).map(filesAt))).flat();
  const manifests: Manifest[][] = [];
  // One at a time, as a folder may hold more files than a process may have open.
  for (const file of files) manifests.push(parseManifests(await readFile(file).catch(unreadable(file)), file));
  return manifests.flat();
}
