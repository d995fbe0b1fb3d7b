import { cloneJson } from '../../base/json.ts';
import type { SyncConfig } from '../../config/types.ts';
import { readAnyStamp } from '../../copy/stamp.ts';
import type { KubeObject, Ref } from '../../kube/objects.ts';
import { annotate, dropAnnotations } from '../common/metadata.ts';
import { unmergeLabelKeys } from '../common/pod-label-keys.ts';
import { isFinished, podSpec, podStatus } from '../common/pod-types.ts';
import { podDependents, podNeeds } from '../common/pods.ts';
import type { Foresight, Moment, Run, Schedule, Timing } from '../timing.ts';
import {
  DISPLACEMENTS,
  HURRIED,
  OVERRAN,
  OWED_RUN,
  PREEMPTIONS,
  SOURCE_NODE,
  STARTED,
  WAITED,
  WAITING_SINCE,
} from './annotations.ts';
import { isJob } from './endings.ts';
import { nativeGangOf } from './gangs.ts';
import { carryHistory, placementOf } from './placement.ts';
import { boundAt, finishedAt, runStartOf } from './recorded-run.ts';
import { rejectionOf, SLACK_SECONDS, waitingSince } from './waits.ts';

// A job's copy runs for as long as the source's Pod did, counted from when the target's scheduler placed it.
// So it may outlast that Pod, and under a replay, which knows the future, it may end first.

/** The reason in the status of a copy that has run for its time while the source's Pod still runs. */
export const RAN_ITS_TIME = 'RanItsRecordedTime';

/** A cluster's times have whole seconds, and an event takes a moment to arrive. Less than this is not worth a write. */
const PRECISION_MS = 2000;
/** A live sync never ends, so without a limit the jobs that fit nowhere would pile up in the target. */
const LONGEST_WAIT_MS = 24 * 3600 * 1000;
const NEVER = Number.POSITIVE_INFINITY;

export const keepsRunTimes = ({ profile, placement }: SyncConfig): boolean =>
  profile === 'simulator' && placement !== 'keep';

const noteOf = (copy: KubeObject, key: string): string | undefined => copy.metadata.annotations?.[key];

/** The source's Pod has ended, and the copy has yet to. */
export const outlastsSource = (copy: KubeObject): boolean => noteOf(copy, OWED_RUN) !== undefined && !isFinished(copy);

const isInTargetsHands = (copy: KubeObject): boolean => placementOf(copy) === 'scheduler' && !isFinished(copy);

/** The source's run, as noted on a copy that has outlasted it. */
export function owedRunOf(copy: KubeObject): Run | undefined {
  const [from = Number.NaN, to = Number.NaN] = noteOf(copy, OWED_RUN)?.split('/').map(Date.parse) ?? [];
  return to >= from ? { from, to } : undefined;
}

/** All that a live sync has to go by is the Pod's last body. */
function endedRun(copy: KubeObject, { ended, now }: Moment): Run | undefined {
  // What the source ran before there was a copy is no part of the target's load.
  const arrival = waitingSince(copy);
  if (!ended || !isJob(ended) || runStartOf(ended, arrival, now) === undefined) return undefined;
  const run = { from: Math.max(boundAt(ended) || 0, arrival), to: finishedAt(ended) || now };
  return run.to >= run.from ? run : undefined;
}

const ranBefore = (copy: KubeObject): boolean => Boolean(noteOf(copy, PREEMPTIONS) ?? noteOf(copy, DISPLACEMENTS));

const foreseenRun = (copy: KubeObject, foresight: Foresight | undefined): Run | undefined =>
  foresight?.runOf(readAnyStamp('pods', copy.metadata)?.uid ?? '');

/** Undefined for a job that has lost its place once, and so waits anew. */
export const firstArrivalOf = (copy: KubeObject, foresight: Foresight): number | undefined =>
  ranBefore(copy) ? undefined : foreseenRun(copy, foresight)?.arrival;

/** Noted with the start, it costs no write of its own, and an interrupted replay cannot lose it. */
function noteWait(copy: KubeObject, seconds: number, isHurried = false): void {
  if (isHurried && seconds > SLACK_SECONDS) annotate(copy, HURRIED, 'true');
  if (!isHurried && seconds >= 1 && !ranBefore(copy)) annotate(copy, WAITED, String(Math.round(seconds)));
}

