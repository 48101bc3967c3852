import { api, namespace } from '../../support/index.ts';
import { tracedNamespace } from './outcome.ts';
import { differences, viewOf } from './view.ts';

/** A traced and an untraced namespace, each with the same objects. */
export async function twinNamespaces(t, objects = []) {
  const both = await Promise.all([tracedNamespace(t), namespace(t, { labelled: false })]);
  for (const ns of both) await Promise.all(objects.map(ns.create));
  return {
    /** Runs the Job in both. Gives the traced pod, what its workload saw, and how that differs from the other's. */
    async compare(manifest) {
      const jobs = await Promise.all(both.map((ns) => ns.create(manifest)));
      const [traced, untraced] = await Promise.all(jobs.map(viewOf));
      await Promise.all(jobs.map((job) => api.delete(job)));
      return { ...traced, differences: differences(traced, untraced) };
    },
  };
}
