import { Cluster, type ClusterOptions } from '../cluster.ts';
import { canvasOfOutput, openScreen } from '../terminal.ts';
import { fit, harmless } from '../text.ts';
import { parseTarget, readStory } from './read.ts';
import { asJson, asText } from './report.ts';
import type { Story } from './story.ts';

interface Options extends ClusterOptions {
  watch?: boolean;
  pods: number;
  output: 'text' | 'json';
}

type Ticks = AsyncIterable<string | undefined>;

function render(story: Story, { output, pods, watch }: Options): string {
  const snapshot = story.snapshot(Date.now());
  if (output === 'text') return asText(snapshot, pods, canvasOfOutput());
  return JSON.stringify(asJson(snapshot), null, watch ? 0 : 2);
}

const lostTouch = (trouble: string) => harmless(`This may be out of date, as a watch failed: ${trouble}`);

async function redraw(story: Story, ticks: Ticks, options: Options): Promise<void> {
  let screen: ReturnType<typeof openScreen> | undefined;
  for await (const trouble of ticks) {
    screen ??= openScreen();
    screen.draw((trouble ? `${fit(lostTouch(trouble), canvasOfOutput().width)}\n` : '') + render(story, options));
  }
  screen?.close();
  console.log(render(story, options));
}

/** For a pipe: the whole again at each change, but not for the mere passing of time. */
async function append(story: Story, ticks: Ticks, options: Options): Promise<void> {
  let printed: string | undefined;
  let reported: string | undefined;
  function printIfChanged(): void {
    const timeless = JSON.stringify(story.snapshot(0));
    if (timeless !== printed) console.log((printed && options.output === 'text' ? '\n' : '') + render(story, options));
    printed = timeless;
  }
  for await (const trouble of ticks) {
    if (trouble && trouble !== reported) console.error(lostTouch(trouble));
    reported = trouble;
    printIfChanged();
  }
  printIfChanged();
}

export async function show(text: string, options: Options): Promise<void> {
  const target = parseTarget(text);
  const cluster = new Cluster(options);
  const story = await readStory(cluster, target);
  if (!options.watch) {
    // Nothing more will be heard, so nothing is waited for.
    story.advance(Number.POSITIVE_INFINITY);
    return console.log(render(story, options));
  }

  const { follow } = await import('./watch.ts');
  const interrupted = new AbortController();
  for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
    process.once(signal, () => {
      process.exitCode = code;
      interrupted.abort();
    });
  }
  const canRedraw = process.stdout.isTTY && process.env.TERM !== 'dumb' && options.output === 'text';
  await (canRedraw ? redraw : append)(story, follow(cluster, story, interrupted.signal), options);
  // A list under way, or a watch's pause between two tries, would keep the process for up to a minute.
  process.stdout.write('', () => process.exit());
}
