// The manual and the example alerts agree with the code, both ways.
import t from 'tap';
import { parse } from 'yaml';
import { DROP_CAUSES, RETRY_CAUSES } from '../../../webhook/metrics.ts';
import { parseAddress } from '../../../webhook/policy/address.ts';
import { defaultDestination } from '../../../webhook/policy/default-collector.ts';
import { variables } from '../../../webhook/settings.ts';
import { readProjectFile, rowsUnder } from '../../support/project.ts';

const found = (text, pattern) => [...new Set([...text.matchAll(pattern)].map((match) => match.at(-1)))].sort();
const configuration = readProjectFile('docs/configuration.md');
const monitoring = readProjectFile('docs/monitoring.md');

const cellsUnder = (page, heading) =>
  rowsUnder(page, heading).map((row) => row.map((cell) => cell.replaceAll('`', '')));
const namesUnder = (page, heading) => [...new Set(cellsUnder(page, heading).map(([name]) => name))].sort();

t.test("the service's variables and their defaults", async (t) => {
  const defaults = variables.parse({ JOBTRACER_SIDECAR_IMAGE: 'required' });
  const rows = cellsUnder(configuration, "The service's variables");
  t.strictSame(
    Object.fromEntries(rows.map(([name, fallback]) => [name, fallback])),
    Object.fromEntries(Object.keys(variables.shape).map((name) => [name, `${defaults[name] ?? ''}` || 'none'])),
  );
});

t.test("the default collector's variables", async (t) => {
  const asked = [];
  defaultDestination(new Proxy({}, { get: (_, name) => void asked.push(name) }), undefined);
  t.strictSame(
    namesUnder(configuration, 'The default collector'),
    asked.filter((name) => !name.includes('_TRACES_')).sort(),
  );
});

t.test("the JobTracer's fields, and the example addresses", async (t) => {
  const { spec } = parse(readProjectFile('manifests/chart/base/crd.yaml')).spec.versions[0].schema.openAPIV3Schema
    .properties;
  t.strictSame(namesUnder(configuration, 'JobTracer'), Object.keys(spec.properties).sort());
  for (const [typed, protocol, url] of cellsUnder(configuration, 'Addresses'))
    t.strictSame(parseAddress(typed, { namespace: 'team' }), { protocol, url }, typed);
});

t.test('the reasons of conditions and Events', async (t) => {
  const conditions = readProjectFile('webhook/controller/status/conditions.ts');
  t.strictSame(namesUnder(monitoring, 'Conditions'), found(conditions, /(?:true,|false,|-\w+':)\s+'([A-Z]\w+)'/g));
  const [problem] = /interface Problem \{.*?\}/s.exec(readProjectFile('webhook/policy/job-annotations.ts'));
  t.strictSame(namesUnder(monitoring, 'Events'), found(problem, /'(\w+)'/g));
});

t.test('the metrics and the alerts', async (t) => {
  const metrics = found(readProjectFile('webhook/metrics.ts'), /jobtracer_\w+/g);
  t.strictSame(namesUnder(monitoring, 'Metrics'), [...metrics, ...DROP_CAUSES].sort());
  t.strictSame(
    RETRY_CAUSES.filter((cause) => !monitoring.includes(`\`${cause}\``)),
    [],
  );

  const [{ rules }] = parse(readProjectFile('manifests/chart/prometheus/alerts.yaml')).spec.groups;
  t.strictSame(namesUnder(monitoring, 'Alerts'), rules.map(({ alert }) => alert).sort());
  const used = found(rules.map(({ expr }) => expr).join(' '), /jobtracer_\w+/g);
  t.strictSame(
    used.filter((name) => !metrics.includes(name.replace(/_bucket$/, ''))),
    [],
  );
});
