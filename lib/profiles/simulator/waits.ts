import type { KubeObject } from '../../kube/objects.ts';
import { podSpec, scheduledCondition } from '../common/pod-types.ts';
import { WAITED, WAITING_SINCE } from './annotations.ts';

/** A scheduler's longest backoff. Times that differ by no more count as equal. */
export const SLACK_SECONDS = 10;

/** The scheduler's message, where it has found no Node for the Pod. */
export function rejectionOf(pod: KubeObject): string | undefined {
  const condition = scheduledCondition(pod);
  const isRejected = condition?.status === 'False' && condition.reason !== 'SchedulingGated';
  return isRejected ? (condition.message ?? condition.reason ?? '') : undefined;
}

/** On the clock of the Pod's own cluster. */
export function waitingSince({ metadata }: KubeObject): number {
  return Date.parse(metadata.annotations?.[WAITING_SINCE] ?? metadata.creationTimestamp ?? '');
}

export function secondsToBind(pod: KubeObject): number | undefined {
  const boundAt = podSpec(pod).nodeName ? scheduledCondition(pod)?.lastTransitionTime : undefined;
  const waitMs = Date.parse(boundAt ?? '') - waitingSince(pod);
  return waitMs >= 0 ? waitMs / 1000 : undefined;
}

export function recordedWait({ metadata }: KubeObject): number | undefined {
  const seconds = Number(metadata.annotations?.[WAITED]);
  return seconds >= 0 ? seconds : undefined;
}
