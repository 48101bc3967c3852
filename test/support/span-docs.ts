// The tables of docs/spans.md, as data.
import { readProjectFile, rowsUnder } from './project.ts';

const page = readProjectFile('docs/spans.md');

const codeIn = (cell) => [...cell.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

const namesUnder = (heading) => rowsUnder(page, heading).map(([first, second]) => [codeIn(first), second]);

const TYPES = namesUnder('Spans')
  .slice(1)
  .flatMap(([names]) => names);

const typesIn = (cell) => (cell === 'all' ? TYPES : cell.split(', '));

/** Such as `wait named schedule`, `job has job_reason` and `event has message`. */
export const documented = new Set([
  ...namesUnder('Waits').flatMap(([names]) => names.map((name) => `wait named ${name}`)),
  ...namesUnder('A Job that is still running').flatMap(([names]) => names.map((name) => `progress named ${name}`)),
  ...namesUnder('Resource').flatMap(([names]) => names.map((name) => `resource has ${name}`)),
  ...namesUnder('Attributes').flatMap(([names, on]) =>
    names.flatMap((name) => typesIn(on).map((type) => `${type} has ${name}`)),
  ),
]);

export const factsIn = (spans) =>
  new Set(
    spans.flatMap(({ name, attributes, events, resource }) => [
      ...(['wait', 'progress'].includes(attributes.type) ? [`${attributes.type} named ${name}`] : []),
      ...Object.keys(attributes).map((key) => `${attributes.type} has ${key}`),
      ...Object.keys(resource).flatMap((key) => (key.startsWith('k8s.') ? `resource has ${key}` : [])),
      ...events.flatMap((event) => Object.keys(event.attributes).map((key) => `event has ${key}`)),
    ]),
  );

export const undocumentedIn = (spans) => [...factsIn(spans).difference(documented)];
