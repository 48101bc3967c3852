import t from 'tap';
import { container, isDelivered, namespace, podOf, recipe, untilObject } from '../support/index.ts';
import { startOtelTui } from '../support/otel-tui.ts';

t.jobs = 2;

// The recipe posts JSON, which only the HTTP port takes.
const CASES = [
  { protocol: 'grpc', script: 'true', ownSpans: [] },
  { protocol: 'http/protobuf', script: recipe('A shell script'), ownSpans: ['query'] },
];

for (const { protocol, script, ownSpans } of CASES) {
  t.test(`the Collector's own receiver takes a Job's trace over ${protocol}`, async (t) => {
    const tui = await startOtelTui(t);
    const ns = await namespace(t, { tracer: { collectorEndpoint: tui.endpoints[protocol], protocol, otelEnv: true } });
    const job = await ns.run('nightly', {
      initContainers: [container('prepare')],
      containers: [container('render', script)],
    });
    await untilObject(job, 'to be marked as delivered', isDelivered);
    t.equal((await podOf(job)).metadata.annotations['tracepusher/sidecar'], 'injected');
    await tui.shows(new RegExp(job.metadata.uid.replaceAll('-', '')));
    tui.press('\r');
    const screen = await tui.shows(/Trace Timeline.*render/s);
    // A row is indented by its span's depth.
    const indentOf = (name) => screen.match(new RegExp(`^(\\W*)${name} \\d`, 'm'))?.[1].length;
    const depthOf = (name) => indentOf(name) - indentOf('nightly');
    t.strictSame(['nightly', 'pod', 'schedule', 'prepare', 'render'].map(depthOf), [0, 1, 2, 2, 2]);
    for (const name of ownSpans) t.equal(depthOf(name), 3, "the script's span is under its container's");
  });
}