function asFinished(source: KubeObject): KubeObject {
  return { ...source, status: { ...podStatus(source), phase: 'Succeeded', reason: RAN_ITS_TIME } };
}

export function runTimes(foresight: Foresight | undefined): Timing {
  /** A cluster's own times tell of a replay's pace, so a replay goes by when it sees the binding. */
  function startOf(copy: KubeObject, run: Run, now: number): number {
    const seen = foresight ? now : boundAt(copy) || now;
    return Date.parse(noteOf(copy, STARTED) ?? '') || (Math.abs(seen - run.from) < PRECISION_MS ? run.from : seen);
  }

  function schedule(live: KubeObject, moment: Moment): Schedule | undefined {
    const { running, ended, now } = moment;
    const run = foresight
      ? foreseenRun(live, foresight)
      : running
        ? undefined
        : (owedRunOf(live) ?? endedRun(live, moment));
    if (!run || placementOf(live) !== 'scheduler') return undefined;
    if (isFinished(live)) return running && { is: 'over', copy: live, source: asFinished(running) };

    const copy = { ...live, metadata: cloneJson(live.metadata) };
    const owe = (until: number): Schedule => {
      annotate(copy, OWED_RUN, [run.from, run.to].map((time) => new Date(time).toISOString()).join('/'));
      const sourceNode = ended && podSpec(ended).nodeName;
      if (sourceNode) annotate(copy, SOURCE_NODE, sourceNode);
      return { is: 'outlasting', copy, until };
    };
    if (!podSpec(copy).nodeName) {
      // Where no scheduler has answered, there may be none.
      const isWaiting = !running && (outlastsSource(copy) || rejectionOf(copy) !== undefined);
      const givesUpAt = foresight ? NEVER : run.to + LONGEST_WAIT_MS;
      return isWaiting && now < givesUpAt && !foresight?.isOver() ? owe(givesUpAt) : undefined;
    }

    const start = startOf(copy, run, now);
    const end = start + run.to - run.from;
    if (noteOf(copy, STARTED) === undefined) noteWait(copy, (now - (run.arrival ?? now)) / 1000, foresight?.isHurried);
    annotate(copy, STARTED, new Date(start).toISOString());
    if (now < end) return running ? { is: 'running', copy, until: end } : owe(end);
    dropAnnotations(copy, OWED_RUN);
    const overran = Math.round((now - end) / 1000);
    if (overran > SLACK_SECONDS) annotate(copy, OVERRAN, String(overran));
    return { is: 'over', copy, source: running && asFinished(running) };
  }

  return {
    now: foresight?.now,
    hasEnded: isFinished,
    mayOutlast: isInTargetsHands,
    isForeseen: (source) => foresight?.runOf(source.metadata.uid ?? '') !== undefined,
    hasJustStarted: (copy) =>
      Boolean(podSpec(copy).nodeName) &&
      noteOf(copy, STARTED) === undefined &&
      isInTargetsHands(copy) &&
      (outlastsSource(copy) || foreseenRun(copy, foresight) !== undefined),
    schedule,
    keeps,
    successorOf,
  };
}

/** What a scheduler needs in order to place the Pod. Its Node is not kept: a Pod that loses it is displaced. */
function keeps(copy: KubeObject): Ref[] {
  const refs = [...podNeeds(copy), ...podDependents(copy), ...[nativeGangOf(copy) ?? []].flat()];
  return refs.filter(({ resource }) => resource !== 'nodes');
}

/** The Pod waits again, and then starts over, as the replacement of a preempted job would. */
function successorOf(lost: KubeObject): KubeObject {
  const { name, namespace, generateName, labels, annotations } = lost.metadata;
  const { resourceClaimStatuses } = podStatus(lost);
  const { nodeName, ...spec } = podSpec(lost);
  const metadata = { name, namespace, generateName, labels, annotations };
  const status = resourceClaimStatuses && { resourceClaimStatuses };
  const body = cloneJson({ apiVersion: 'v1', kind: 'Pod', metadata, spec, status });
  dropAnnotations(body, STARTED, WAITED, WAITING_SINCE);
  unmergeLabelKeys(body);
  carryHistory(body, lost, nodeName !== undefined);
  return body;
}
