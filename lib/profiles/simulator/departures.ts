import { readAnyStamp } from '../../copy/stamp.ts';
import type { Position } from '../../kube/api.ts';
import { compareVersions, type KubeObject } from '../../kube/objects.ts';
import { isFinished, podSpec } from '../common/pod-types.ts';
import {
  DISPLACEMENTS,
  HURRIED,
  OVERRAN,
  OWED_RUN,
  PLACEMENT,
  PREEMPTIONS,
  SOURCE_NODE,
  STARTED,
} from './annotations.ts';
import { isJob } from './endings.ts';
import { rejectionOf, SLACK_SECONDS, secondsToBind } from './waits.ts';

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
    /** Jobs whose run time could not be kept: they ran for less time than in the source, or for more. */
    | 'cutShort'
    | 'overran'
    /** Jobs that a replay which outran the scheduler may have started too late. */
    | 'hurried',
    number
  >
>;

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
  const isRejected = rejectionOf(copy) !== undefined || OWED_RUN in annotations;
  const hasChangedSince = compareVersions(readAnyStamp('pods', copy.metadata)?.version, began?.version) > 0;
  // It had finished before the sync began, so it was never part of the load.
  if (isFinished(copy) && !hasChangedSince && !(isHandedOver && (ran || isRejected))) return {};
  // The source may have bound a Pod just before deleting it, which its copy never heard of.
  const ranInSource = last ? Boolean(podSpec(last).nodeName) : SOURCE_NODE in annotations || !isFinished(copy);
  // Its run time is not known, since the sync did not see it end, but its copy began late.
  const endedUnseen = !last && !isFinished(copy) && !(STARTED in annotations) && isJob(copy);
  const isCutShort = OWED_RUN in annotations || (endedUnseen && (secondsToBind(copy) ?? 0) > SLACK_SECONDS);
  return {
    pods: 1,
    unplaced: Number(!ran && isRejected),
    neverRan: Number(!ran && isRejected && ranInSource),
    unanswered: Number(!ran && !isRejected),
    unplacedInSource: Number(!ranInSource),
    preemptions,
    displaced,
    cutShort: Number(isHandedOver && ran && isCutShort),
    overran: Number(OVERRAN in annotations),
    hurried: Number(HURRIED in annotations),
  };
}
