/** The samples of a page in Prometheus' text format, as `{ name, labels, value }`. */
export const samplesIn = (page) =>
  [...page.matchAll(/^(\w+)\{(.*)\} (\S+)$/gm)].map(([, name, labels, value]) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)].map(([, key, text]) => [key, JSON.parse(text)]),
    ),
    value: Number(value),
  }));

/** The sum over the series of `jobtracer_workload_<name>` that have these labels, or nothing if there is none. */
export function workloadValue(page, name, wanted = {}) {
  const samples = samplesIn(page).filter(
    (sample) =>
      sample.name === `jobtracer_workload_${name}` &&
      Object.entries(wanted).every(([key, value]) => sample.labels[key] === value),
  );
  return samples.length > 0 ? samples.reduce((sum, { value }) => sum + value, 0) : undefined;
}
