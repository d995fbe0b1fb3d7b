import type { KubeObject } from '../../kube/objects.ts';
import { isFinished, podSpec, podStatus, scheduledCondition } from '../common/pod-types.ts';
import { finishedOfItself } from './endings.ts';

// When a Pod ran in the source. `simulate`, `replay` and a live sync all give a job's copy that much time.

/** A condition's time has whole seconds, and is of another clock than the recorder's. */
const CLOCK_SLACK_MS = 5000;

/** By its cluster's clock. NaN where the Pod does not say. */
export function boundAt(pod: KubeObject): number {
  const condition = scheduledCondition(pod);
  return Date.parse((condition?.status === 'True' && condition.lastTransitionTime) || podStatus(pod).startTime || '');
}

/** When the last of a finished Pod's containers ended. NaN where the Pod does not say. */
export function finishedAt(pod: KubeObject): number {
  const { containerStatuses = [], initContainerStatuses = [] } = podStatus(pod);
  const times = [...initContainerStatuses, ...containerStatuses]
    .map(({ state }) => Date.parse(state?.terminated?.finishedAt ?? ''))
    .filter((time) => time > 0);
  return isFinished(pod) && times.length > 0 ? Math.max(...times) : Number.NaN;
}

/** When the Pod's run began, if the event at `seenAt` is the first to show one. Undefined where it shows none. */
export function runStartOf(pod: KubeObject, arrival: number, seenAt: number): number | undefined {
  const hasCompleted = isFinished(pod) && finishedOfItself(pod);
  if (!podSpec(pod).nodeName && !hasCompleted && podStatus(pod).phase !== 'Running') return undefined;
  // The event may come much later than the binding, as after a gap.
  const bound = boundAt(pod);
  if (bound < seenAt - CLOCK_SLACK_MS) return Math.max(bound, arrival);
  // A trace that shows no binding counts from the creation.
  return isFinished(pod) ? arrival : seenAt;
}
