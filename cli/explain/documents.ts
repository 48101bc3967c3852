// Reads manifests as kubectl does. No error quotes the text, since a file may hold Secrets beside its Jobs.
import { createReadStream, existsSync, globSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { messageOf } from '../../lib/text.ts';
import { type Allowance, inputAllowance, MOST_BYTES, MOST_VALUES, SIZE_LIMIT } from './limits.ts';
import { type Document, yamlDocuments } from './yaml.ts';

export interface Manifest extends Pick<Document, 'hint'> {
  /** The file, and the line on which its document starts, and its place in a List. */
  place: string;
  apiVersion: string;
  kind: string;
  object: unknown;
}

// An API group's name has 253 characters at most, and a version or a kind 63.
const isTypeName = (name: unknown): name is string => typeof name === 'string' && name.length <= 317;

/** Where each outermost pair of braces ends, and the line on which it begins. Braces in JSON strings do not count. */
function* outerBraces(text: string): Generator<{ line: number; end: number }> {
  let [depth, line, firstLine, isInString] = [0, 1, 1, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{}\n]/g)) {
    if (token === '\n') line++;
    if (token === '"') isInString = !isInString;
    if (isInString) continue;
    if (token === '{' && depth++ === 0) firstLine = line;
    if (token === '}' && --depth <= 0) yield { line: firstLine, end: index + 1 };
  }
}

/** JSON objects one after the other, as jq prints them, or undefined if the text is anything else. */
function jsonDocuments(text: string, file: string, allowance: Allowance): Document[] | undefined {
  const documents: Document[] = [];
  let start = 0;
  for (const { line, end } of outerBraces(text)) {
    try {
      documents.push({ line, value: JSON.parse(text.slice(start, end)), hint: '' });
    } catch {
      return undefined;
    }
    // These are enough for the allowance to refuse the file.
    start = documents.length > MOST_VALUES ? text.length : end;
    if (start === text.length) break;
  }
  if (text.slice(start).trim()) return undefined;
  for (const { line, value } of documents) allowance.spend(value, `${file}:${line}`);
  return documents;
}

function manifestsIn(value: unknown, place: string, hint: string, implied: object = {}): Manifest[] {
  if (value === null) return [];
  const fields: Record<string, unknown> = { ...implied, ...(typeof value === 'object' && value) };
  const { apiVersion, kind, items } = fields;
  if (!isTypeName(kind) || !isTypeName(apiVersion)) {
    throw new Error(`${place}: not a Kubernetes object, which needs an apiVersion and a kind${hint}`);
  }
  if (!Array.isArray(items)) return [{ place, hint, apiVersion, kind, object: value }];
  // The API server leaves the apiVersion and the kind out of the items of a JobList.
  const ofItems = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return items.flatMap((item, index) => manifestsIn(item, `${place}, item ${index + 1}`, hint, ofItems));
}

export function parseManifests(bytes: Buffer, file: string, allowance = inputAllowance()): Manifest[] {
  // Windows PowerShell redirects into UTF-16. The decoder drops any byte order mark.
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
  const documents = jsonDocuments(text, file, allowance) ?? yamlDocuments(text, file, allowance);
  return documents.flatMap(({ line, value, hint }) => manifestsIn(value, `${file}:${line}`, hint));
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

async function filesNamedBy(path: string): Promise<string[]> {
  if (path === '-') return [path];
  if (/^https?:\/\//.test(path)) throw new Error('-f takes no URL: pipe the download into -f -');
  const matches = existsSync(path) ? [] : globSync(path).sort();
  return (await Promise.all((matches.length > 0 ? matches : [path]).map(filesAt))).flat();
}

/** Stops reading once it has more than `most` bytes, as a pipe may have no end. */
async function readUpTo(stream: Readable, most: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > most) break;
  }
  return Buffer.concat(chunks);
}

export const nameOfInput = (path: string): string => (path === '-' ? 'stdin' : path);

/** Each path is a file, a folder, a pattern or `-`. All are read before any is parsed, so too much is refused at once. */
export async function readManifests(paths: string[]): Promise<Manifest[]> {
  const inputs: [bytes: Buffer, name: string][] = [];
  let room = MOST_BYTES;
  // One at a time, as a folder may hold more files than a process may have open.
  for (const file of new Set((await Promise.all(paths.map(filesNamedBy))).flat())) {
    const name = nameOfInput(file);
    const bytes = await readUpTo(file === '-' ? process.stdin : createReadStream(file), room).catch(unreadable(name));
    room -= bytes.length;
    if (room < 0) throw new Error(`${name}: the input is past the limit of ${SIZE_LIMIT}, for all files together`);
    inputs.push([bytes, name]);
  }
  const allowance = inputAllowance();
  return inputs.flatMap(([bytes, name]) => parseManifests(bytes, name, allowance));
}
