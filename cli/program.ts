// Each command is loaded when it is run, so that --help is quick.
import { Command, InvalidArgumentError, Option } from 'commander';
import { clean, clip, messageOf } from '../lib/text.ts';
import manifest from '../package.json' with { type: 'json' };

const LONGEST_ERROR = 4096;

function podCount(text: string): number {
  if (!/^(\d+|all)$/.test(text)) throw new InvalidArgumentError('It must be a whole number, or all.');
  return text === 'all' ? Number.POSITIVE_INFINITY : Number(text);
}

function instant(text: string): number {
  const [, date = ''] = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  const time = Date.parse(text);
  // Date takes 30 February for a day in March.
  if (date && time >= 0 && new Date(date).toISOString().startsWith(date)) return time;
  throw new InvalidArgumentError('It must be a time with its offset, such as 2027-01-31T03:00:00Z, or a date.');
}

const output = () => new Option('-o, --output <format>', 'the output format').choices(['text', 'json']).default('text');
const collect = (value: string, earlier: string[] = []) => [...earlier, ...value.split(',')];

const isPlugin = /kubectl-jobtracer[^/\\]*$/.test(process.argv[1] ?? '');
const program = new Command(isPlugin ? 'kubectl jobtracer' : 'jobtracer')
  .description(manifest.description)
  .version(manifest.version)
  .option('-n, --namespace <name>', "the namespace (default: the context's)")
  .option('--context <name>', 'the kubeconfig context to use')
  .option('--kubeconfig <file>', 'the kubeconfig file to use')
  .configureHelp({ showGlobalOptions: true });

program
  .command('show')
  .description("draw a Job's waterfall from the cluster, with nothing installed there")
  .argument('<job>', 'NAME, job/NAME, or cronjob/NAME for its newest Job')
  .argument('[name]', 'the name, after the word job or cronjob')
  .option('-w, --watch', 'draw again at each change, until the Job has ended')
  .option('--pods <count>', 'how many pods to draw before folding the rest, or all', podCount, 5)
  .addOption(output())
  .action(async (job, name, _, command) => {
    const { show } = await import('./show/command.ts');
    await show(name ? `${job}/${name}` : job, command.optsWithGlobals());
  });

program
  .command('explain')
  .description('say whether and how the Jobs and CronJobs in a file would be traced')
  .requiredOption('-f, --filename <file>', 'a YAML or JSON file, a folder, or - for standard input', collect)
  .option('--no-patch', 'leave out the patch')
  .option('--at <time>', "give a CronJob's next runs after this time (default: now)", instant)
  .option('--offline', 'ask no cluster, and assume the defaults')
  .addOption(output())
  .action(async (_, command) => (await import('./explain/command.ts')).explain(command.optsWithGlobals()));

program
  .command('serve')
  .description('run the service, or with --collector trace one namespace from here')
  .option('--collector <url>', "send the namespace's traces here, and change nothing in the cluster")
  .action(async (_, command) => (await import('./serve.ts')).runServe(command.optsWithGlobals()));

function fail(error: unknown): never {
  const lines = clean(clip(messageOf(error), LONGEST_ERROR)).split('\n');
  console.error(`jobtracer: ${lines.flatMap((line) => line.trim() || []).join(' ')}`);
  process.exit(1);
}

// A reader such as `head` may close the pipe early, which is no error.
process.stdout.on('error', (error) => (error.code === 'EPIPE' ? process.exit(0) : fail(error)));
program.parseAsync().catch(fail);
