import t from 'tap';
import { parseManifests, readManifests } from '../../../cli/explain/documents.ts';
import { checked, isKind } from '../../../cli/explain/schemas.ts';
import { canonicalQuantity } from '../../../lib/kube/quantity.ts';
import { run } from '../../support/run.ts';

const JOB = `apiVersion: batch/v1
kind: Job
metadata:
  name: pi
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - { name: main, image: perl }
`;
const parse = (text, encoding?) => parseManifests(Buffer.from(text, encoding), 'f');
const objects = (text, encoding?) => parse(text, encoding).map(({ object }) => object);
const [job] = objects(JOB);
const offline = (args, input) => run('kubectl', [...args, '--local', '-f', '-', '-o', 'json'], { input });

t.test('scalars, anchors and repeated keys are read as kubectl reads them', async (t) => {
  const scalars =
    'yes No on OFF y n ~ 010 0o17 0x1F 0b11 1_000 1e3 1e003 12e45678 .5 1. 08 . e3 12:30 2027-01-02 1.2.3 "yes"'.split(
      ' ',
    );
  const text = `apiVersion: example.com/v1
kind: Sample
metadata: { name: a, labels: { a: b } }
base: &base { a: 1, b: 2 }
merged: { <<: *base, b: 3 }
other: &other { a: 4, c: 5 }
overridden: { b: 3, <<: *base }
ports: { <<: { "80": base }, "80": own }
listed: { <<: [*base, *other] }
repeated:
  <<: *base
  <<: *other
flow: [
a,
b
]
quoted: '{
"a": 1
}'
commented: "a"# b
tagged: !custom a
twice: 1
twice: 2
on: key
scalars:\n${scalars.map((scalar) => `  - ${scalar}\n`).join('')}`;
  t.strictSame(objects(text), [JSON.parse(await offline(['label', '--overwrite', 'a=b'], text))]);
});

t.test('quantities are written as Kubernetes writes them', async (t) => {
  const typed = '0 0.1 1.0 1000m 1500m 2000 0.5Gi 1.5Gi 1024Mi 0.5Ki 1073741824 1000M 12e6 1e0 1.500 1.5e3 .5 +1'.split(
    ' ',
  );
  const containers = typed.map((memory, index) => ({ name: `c${index}`, resources: { limits: { memory } } }));
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: { containers } };
  const { spec } = JSON.parse(await offline(['set', 'serviceaccount', 'a'], JSON.stringify(pod)));
  t.strictSame(
    typed.map(canonicalQuantity),
    spec.containers.map(({ resources }) => resources.limits.memory),
  );
  t.strictSame(['1GB', '1 Gi', '-1', 'lots'].map(canonicalQuantity), Array(4).fill(undefined));
});

t.test('however the file was saved, it holds the same Jobs', async (t) => {
  const json = JSON.stringify(job, null, '\t');
  const { apiVersion, kind, ...bare } = job;
  t.strictSame(objects(`\ufeff${JOB.replaceAll('\n', '\r\n')}`), [job]);
  t.strictSame(objects(JOB.replaceAll('\n', '\r')), [job]);
  t.strictSame(objects(`\ufeff${JOB}`, 'utf16le'), [job]);
  t.strictSame(objects(`# a\n---\n---\n${JOB}...\n--- # b\n${JOB}---\n`), [job, job]);
  t.strictSame(objects(`${JOB}---# b\n\ufeff${JOB}`), [job, job]);
  t.strictSame(objects(`\ufeff${json}\n${json}`), [job, job]);
  t.strictSame(objects(`${json}\n---\n${json}`), [job, job]);
  t.strictSame(objects(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [job, job] })), [job, job]);
  t.match(parse(JSON.stringify({ apiVersion, kind: 'JobList', items: [bare] })), [{ apiVersion, kind }]);
  t.notOk(isKind(parse(JOB.replace('batch/v1', 'batch.volcano.sh/v1alpha1'))[0], 'Job'));
});

t.test('an error names the line, and quotes nothing', async (t) => {
  for (const value of ['"hunter2', '*hunter2', '|hunter2', 'a: hunter2', '"a" hunter2', '[hunter2', '@hunter2']) {
    const error = t.throws(() => parse(`${JOB}---\npassword: ${value}\n`), /^f:1[23]: not valid YAML or JSON: /);
    t.notMatch(error.message, 'hunter2');
  }
  t.throws(() => parse(`${JOB}---\n# a\n\nkind: Job`), /^f:14: not a Kubernetes object/);
  t.throws(() => parse('{ apiVersion: v1, kind: List, items: [null, {}] }'), /^f:1, item 2: not a Kubernetes/);
  t.throws(() => parse('just words'), /^f:1: not a Kubernetes object/);
});

