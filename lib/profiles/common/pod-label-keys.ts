import type { KubeObject } from '../../kube/objects.ts';
import { podSpec, type SelectingTerm } from './pod-types.ts';

/**
 * On create, the API server adds a term's `matchLabelKeys` and `mismatchLabelKeys` to its selector, and refuses a
 * Pod where that has been done already. This undoes it, so that the target arrives at the source's selector.
 */
export function unmergeLabelKeys(pod: KubeObject): void {
  for (const term of selectingTerms(pod)) {
    unmerge(term, 'mismatchLabelKeys', 'NotIn', pod.metadata.labels);
    unmerge(term, 'matchLabelKeys', 'In', pod.metadata.labels);
  }
}

/** All by which a Pod selects other Pods. */
export function selectingTerms(pod: KubeObject): SelectingTerm[] {
  const { affinity, topologySpreadConstraints } = podSpec(pod);
  const terms = [affinity?.podAffinity, affinity?.podAntiAffinity].flatMap((rules) => [
    ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((rule) => rule.podAffinityTerm),
  ]);
  return [...terms, ...(topologySpreadConstraints ?? [])].flatMap((term) => term ?? []);
}

function unmerge(
  term: SelectingTerm | undefined,
  field: 'matchLabelKeys' | 'mismatchLabelKeys',
  operator: string,
  labels: Record<string, string> | undefined,
): void {
  const expressions = term?.labelSelector?.matchExpressions;
  if (!term?.[field] || !expressions) return;
  term[field] = term[field].filter((key) => {
    const at = expressions.findLastIndex((item) => item.key === key && item.operator === operator);
    const values = expressions[at]?.values;
    if (values?.length !== 1) return true;
    // The label has changed since: only the selector still holds the value that counts.
    if (values[0] !== labels?.[key]) return false;
    expressions.splice(at, 1);
    return true;
  });
}
