// Inputs for `explain` on which a careless parser or loop takes quadratic time, or worse.
import { job, jobTracer } from '../../support/jobs.ts';

const times = (count, make) => Array.from({ length: Math.floor(count) }, (_, index) => make(index));
const keyed = (count, value, prefix = 'k') => Object.fromEntries(times(count, (index) => [`${prefix}${index}`, value]));
const json = (...objects) => objects.map((object) => JSON.stringify(object)).join('\n');

const small = (name, options?) => job(name, { containers: [{ name: 'a' }], ...options });
const annotated = (annotations) => json(small('a', { annotations }));
const withContainer = (fields) => json(small('a', { containers: [{ name: 'a', ...fields }] }));
const withMemory = (memory) => withContainer({ resources: { limits: { memory } } });
const limitRange = (limits, name = 'a') => ({
  apiVersion: 'v1',
  kind: 'LimitRange',
  metadata: { name },
  spec: { limits },
});
const jobs = (count) => times(count, (index) => json(small(`j${index}`))).join('\n');
const containers = (count) => json(small('a', { containers: times(count, (index) => ({ name: `c${index}` })) }));

const JOB = json(small('a'));
/** A Job, and then a YAML document of another kind that ends with `text`. */
const beside = (text) => `${JOB}\n---\napiVersion: v1\nkind: Other\n${text}\n`;

const EXPLAINED = /^Job default\//;
const ALIASES = /aliases written out, is past the limit/;
const REPEATS = /repeated for each Job.* is past the limit/;