t.test('an error names a Markdown fence, a // comment or a no-break space, and its line', async (t) => {
  const check = (text) => () => parse(text).map((manifest) => checked(manifest, 'Job'));
  const json = JSON.stringify(job, null, 2);
  for (const [line, text] of [
    [1, `\`\`\`yaml\n${JOB}\`\`\`\n`],
    [1, `~~~\n${JOB}~~~\n`],
    [1, `\`\`\`json\n${json}\n\`\`\``],
    [3, `Apply this:\n\n\`\`\`yaml\n${JOB}\`\`\`\n`],
    [22, `${JOB}---\n${JOB}\`\`\`\n`],
  ])
    t.throws(check(text), new RegExp(`; line ${line} is a Markdown fence`));
  t.throws(check(`// The Job\n${json}`), /; line 1 is a comment that neither JSON nor YAML allows/);
  for (const [line, text] of [
    [1, JOB.replaceAll(': ', ':\u00a0')],
    [2, JOB.replace('Job', 'Job\u00a0')],
    [4, JOB.replaceAll('  ', '\u00a0\u00a0')],
    [4, JOB.replaceAll('  ', '\u00a0 ')],
    [4, JOB.replace('name: pi', 'name:\u00a0pi')],
    [5, JOB.replace('name: pi', 'name: pi\n\u00a0\u00a0namespace: reports')],
    [10, JOB.replace('- {', '-\u00a0{')],
    [2, json.replaceAll('  ', '\u00a0\u00a0')],
  ])
    t.throws(check(text), new RegExp(`; line ${line} has a no-break space`));
});

t.test('in a value, a fence and a no-break space are text', async (t) => {
  const [manifest] = parse(
    JOB.replace(' pi', ' pi\n  annotations:\n    note: |\n      ```\n      a:\u00a0b\n      ```'),
  );
  t.equal(checked(manifest, 'Job').metadata.annotations.note, '```\na:\u00a0b\n```\n');
});

t.test('a misspelt kind is refused, not passed over', async (t) => {
  for (const kind of ['job', 'JOB', 'Job.', 'Ｊｏｂ']) {
    const [manifest] = parse(JOB.replace('Job', kind));
    t.ok(isKind(manifest, 'Job'));
    t.throws(() => checked(manifest, 'Job'), /kind must be Job$/);
  }
});

t.test('aliases that multiply or refer to themselves are refused', async (t) => {
  const levels = Array.from({ length: 40 }, (_, level) => `l${level + 1}: &l${level + 1} [*l${level}, *l${level}]`);
  for (const text of ['a: &a [*a]', ['l0: &l0 a', ...levels].join('\n')])
    t.throws(() => parse(text), /^f:1: .*aliases written out, is past the limit of (100 levels|1,000,000 values)/);
  const document = [JOB, 'l0: &l0 a', ...levels.slice(0, 13), '---\n'].join('\n');
  t.equal(parse(document).length, 1);
  t.throws(() => parse(document.repeat(400)), /past the limit/, 'even if spread over many documents');
});

t.test('-f takes a pattern, and passes over the folders in a folder', async (t) => {
  const folder = t.testdir({ 'a.yaml': JOB, 'b.yml': JOB, 'old.yaml': { 'c.yaml': JOB } });
  const placesIn = async (path) => (await readManifests([path])).map(({ place }) => place.slice(folder.length));
  t.strictSame(await placesIn(folder), ['/a.yaml:1', '/b.yml:1']);
  t.strictSame(await placesIn(`${folder}/*.yml`), ['/b.yml:1']);
  await t.rejects(placesIn(`${folder}/*.json`), /^cannot read .*json: no such file$/);
});

t.test('what the cluster would refuse is named', async (t) => {
  const faultWith = (from, to) => () => checked(parse(JOB.replace(from, to))[0], 'Job');
  const ignore = 'name: pi\n  annotations: { tracepusher/ignore: yes }';
  t.throws(faultWith('name: pi', ignore), /annotations\["tracepusher\/ignore"\] must be text: put it in quotes/);
  t.throws(faultWith('image: perl', 'resources: { limits: { memory: 1GB } }'), /memory must be a quantity/);
  t.throws(faultWith('image: perl', 'resources: { limits: { cpu: { toString: 1 } } }'), /cpu must be a quantity/);
  t.throws(faultWith('name: pi', 'name: pi\n  labels: { a b: c }'), /labels\["a b"\] is not a valid key/);
  t.throws(faultWith('name: main', 'image: a'), /containers\[0\].name is missing$/);
  t.throws(faultWith('containers', 'container'), /spec.template.spec.containers is missing/);
  t.throws(faultWith('batch/v1', 'batch/v1beta1'), /apiVersion must be batch\/v1$/);
});
