// Bundles the sidecar and the command line into dist/, or the folder given, with no need of node_modules.
// That is why package.json has only devDependencies: installing the package fetches no library.
// Plain JavaScript, because npm runs it at install time under whatever Node the user has.
import { chmod, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const outdir = resolve(process.argv[2] ?? join(root, 'dist'));

/** OpenTelemetry loads gRPC through createRequire, which esbuild does not follow. A plain require stays lazy. */
const followLazyRequires = {
  name: 'follow-lazy-requires',
  setup(bundler) {
    bundler.onLoad({ filter: /@opentelemetry[\\/].*\.mjs$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8'))
        .replace(/^import \{ __require \}.*$/m, '')
        .replaceAll('__require(', 'require('),
    }));
  },
};

/** With code splitting, `import()` of a CommonJS package gives only a default export. OpenTelemetry wants names. */
const nameGrpcExports = {
  name: 'name-grpc-exports',
  setup(bundler) {
    bundler.onResolve({ filter: /^@grpc\/grpc-js$/ }, ({ path, kind }) =>
      kind === 'dynamic-import' ? { path, namespace: 'named' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'named' }, async ({ path }) => ({
      contents: `export const { ${Object.keys((await import(path)).default)} } = require('${path}');`,
      resolveDir: root,
    }));
  },
};

const common = {
  absWorkingDir: root,
  outdir,
  bundle: true,
  metafile: true,
  platform: 'node',
  target: 'node24',
  plugins: [followLazyRequires, nameGrpcExports],
  // Node prints the whole line of an uncaught error.
  lineLimit: 200,
  logLevel: 'warning',
};

/** Node keeps 5 MiB from merely compiling the exporters, so each is a file of its own, read at the first export. */
const leaveOutExporters = {
  name: 'leave-out-exporters',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/spans-(grpc|http)\.ts$/ }, ({ path, kind }) =>
      kind === 'dynamic-import' ? { path: path.replace(/spans-(.*)\.ts/, '$1.cjs'), external: true } : undefined,
    );
  },
};

// CommonJS, since Node's loader of ES modules takes more memory than the sidecar's own code.
const sidecar = {
  entryPoints: { main: 'sidecar/main.ts', grpc: 'lib/otlp/spans-grpc.ts', http: 'lib/otlp/spans-http.ts' },
  outdir: join(outdir, 'sidecar'),
  plugins: [...common.plugins, leaveOutExporters],
  supported: { 'dynamic-import': false },
  outExtension: { '.js': '.cjs' },
  format: 'cjs',
  minify: true,
};

const commandLine = {
  entryPoints: { jobtracer: 'cli/main.ts' },
  format: 'esm',
  splitting: true,
  // Names are kept for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  // The CommonJS packages in the bundle need a require for Node's own modules. Old Nodes must get past it.
  banner: {
    js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
  },
};

if (!process.argv[2]) await rm(outdir, { recursive: true, force: true });
await Promise.all(
  [sidecar, commandLine].map(async (target) => {
    const options = { ...common, ...target };
    const { metafile } = await build(options);
    await writeFile(join(options.outdir, 'THIRD-PARTY.txt'), await licencesOf(root, Object.keys(metafile.inputs)));
  }),
);
await writeFile(join(outdir, 'package.json'), '{ "type": "module" }\n');
await chmod(join(outdir, 'jobtracer.js'), 0o755);
