import { readAnyStamp } from '../../copy/stamp.ts';
import { compareVersions, type KubeObject } from '../../kube/objects.ts';
import { isFinished, podSpec, scheduledCondition } from '../common/pod-types.ts';
import { DISPLACEMENTS, PLACEMENT, PREEMPTIONS, SOURCE_NODE } from './annotations.ts';

// A Pod that has left takes its result with it. The state keeps these sums, so that `compare` covers the whole load.

export type Departures = Partial<
  Record<
    /** All that have left. Of those, `unplaced` were turned away to the last, and no scheduler judged `unanswered`. */
    'pods' | 'unplaced' | 'unplacedInSource' | 'unanswered' | 'preemptions' | 'displaced',
    number
  >
>;

/** The scheduler's message, where it has found no Node for the Pod. */
export function rejectionOf(pod: KubeObject): string | undefined {
  const condition = scheduledCondition(pod);
  const isRejected = condition?.status === 'False' && condition.reason !== 'SchedulingGated';
  return isRejected ? (condition.message ?? condition.reason ?? '') : undefined;
}

/**
 * What became of a Pod that has finished or is deleted. `copy` is undefined for a Pod that left before it was copied,
 * and `began` is the source's version when the sync began.
 */
export function departureOf(copy: KubeObject | undefined, began: string | undefined): Departures {
  if (!copy) return { pods: 1, unanswered: 1 };
  const { annotations = {} } = copy.metadata;
  const [preemptions, displaced] = [Number(annotations[PREEMPTIONS]) || 0, Number(annotations[DISPLACEMENTS]) || 0];
  const isHandedOver = annotations[PLACEMENT] === 'scheduler';
  const ran = Boolean(podSpec(copy).nodeName) || preemptions + displaced > 0 || !isHandedOver;
  const isRejected = rejectionOf(copy) !== undefined;
  const hasChangedSince = compareVersions(readAnyStamp('pods', copy.metadata)?.version, began) > 0;
  // It had finished before the sync began, so it was never part of the load.
  if (isFinished(copy) && !hasChangedSince && !(isHandedOver && (ran || isRejected))) return {};
  return {
    pods: 1,
    unplaced: Number(!ran && isRejected),
    unanswered: Number(!ran && !isRejected),
    unplacedInSource: Number(!annotations[SOURCE_NODE]),
    preemptions,
    displaced,
  };
}
