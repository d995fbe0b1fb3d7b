import { groupBy } from '../base/collections.ts';
import type { KubeObject } from '../kube/objects.ts';
import { plainCopy } from '../plan/place.ts';
import type { KindRule } from '../profiles/types.ts';
import { examplesOf, type Finding } from './findings.ts';

// A Namespace or a ServiceAccount that the target had first stays its own, so what the source set on it may not arrive.

/** Each cluster sets these for itself. */
const OF_THE_CLUSTER = /[".](openshift\.io|cattle\.io|operatorframework\.io)\//;

/** What the target's own object lacks of the source's. It names fields, never values. */
export function compareShared(
  rule: KindRule,
  source: KubeObject,
  own: KubeObject,
): Omit<Finding, 'resource' | 'key'>[] {
  const wanted = plainCopy(source);
  rule.shape?.(wanted, source);
  const fields = rule.lacking?.(wanted, own).filter((path) => !OF_THE_CLUSTER.test(path)) ?? [];
  // Policies and selectors read a Namespace's labels, and a cloud reads an account's annotations for its role.
  const incidental = rule.contains === 'namespace' ? 'metadata.annotations' : 'metadata.labels';
  return [...groupBy(fields, (path) => (path.startsWith(incidental) ? 'note' : 'problem'))].map(
    ([severity, paths]) => ({
      severity,
      cause: `the target has its own, which lacks the source's ${examplesOf(paths)}`,
      remedy: 'set that in the target, or set "onConflict: adopt"',
    }),
  );
}
