const EXPLAINING = ['wait', 'run', 'container'];

/** The stretches of a job span that lie under no wait, run or container span, as text. */
export function unexplained(spans) {
  const job = spans.find(({ attributes }) => attributes.type === 'job');
  const covers = spans.filter(({ name, attributes }) => EXPLAINING.includes(attributes.type) && name !== 'stalled');
  const gaps = [];
  let until = job.start;
  for (const { start, end } of [...covers.sort((a, b) => a.start - b.start), { start: job.end, end: job.end }]) {
    const next = Math.min(start, job.end);
    if (next > until) gaps.push(`${(until - job.start) / 1000} s to ${(next - job.start) / 1000} s`);
    until = Math.max(until, end);
  }
  return gaps;
}
