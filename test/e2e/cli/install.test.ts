import { cpSync, existsSync, readdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { commandAt, scratchFolder } from '../../support/command.ts';
import { ended, job, namespace, ROOT, run, spansUntil, startReceiver, until } from '../../support/index.ts';

// The cluster's network has no way out, so npm works from the cache that `make setup` filled.
const env = {
  ...process.env,
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};
const npm = (cwd, ...args) => run('npm', args, { cwd, env });

/** A git repository of what the package is made from, as it is now. */
async function repository() {
  const cwd = scratchFolder();
  const paths = [
    'package.json',
    'package-lock.json',
    '.npmrc',
    '.gitignore',
    'scripts',
    'cli',
    'sidecar',
    'lib',
    'webhook',
  ];
  for (const path of paths) cpSync(join(ROOT, path), join(cwd, path), { recursive: true });
  const git = (...args) => run('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd });
  await git('init');
  await git('add', '.');
  await git('commit', '--no-verify', '--no-gpg-sign', '--message=Copy');
  return cwd;
}

async function assertWorks(t, modules, bin) {
  t.strictSame(
    readdirSync(modules).filter((name) => !name.startsWith('.')),
    ['jobtracer'],
    'no library is installed',
  );
  t.notOk(existsSync(join(modules, 'jobtracer/node_modules')));
  const [ns, receiver] = await Promise.all([namespace(t, { labelled: false }), startReceiver(t, { protocol: 'grpc' })]);
  const jobtracer = commandAt(join(bin, 'jobtracer'));
  const options = { cwd: scratchFolder(), env: { PATH: bin + delimiter + process.env.PATH } };

  const serving = jobtracer.start(
    t,
    ['serve', '-n', ns.name, '--collector', receiver.endpoint.replace('http', 'grpc')],
    options,
  );
  await until('it to be ready', () => serving.output.includes(' ready '));
  const created = await ended(await ns.run('hello'));
  const [{ traceId }] = await spansUntil(created, (spans) => spans.length > 0, receiver);
  const plugin = commandAt('kubectl', 'jobtracer');
  t.match(await plugin(['show', 'hello', '-n', ns.name], options), traceId);
  t.match(await plugin(['--help'], options), /^Usage: kubectl jobtracer /);
  const input = JSON.stringify(job('next'));
  t.match(await jobtracer(['explain', '-f', '-', '-n', ns.name], { ...options, input }), 'no (namespace-not-traced)');
}

t.jobs = 2;

t.test('installed from npm pack', async (t) => {
  const [source, prefix] = [await repository(), scratchFolder()];
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  const tarball = (await npm(source, 'pack')).split('\n').at(-1);
  await npm(prefix, 'install', '--global', `--prefix=${prefix}`, join(source, tarball));
  await assertWorks(t, join(prefix, 'lib/node_modules'), join(prefix, 'bin'));
});

t.test('installed from a git URL', async (t) => {
  const [source, prefix] = [await repository(), scratchFolder()];
  await npm(prefix, 'install', '--global', `--prefix=${prefix}`, `git+file://${source}`);
  await assertWorks(t, join(prefix, 'lib/node_modules'), join(prefix, 'bin'));
});