/** By name: a function that makes an input of about `n` bytes, and what the output or the error must match. */
export const LARGE_INPUTS = {
  'escaped quotes in a plain scalar': [(n) => beside(`a: x${'\\"'.repeat(n / 2)}`), EXPLAINED],
  'escaped quotes in a string with no end': [(n) => `{"a": "${'\\"'.repeat(n / 2)}`, /not valid YAML or JSON/],
  'escaped quotes in a JSON string': [(n) => withContainer({ args: ['"'.repeat(n / 2)] }), EXPLAINED],
  backslashes: [(n) => beside(`a: "${'\\\\'.repeat(n / 2)}"`), EXPLAINED],
  'doubled single quotes': [(n) => beside(`a: '${"''".repeat(n / 2)}'`), EXPLAINED],
  'blank lines': [(n) => beside('\r\n'.repeat(n / 2)), EXPLAINED],
  'one line of spaces': [(n) => beside(`${' '.repeat(n / 2)}\na: b${' '.repeat(n / 2)}c`), EXPLAINED],
  'no-break spaces': [(n) => beside(`a: b${'\u00a0 '.repeat(n / 3)}c`), EXPLAINED],
  dashes: [(n) => beside(`a: |\n ${'- '.repeat(n / 2)}`), EXPLAINED],
  comments: [(n) => beside('# a\n'.repeat(n / 4)), EXPLAINED],
  'a folded scalar': [(n) => beside(`a: >\n${' b\n\n'.repeat(n / 4)}`), EXPLAINED],
  'what is nearly a number': [(n) => beside(`a: ${'1_'.repeat(n / 4)}x\nb: 0x${'_'.repeat(n / 2)}x`), EXPLAINED],
  'empty documents': [(n) => beside('---     # a     \n'.repeat(n / 17)), EXPLAINED],
  'JSON objects of other kinds': [
    (n) =>
      JOB +
      json({ apiVersion: 'example.com/v1', kind: 'Other' })
        .padEnd(60)
        .repeat(n / 60),
    EXPLAINED,
  ],
  'named and numeric keys': [
    (n) => beside(times(n / 20, (index) => `${index % 2 ? 'k' : ''}${index}: abcdefghij`).join('\n')),
    EXPLAINED,
  ],
  'long keys of one length': [
    (n) => beside(times(n / 20_000, (index) => `? ${String(index).padStart(19_990, 'k')}`).join('\n')),
    EXPLAINED,
  ],
  anchors: [(n) => beside(`a:\n${times(n / 20, (index) => `- &a${index} abcdefg`).join('\n')}`), EXPLAINED],
  'merges side by side': [
    (n) => beside(`a: &a { b: c }\nd:\n${`  <<: *a${' '.repeat(31)}\n`.repeat(n / 40)}`),
    EXPLAINED,
  ],
  'merges within merges': [
    (n) => beside(`a: ${'{ <<: '.repeat(90)}${json(keyed(n / 20, 'abcdefg'))}${'}'.repeat(90)}`),
    EXPLAINED,
  ],
  'aliases of a long string': [(n) => beside(`a: &a ${'x'.repeat(n / 2)}\nb: [${'*a, '.repeat(n / 8)}]`), ALIASES],
  'aliases as long keys': [(n) => beside(`a: &a ${'1'.repeat(n / 2)}x\nb: [${'{ *a : }, '.repeat(n / 20)}]`), ALIASES],
  'aliases of a long list': [(n) => beside(`a: &a [${'1,'.repeat(n / 4)}]\nb: [${'*a, '.repeat(n / 8)}]`), ALIASES],
  'a long prefix for tags': [(n) => `%TAG ! ${'a'.repeat(n / 2)}\n--- [${'!a b, '.repeat(n / 12)}]`, /tag is longer/],
  'open braces': [(n) => '{'.repeat(n), /nesting exceeded/],
  'nested JSON': [(n) => `{"a":${'['.repeat(n / 2)}${']'.repeat(n / 2)}}`, /100 levels of nesting/],
  'one long word': [(n) => 'a'.repeat(n), /not a Kubernetes object/],
  'a long kind for the items of a List': [
    (n) => json({ apiVersion: 'v1', kind: 'A'.repeat(n / 2), items: times(n / 40, () => ({})) }),
    /not a Kubernetes object/,
  ],
  'many kinds and no Job': [
    (n) => times(n / 60, (index) => json({ apiVersion: 'example.com/v1', kind: `K${index}` })).join(''),
    /found no Job/,
  ],
  'a long name': [(n) => json(small('é'.repeat(n / 2))), /name is longer than 253/],
  'a long annotation key': [
    (n) => annotated({ [`resource.opentelemetry.io/${'é '.repeat(n / 3)}`]: '\0' }),
    /not a valid key/,
  ],
  'a long collector address': [(n) => annotated({ 'tracepusher/collector': '<'.repeat(n) }), /bad-collector/],
  'a long traceparent': [(n) => annotated({ 'tracepusher/traceparent': `0${' '.repeat(n)}0` }), EXPLAINED],
  'many resource attributes': [(n) => annotated(keyed(n / 44, 'a', 'resource.opentelemetry.io/')), EXPLAINED],
  'a long argument and variable': [
    (n) =>
      withContainer({ args: ['a-'.repeat(n / 4)], env: [{ name: 'A_'.repeat(n / 8), value: 'a:'.repeat(n / 8) }] }),
    EXPLAINED,
  ],
  'many variables': [
    (n) => withContainer({ env: times(n / 60, (index) => ({ name: `V${index}`, value: 'a'.repeat(28) })) }),
    EXPLAINED,
  ],
  'a long quantity': [(n) => withMemory(`1${'0'.repeat(n)}`), /must be a quantity/],
  'what is nearly a quantity': [(n) => withMemory(`${'1'.repeat(n)}x`), /must be a quantity/],
  'a list full of faults': [
    (n) => withContainer({ env: times(n / 20, () => 'a'.repeat(17)) }),
    /env\[0\] must be a mapping$/,
  ],
  'a mapping full of faults': [(n) => annotated(keyed(n / 20, 12_345_678)), /k0 must be text: put it in quotes$/],
  'many containers': [(n) => containers(n / 200), EXPLAINED],
  'many Jobs': [(n) => jobs(n / 2000), EXPLAINED],
  'many JobTracers': [
    (n) => `${JOB}${times(n / 200, (index) => json(jobTracer({}, `t${index}`))).join('')}`,
    EXPLAINED,
  ],
  'many defaults in a LimitRange': [
    (n) => JOB + json(limitRange(times(n / 80, (index) => ({ type: 'Container', max: { [`r${index}`]: 1 } })))),
    EXPLAINED,
  ],
  'a large JobTracer for many Jobs': [
    (n) => jobs(n / 2000) + json(jobTracer({ serviceName: 'a'.repeat(n / 2) })),
    REPEATS,
  ],
  'a large LimitRange for many containers': [
    (n) => containers(n / 200) + json(limitRange([{ type: 'Pod', max: keyed(n / 100, 1) }])),
    REPEATS,
  ],
};
