// A sidecar's grant shows its pod's spec to every pod of the same ServiceAccount, so a spec that seems to hold a
// credential gets neither. A false match costs only the sidecar, and the patterns lean that way.
// No pattern reads more than a few hundred characters from any one place, so the time is linear in the length of the text.
import { allContainers } from '../../lib/kube/fields.ts';
import { CONTEXT } from '../../lib/kube/names.ts';
import type { Action, WireContainer, WirePod } from '../../lib/kube/wire.ts';
import { ownVariables } from './otel-env.ts';

const WORD =
  'pass(?:word|wd|phrase|code)?|pwd|[-_.]pw|secret|token|cred(?:ential)?s?|auth(?:orization)?|cookie|webhook.?url|' +
  '(?:api|access|account|private|app|secret|license|signing|encryption|master)key|[-_.](?:key|pat|dsn)';
const SECRET_NAME = new RegExp(`(?:${WORD})(?![a-z])|^(?:key|pw|pat|dsn)$|password|secret`, 'i');
/** Such a name tells where a credential is, or how it is used. */
const REFERENCE_NAME = new RegExp(
  '(?:name|namespace|file|path|dir|ref|ttl|type|mode|method|length|enabled|endpoint|provider)$|' +
    String.raw`(?<!webhook.?)ur[il]$|[-_.](?:host|port|arn)$|^(?:checksum|vault\.hashicorp\.com)/`,
  'i',
);
/** Nothing, a variable, a command's output, a template, a path, or a switch. */
const REFERENCE =
  /^(?:$|`[a-z]+ |\{\{|(?:Bearer |Basic )?\$(?:[({]|[A-Z_]{2})|\.?\/[a-z.][a-z._-]{0,40}(?:[/\s]|$)|(?:true|false|none|[01])(?:[\s"',]|$))/;

const QUOTE = String.raw`\\?["']?`;
/** `name=value`, `"name": "value"` or `--name value`, found by the word in the name. The `secret:` in an AWS ARN does not count. */
const SETTING = new RegExp(
  String.raw`(?:${WORD})(?![a-z])(?<!:\d{12}:secret)([\w.-]{0,40})${QUOTE}(?:( {0,8}[=:]) {0,8}| {1,8})${QUOTE}(?=(\S.{0,48}))`,
  'gi',
);
const FLAG = /(?:^|\s)--?[\w.-]*$/;
const SHAPES = new RegExp(
  [
    String.raw`://[^\s/:"]{0,128}:(?!\$[({A-Z])[^\s/@"]{1,256}@`,
    String.raw`@tcp\((?<=:(?!\$[({A-Z])[^\s:@]{1,256}@tcp\()`,
    String.raw`oracle:thin:\w{1,128}/[^\s$@]`,
    String.raw`://\w{20,128}@`,
    'PRIVATE KEY',
    String.raw`(?:[Bb]earer |Basic (?![a-z-]{8}))[\w+/.=-]{8}`,
    "(?:IDENTIFIED BY|identified by|PASSWORD|password) '[^$]",
    String.raw`(?:-[fsSLk]{0,4}u|--user)[ =]["']?[^\s:%]{1,64}:(?![$\d]|//)\S`,
    String.raw`(?:mysql|mariadb|sshpass|mongo|login)[^\n;|&]{0,160}? -p ?["']?[^\s$"'-]`,
    String.raw`redis-cli[^\n;|&]{0,160}? -a ["']?[^\s$"']`,
    String.raw`eyJ[\w-]{16}`,
    String.raw`A[KS]IA[A-Z\d]{16}`,
    String.raw`AIza[\w-]{35}`,
    String.raw`(?:gh[opsur]_|github_pat_|glpat-|xox[abeprs]-|[rs]k_live_|dt0c01\.|hvs\.)[\w-]{16}`,
    String.raw`\b(?:sk-[\w-]{32}|(?:hf|npm)_[A-Za-z\d]{32})`,
    String.raw`hooks\.slack\.com/|[?&](?:sig|key|X-Amz-Signature)=[^$]`,
  ].join('|'),
);
/** A whole value that looks drawn at random. Hex does not count, as it is most often a commit or a digest. */
const RANDOM = /^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d+][A-Za-z\d+/=]*$/;

function hasSecretSetting(text: string): boolean {
  SETTING.lastIndex = 0;
  for (let match = SETTING.exec(text); match; match = SETTING.exec(text)) {
    const { 1: suffix = '', 2: separator, 3: value = '', index } = match;
    if (REFERENCE_NAME.test(suffix) || REFERENCE.test(value.replace(/^["']/, ''))) continue;
    if (separator || (!value.startsWith('-') && FLAG.test(text.slice(Math.max(0, index - 48), index + 1)))) return true;
  }
  return false;
}

const inText = (text: string): boolean => SHAPES.test(text) || hasSecretSetting(text);

function inEntry(name: string, value: string | undefined): boolean {
  if (!value) return false;
  if (SECRET_NAME.test(name) && !REFERENCE_NAME.test(name) && !REFERENCE.test(value)) return true;
  return (value.length >= 24 && value.length <= 256 && RANDOM.test(value)) || inText(value);
}

type Literal = { name: string; value?: string | undefined };

function literalsOfAction({ exec, httpGet }: Action): Literal[] {
  return [...(httpGet?.httpHeaders ?? []), { name: '', value: exec?.command?.join(' ') ?? httpGet?.path }];
}

/** A container's variables, its command line, and those of its probes and hooks. */
function literalsOf(container: WireContainer): Literal[] {
  const { env = [], command = [], args = [], lifecycle, livenessProbe, readinessProbe, startupProbe } = container;
  const actions = [lifecycle?.postStart, lifecycle?.preStop, livenessProbe, readinessProbe, startupProbe];
  const others: Literal[] = [{ name: '', value: command.concat(args).join(' ') }];
  for (const action of actions) if (action) others.push(...literalsOfAction(action));
  // The variables that admission gave hold only what the context annotation does.
  return others.concat(ownVariables(env));
}

// Searching costs several times as much as parsing, and a Job's pods come in bursts. So a literal is not searched if the
// last clean pod had the same name and value in that place. This holds the text of one review at most.
let lastClean: Literal[] = [];

/** It reads our sidecar too, as another webhook may add a variable to every container. */
export function holdsSecret({ metadata: { annotations }, spec }: WirePod): boolean {
  const literals: Literal[] = [];
  for (const container of allContainers(spec)) for (const literal of literalsOf(container)) literals.push(literal);
  // Admission writes the context anew, and its CA bundle could match by chance.
  for (const name in annotations) if (name !== CONTEXT) literals.push({ name, value: annotations[name] });
  const isKnown = ({ name, value }: Literal, index: number) =>
    lastClean[index]?.name === name && lastClean[index].value === value;
  if (literals.every(isKnown)) return false;
  if (literals.some((each, index) => !isKnown(each, index) && inEntry(each.name, each.value))) return true;
  // Copies, since the patch is tried on the pod itself.
  lastClean = literals.map(({ name, value }) => ({ name, value }));
  return false;
}
