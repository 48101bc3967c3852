// A sidecar's grant shows its pod's spec to every pod of the same ServiceAccount, so a spec that seems to hold a
// credential gets neither. A false match costs only the sidecar, and the patterns lean that way.
// No pattern reads more than a few hundred characters from any one place, so the time is linear in the length of the text.
import { allContainers } from '../../lib/kube/fields.ts';
import { CONTEXT } from '../../lib/kube/names.ts';
import type { Job } from '../../lib/kube/objects.ts';
import type { Action, WireContainer, WirePod } from '../../lib/kube/wire.ts';
import { ownVariables } from './otel-env.ts';

const WORD =
  'pass(?:word|wd|phrase|code)?|pwd|[-_.]pw|secret|token|cred(?:ential)?s?|auth(?:orization)?|cookie|webhook.?url|' +
  '(?:api|access|account|private|app|license|signing|encryption|master)key|[-_.](?:key|pat|dsn)';
const SECRET_NAME = new RegExp(`(?:${WORD})(?![a-z])|^(?:key|pw|pat|dsn)$|password|secret`, 'i');
/** Such a name tells where a credential is, or how it is used. */
const REFERENCE_NAME =
  /(?:name|file|path|dir|ref|ttl|type|mode|method|length|enabled|endpoint|provider)$|^(?:checksum|vault\.hashicorp\.com)\//i;
/** Nothing, a variable, a path, or a switch. */
const REFERENCE =
  /^(?:$|(?:Bearer |Basic )?\$(?:[({]|[A-Z_]{2})|\.?\/[a-z.][a-z._-]{0,40}(?:[/\s]|$)|(?:true|false|none|[01])(?:[\s"',]|$))/;

const QUOTE = String.raw`\\?["']?`;
/** `name=value`, `"name": "value"` or `--name value`, found by the word in the name. */
const SETTING = new RegExp(
  String.raw`(?:${WORD})(?![a-z])([\w.-]{0,40})${QUOTE}(?:( {0,8}[=:]) {0,8}| {1,8})${QUOTE}(?=(\S.{0,48}))`,
  'gi',
);
const FLAG = /(?:^|\s)--?[\w.-]*$/;
const SHAPES = new RegExp(
  [
    String.raw`://[^\s/:@]{0,128}:(?!\$[({A-Z])[^\s/@]{1,256}@`,
    String.raw`://\w{20,128}@`,
    'PRIVATE KEY',
    String.raw`(?:[Bb]earer|Basic) [\w+/.=-]{8}`,
    "(?:IDENTIFIED BY|identified by|PASSWORD|password) '[^$]",
    String.raw`(?:-u|--user)[ =]["']?[^\s:]{1,64}:(?![$\d])\S`,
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

type Test = (name: string, value: string | undefined) => boolean;

function inAction({ exec, httpGet }: Action, test: Test): boolean {
  const inHeaders = httpGet?.httpHeaders?.some(({ name, value }) => test(name, value));
  return inHeaders || test('', exec?.command?.join(' ') ?? httpGet?.path);
}

/** Whether the test holds for any literal of a container: a variable, the command line, a probe's or a hook's. */
function someLiteral(container: WireContainer, test: Test): boolean {
  const { env = [], command = [], args = [], lifecycle, livenessProbe, readinessProbe, startupProbe } = container;
  for (const { name, value } of env) if (test(name, value)) return true;
  if (test('', command.concat(args).join(' '))) return true;
  const actions = [lifecycle?.postStart, lifecycle?.preStop, livenessProbe, readinessProbe, startupProbe];
  return actions.some((action) => action && inAction(action, test));
}

/** A number made from each literal's length and its last character, which costs nothing for each byte. */
function outlineOf(containers: WireContainer[]): number {
  let outline = 0;
  const mix = (name: string, value = '') => {
    const part = (value.length << 16) ^ (name.length << 8) ^ (value ? value.charCodeAt(value.length - 1) : 0);
    outline = (Math.imul(outline, 31) + part) | 0;
    return false;
  };
  for (const container of containers) someLiteral(container, mix);
  return outline;
}

// Searching costs several times as much as parsing. A Job's pods are made from one template, whose containers cannot
// change, so a sibling is searched again only if an earlier webhook gave it another outline.
const cleanOutlines = new WeakMap<Job, number>();

function inContainers({ spec }: WirePod, job: Job | undefined): boolean {
  const containers = allContainers(spec);
  const outline = outlineOf(containers);
  if (job && cleanOutlines.get(job) === outline) return false;
  // The variables that admission gave hold only what the context annotation does.
  const isFound = containers.some((each) => someLiteral({ ...each, env: ownVariables(each.env ?? []) }, inEntry));
  if (job && !isFound) cleanOutlines.set(job, outline);
  return isFound;
}

/**
 * It reads our sidecar too, as another webhook may add a variable to every container. `siblingsOf` is the Job whose
 * template the pod is fresh from; without it, nothing is taken from the search of an earlier pod.
 */
export function holdsSecret(pod: WirePod, siblingsOf?: Job): boolean {
  const { annotations } = pod.metadata;
  for (const name in annotations) {
    // Admission writes this one anew, and its CA bundle could match by chance.
    if (name !== CONTEXT && inEntry(name, annotations[name])) return true;
  }
  return inContainers(pod, siblingsOf);
}
