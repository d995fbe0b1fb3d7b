import type { KubeObject } from '../../kube/objects.ts';
import { podSpec, podStatus, scheduledCondition } from '../../profiles/common/pod-types.ts';

// What a recorded Pod's fields say about its life in the source.

/** A condition's time has whole seconds, and is of another clock than the recorder's. */
const CLOCK_SLACK_MS = 5000;

/** When the Pod was bound, if the event at `seenAt` that first shows its Node came much later, as after a gap. */
export function earlierBinding(pod: KubeObject, arrival: number, seenAt: number): number | undefined {
  const condition = scheduledCondition(pod);
  const time = Date.parse(
    (condition?.status === 'True' && condition.lastTransitionTime) || podStatus(pod).startTime || '',
  );
  return time < seenAt - CLOCK_SLACK_MS ? Math.max(time, arrival) : undefined;
}

/** The Node that the DaemonSet controller made the Pod for. */
export function heldNodeOf(pod: KubeObject): string | undefined {
  const terms = podSpec(pod).affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return terms?.[0]?.matchFields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In')
    ?.values?.[0];
}
