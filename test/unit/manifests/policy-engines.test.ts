// The rules that our pods break are the ones that "Policy engines" in docs/install.md names, and no others.
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import t from 'tap';
import { ROOT } from '../../cluster/layout.ts';
import { run } from '../../support/run.ts';
import { helm, imagesOf } from './render.ts';

const image = { registry: 'registry.example.com/team' };
const shipped = await helm({ image });
const templateIn = (objects) => objects['Deployment/jobtracer'].spec.template;

async function rulesBrokenBy(t, { metadata, spec }) {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'pod' }, spec };
  const file = join(t.testdir({ 'pod.yaml': JSON.stringify(pod) }), 'pod.yaml');
  const args = ['apply', join(import.meta.dirname, 'house-rules.yaml'), '--resource', file, '--policy-report'];
  // It exits with 1 if a rule is broken.
  const report = await run('kyverno', [...args, '--output-format=json']).catch(({ stdout }) => stdout);
  const { results } = JSON.parse(report.slice(report.indexOf('{')));
  return results.flatMap(({ rule, result }) => (result === 'pass' ? [] : [rule])).sort();
}

/** A Job's pod that keeps every rule. */
const obedient = {
  metadata: { labels: { 'app.kubernetes.io/name': 'report' } },
  spec: {
    restartPolicy: 'Never',
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'main',
        image: `${image.registry}/report:1`,
        livenessProbe: { exec: { command: ['true'] }, periodSeconds: 10 },
        resources: { requests: { cpu: '100m', memory: '64Mi' }, limits: { cpu: '1', memory: '128Mi' } },
        securityContext: templateIn(shipped).spec.containers[0].securityContext,
      },
    ],
  },
};

async function injected(template) {
  const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'report' }, spec: { template } };
  const args = [join(ROOT, 'cli/main.ts'), 'explain', '--filename=-', '--offline', '--output=json'];
  const [{ patch }] = JSON.parse(await run(process.execPath, args, { input: JSON.stringify(job) })).workloads;
  const pod = jsonPatch.applyPatch(structuredClone(template), patch, true).newDocument;
  pod.spec.initContainers[0].image = imagesOf(shipped).sidecar;
  return pod;
}

t.jobs = 4;

t.test("the service's pod lacks only a CPU limit", async (t) => {
  t.strictSame(await rulesBrokenBy(t, templateIn(shipped)), ['cpu-limit']);
});

t.test('with hostNetwork it is not restricted either', async (t) => {
  const objects = await helm({ image, hostNetwork: true, webhookPort: 10280, resources: { limits: { cpu: 2 } } });
  t.strictSame(await rulesBrokenBy(t, templateIn(objects)), ['restricted']);
});

t.test("the sidecar costs a Job's pod only the rules on probes and on amounts above zero", async (t) => {
  t.strictSame(await rulesBrokenBy(t, await injected(obedient)), ['memory-above-zero', 'probes']);
});
