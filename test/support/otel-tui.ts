// otel-tui embeds the OpenTelemetry Collector's OTLP receiver, and shows what that took only on a terminal.
import { spawn } from 'node:child_process';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { TOOLS } from '../cluster/layout.ts';
import { listenOn } from './listen.ts';
import { DEFAULT_HOST as host } from './receiver.ts';
import { until } from './until.ts';

const MOVE = `${String.fromCharCode(27)}\\[(\\d+);(\\d+)H`;

/** The program redraws only the cells that change, so its output is laid out as a terminal would. */
function screenOf(output) {
  const rows: string[][] = [];
  const [, ...parts] = output.split(new RegExp(MOVE));
  for (let at = 0; at < parts.length; at += 3) {
    const [row, column, text] = parts.slice(at, at + 3);
    rows[row] ??= [];
    for (const [offset, cell] of [...stripVTControlCharacters(text)].entries())
      rows[row][Number(column) + offset] = cell;
  }
  return rows.map((cells) => Array.from(cells, (cell) => cell ?? ' ').join('')).join('\n');
}

/** Runs it until the test `t` ends. */
export async function startOtelTui(t) {
  const free = await Promise.all([0, 1].map(() => listenOn(createServer(), { host })));
  for (const { close } of free) close();
  const [grpc, http] = free.map(({ port }) => port);
  const flags = `--host ${host} --grpc ${grpc} --http ${http} --disable-internal-metrics`;
  const command = `stty cols 200 rows 50; exec "$OTEL_TUI" ${flags}`;
  const env = { ...process.env, TERM: 'xterm', SHELL: '/bin/sh', OTEL_TUI: join(TOOLS, 'bin/otel-tui') };
  const terminal = spawn('script', ['--quiet', '--flush', '--command', command, '/dev/null'], { env });
  t.teardown(() => terminal.kill());
  let output = '';
  terminal.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  await until('otel-tui to listen', () => fetch(`http://${host}:${http}`));
  return {
    endpoints: { grpc: `http://${host}:${grpc}`, 'http/protobuf': `http://${host}:${http}` },
    press: (keys) => terminal.stdin.write(keys),
    /** Waits until the screen matches, and gives it. */
    shows: (pattern) =>
      until(`otel-tui to show ${pattern}`, () => {
        const screen = screenOf(output);
        if (!pattern.test(screen)) throw new Error(screen);
        return screen;
      }),
  };
}
