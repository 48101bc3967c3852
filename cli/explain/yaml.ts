// YAML as kubectl reads it. js-yaml 4, like Go's parser, takes continuation lines that stricter parsers refuse.
import { FAILSAFE_SCHEMA, load, Type, YAMLException } from 'js-yaml';
import { messageOf } from '../../lib/text.ts';
import { type Allowance, MOST_DEPTH } from './limits.ts';

export interface Document {
  line: number;
  value: unknown;
  /** Ends an error's message with its likely cause, if the text shows one. Otherwise it is empty. */
  hint: string;
}

// A %TAG directive can put one long prefix before every tag.
const LONGEST_TAG = 256;
const MERGE = '\0<<';

const scalar = (name: string, pattern: RegExp, construct: (text: string) => unknown) =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', resolve: (text) => pattern.test(text ?? ''), construct });

function toNumber(text: string): number {
  const digits = text.replace(/^[-+]|_/g, '');
  return (text.startsWith('-') ? -1 : 1) * Number(digits.replace(/^0(?=[0-7]+$)/, '0o'));
}

function checkTag(_value: unknown, tag = ''): true {
  if (tag.length > LONGEST_TAG) throw new Error(`a tag is longer than ${LONGEST_TAG} characters`);
  return true;
}

let merges = 0;

const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(~|null|Null|NULL|)$/, () => null),
    scalar('bool', /^([yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF)$/, (text) =>
      /^(y|t|on)/i.test(text),
    ),
    scalar('int', /^[-+]?(\d[\d_]*|0[xX]_*[\da-fA-F][\da-fA-F_]*|0[oO][0-7]+|0[bB][01]+)$/, toNumber),
    scalar('float', /^[-+]?(\.\d+|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?$/, (text) =>
      Number.isFinite(toNumber(text)) ? toNumber(text) : text,
    ),
    // Each `<<` becomes a distinct key and keeps its position, because in kubectl a merge overrides earlier keys.
    scalar('ordered-merge', /^<<$/, () => `${MERGE}${merges++}`),
  ],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map(
    (kind) => new Type('', { kind, multi: true, resolve: checkTag }),
  ),
});

/** A mapping's entries, with those of each merged mapping in the place of its `<<`. A later entry overrides. */
function entriesOf(mapping: object, entries: [string, unknown][] = []): [string, unknown][] {
  // An object lists numeric keys first, wherever they were written. They go last here, as most keys follow the merge.
  const { named = [], numeric = [] } = Object.groupBy(Object.entries(mapping), ([key]) =>
    /^\d+$/.test(key) ? 'numeric' : 'named',
  );
  for (const [key, value] of named.concat(numeric)) {
    if (!key.startsWith(MERGE)) entries.push([key, value]);
    else for (const source of [value].flat().reverse()) entriesOf(mergeable(source), entries);
  }
  return entries;
}

function mergeable(source: unknown): object {
  if (typeof source === 'object' && source && !Array.isArray(source)) return source;
  throw new Error('<< needs a mapping to merge');
}

/** A copy with its merges done, and no part shared. */
function expanded(value: unknown): unknown {
  if (typeof value === 'string' && value.startsWith(MERGE)) return '<<';
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(expanded);
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, expanded(item)]));
}

// Text that was copied from a web page or a chat brings these along, and the parser's error does not name them.
const PASTED: [pattern: RegExp, cause: string][] = [
  [/^ {0,3}(```|~~~)/, 'is a Markdown fence: remove it'],
  [/^\s*\/[/*]/, 'is a comment that neither JSON nor YAML allows: remove it'],
  [/^[ \t-]*\u00a0|^[^#]*([:,]\u00a0|\u00a0([:#]|$))/, 'has a no-break space (U+00A0): type a plain space there'],
];

function hintFor(lines: string[], offset: number): string {
  for (const [index, line] of lines.entries()) {
    const cause = PASTED.find(([pattern]) => pattern.test(line))?.[1];
    if (cause) return `; line ${offset + index + 1} ${cause}`;
  }
  return '';
}

/** The parser's own words, without the text that it quotes. */
const causeOf = (error: unknown): string | undefined =>
  (error instanceof YAMLException ? error.reason : messageOf(error)).split(/ ["!]|: /, 1)[0];

/** kubectl cuts a file at its separators before it parses anything. */
export function yamlDocuments(text: string, file: string, allowance: Allowance): Document[] {
  let linesBefore = 0;
  return text.split(/(?<=^|\n)\ufeff?---[ \t]*(?:#[^\n]*)?(?=\n|$)\n?\ufeff?/).map((part) => {
    const offset = linesBefore;
    const lines = part.split('\n');
    linesBefore += lines.length;
    const firstContent = lines.findIndex((each) => /^\s*[^\s#]/.test(each));
    const line = offset + 1 + Math.max(0, firstContent);
    const hint = hintFor(lines, offset);
    function reading<T>(step: () => T): T {
      try {
        return step();
      } catch (error) {
        const at = error instanceof YAMLException && error.mark ? offset + 1 + error.mark.line : line;
        throw new Error(`${file}:${at}: not valid YAML or JSON: ${causeOf(error)}${hint}`);
      }
    }
    const options = { schema, json: true, maxDepth: MOST_DEPTH };
    const shared = reading(() => load(part, options) ?? null);
    // Counted before it is copied, because aliases multiply, and one may refer to itself.
    allowance.spend(shared, `${file}:${line}`);
    return { line, value: reading(() => expanded(shared)), hint };
  });
}
