import type { KubeObject } from '../../kube/objects.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';

// What a recorded Pod's fields say about its life in the source.

/** The Node that the DaemonSet controller made the Pod for. */
export function heldNodeOf(pod: KubeObject): string | undefined {
  const terms = podSpec(pod).affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return terms?.[0]?.matchFields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In')
    ?.values?.[0];
}
