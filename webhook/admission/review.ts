import type { Tracer } from '@opentelemetry/api';
import type { WirePod } from '../../lib/kube/wire.ts';
import { messageOf } from '../../lib/text.ts';
import type { Refusals } from '../back-off/refusals.ts';
import { log } from '../log.ts';
import type { Metrics } from '../metrics.ts';
import { decide } from './decide.ts';
import type { FactFinder } from './facts.ts';
import { buildPatch, checkPatch } from './patch.ts';

interface Request {
  uid: string;
  kind?: { group?: string; kind?: string };
  operation?: string;
  subResource?: string;
  namespace: string;
  dryRun?: boolean;
  object: WirePod;
}

interface Verdict {
  result: string;
  reason: string;
  patch?: string;
}

export interface Reviewer {
  facts: Pick<FactFinder, 'about'>;
  refusals: Pick<Refusals, 'expect'>;
  metrics: Metrics;
  tracer?: Tracer | undefined;
}

async function judge(request: Request, { facts: finder, refusals }: Reviewer): Promise<Verdict> {
  const { kind, operation, subResource, object: pod, namespace } = request;
  const createsPod = kind?.kind === 'Pod' && !kind.group && operation === 'CREATE' && !subResource;
  const facts = createsPod ? await finder.about(pod, namespace) : 'not-a-job';
  if (typeof facts === 'string') return { result: 'skipped', reason: facts };
  const decision = decide(facts);
  const operations = decision.plan ? buildPatch(pod, decision.plan) : [];
  const patch = operations.length > 0 ? JSON.stringify(operations) : undefined;
  if (!request.dryRun) refusals.expect(facts.job, pod, decision);
  checkPatch(pod, operations);
  return { result: decision.result, reason: decision.reason, patch };
}

/** Keeps a pod's secrets out of the log: the JSON parser quotes its input, as does the patch library after one line. */
const withoutQuotations = (error: unknown) =>
  error instanceof SyntaxError ? 'not JSON' : messageOf(error).split('\n')[0];

export function answer(uid: unknown, patch?: string): string {
  const patching = patch ? `,"patchType":"JSONPatch","patch":"${Buffer.from(patch).toString('base64')}"` : '';
  const response = `{"uid":${JSON.stringify(typeof uid === 'string' ? uid : '')},"allowed":true${patching}}`;
  return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":${response}}`;
}

/** Answers a review. If anything throws, the pod is allowed unchanged. */
export async function review(body: string, reviewer: Reviewer): Promise<string> {
  const began = performance.now();
  const span = reviewer.tracer?.startSpan('admission');
  let request: Request | undefined;
  let verdict: Verdict;
  try {
    request = JSON.parse(body).request;
    verdict = await judge(request as Request, reviewer);
  } catch (error) {
    log.warn({ error: withoutQuotations(error) }, 'a review failed, and its pod is allowed unchanged');
    verdict = { result: 'error', reason: 'error' };
  }
  const { result, reason, patch } = verdict;
  reviewer.metrics.admissions.add(1, { result, reason });
  reviewer.metrics.admissionSeconds.record((performance.now() - began) / 1000);
  log.debug({ namespace: request?.namespace, result, reason }, 'reviewed a pod');
  span?.setAttributes({ result, reason }).end();
  return answer(request?.uid, patch);
}
