import { readAnyStamp } from '../../copy/stamp.ts';
import type { Position } from '../../kube/api.ts';
import { compareVersions, type KubeObject } from '../../kube/objects.ts';
import { isFinished, podSpec, scheduledCondition } from '../common/pod-types.ts';
import { DISPLACEMENTS, PLACEMENT, PREEMPTIONS, SOURCE_NODE } from './annotations.ts';
import { isJob } from './endings.ts';
import { delayOf, SLACK_SECONDS } from './waits.ts';

// A Pod that has left takes its result with it. The state keeps these sums, so that `compare` covers the whole load.

export type Departures = Partial<
  Record<
    /** All that have left. Of those, `unplaced` were turned away to the last, and no scheduler judged `unanswered`. */
    | 'pods'
    | 'unplaced'
    | 'unplacedInSource'
    | 'unanswered'
    | 'preemptions'
    | 'displaced'
    /** Of the unplaced, those that ran in the source. */
    | 'neverRan'
    /** Jobs that the target's scheduler placed. Of those, some ran for less time than in the source, and some for more. */
    | 'jobs'
    | 'cutShort'
    | 'overran',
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
 * `began` is where the source stood when the sync began, and `last` is the source's Pod as it was deleted, if that was seen.
 */
export function departureOf(copy: KubeObject | undefined, began: Position | undefined, last?: KubeObject): Departures {
  if (!copy) return { pods: 1, unanswered: 1 };
  const { annotations = {} } = copy.metadata;
  const [preemptions, displaced] = [Number(annotations[PREEMPTIONS]) || 0, Number(annotations[DISPLACEMENTS]) || 0];
  const isHandedOver = annotations[PLACEMENT] === 'scheduler';
  const ran = Boolean(podSpec(copy).nodeName) || preemptions + displaced > 0 || !isHandedOver;
  const isRejected = rejectionOf(copy) !== undefined;
  const hasChangedSince = compareVersions(readAnyStamp('pods', copy.metadata)?.version, began?.version) > 0;
  // It had finished before the sync began, so it was never part of the load.
  if (isFinished(copy) && !hasChangedSince && !(isHandedOver && (ran || isRejected))) return {};
  // The source may have bound a Pod just before deleting it, which its copy never heard of.
  const ranInSource = last ? Boolean(podSpec(last).nodeName) : SOURCE_NODE in annotations || !isFinished(copy);
  const isPlacedJob = isHandedOver && Boolean(podSpec(copy).nodeName) && ranInSource && isJob(last ?? copy);
  const delay = isPlacedJob ? delayOf(copy, last, began?.time) : 0;
  return {
    pods: 1,
    unplaced: Number(!ran && isRejected),
    neverRan: Number(!ran && isRejected && ranInSource),
    unanswered: Number(!ran && !isRejected),
    unplacedInSource: Number(!ranInSource),
    preemptions,
    displaced,
    jobs: Number(isPlacedJob),
    cutShort: Number(delay > SLACK_SECONDS),
    overran: Number(delay < -SLACK_SECONDS),
  };
}
