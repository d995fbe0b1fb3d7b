import { canonicalBytes } from '../base/canonical.ts';
import { shortHash } from '../copy/stamp.ts';
import type { KubeObject } from '../kube/objects.ts';
import { podSpec, scheduledCondition } from '../profiles/common/pod-types.ts';
import { OWNER } from '../profiles/simulator/annotations.ts';

/** A Pod that the scheduler has turned away. */
export interface Waiting {
  priority: number;
  /** When it was first turned away, on the recording's clock. */
  since: number;
  /** Pods with the same one fit in the same places. It is set where the scheduler may be backing off. */
  likeness?: string;
}

/**
 * Before 1.33 a scheduler lets a waiting Pod's backoff run out, for up to 10 s, although there is room and it has
 * nothing else to do. Only from 1.34 does a scheduler note the generation in its verdict, which tells them apart.
 */
export function waitingOf(pod: KubeObject, since: number): Waiting {
  return {
    priority: podSpec(pod).priority ?? 0,
    since,
    likeness: scheduledCondition(pod)?.observedGeneration ? undefined : likenessOf(pod),
  };
}

function likenessOf(pod: KubeObject): string {
  const { namespace, name, annotations, labels } = pod.metadata;
  const { containers = [], initContainers = [], volumes = [], hostname, ...spec } = podSpec(pod);
  const sizes = [...initContainers, ...containers].map(({ resources, ports }) => [resources, ports]);
  const hasClaims = spec.resourceClaims || volumes.some((each) => each.persistentVolumeClaim || each.ephemeral);
  return shortHash(canonicalBytes([namespace, annotations?.[OWNER] ?? labels, hasClaims && name, sizes, spec]));
}
