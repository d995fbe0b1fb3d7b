import type { KubeObject } from '../../kube/objects.ts';
import { annotate } from '../common/metadata.ts';
import { isFinished, podSpec, scheduledCondition } from '../common/pod-types.ts';
import { SOURCE_WAIT, WAITED, WAITING_SINCE } from './annotations.ts';
import { isJob } from './endings.ts';

// A copy ends when its Pod does, so a job that waits longer in the target than in the source runs for less time there.

/** A scheduler's longest backoff. Waits that differ by no more count as equal. */
export const SLACK_SECONDS = 10;

/** From a Pod's creation to its binding, in milliseconds on its own cluster's clock. A time that it lacks is NaN. */
function waitOf(pod: KubeObject): [from: number, to: number] {
  const { annotations, creationTimestamp } = pod.metadata;
  const boundAt = podSpec(pod).nodeName ? scheduledCondition(pod)?.lastTransitionTime : undefined;
  return [Date.parse(annotations?.[WAITING_SINCE] ?? creationTimestamp ?? ''), Date.parse(boundAt ?? '')];
}

export function secondsToBind(pod: KubeObject): number | undefined {
  const [from, to] = waitOf(pod);
  return to >= from ? (to - from) / 1000 : undefined;
}

export function recordedWait({ metadata }: KubeObject): number | undefined {
  const seconds = Number(metadata.annotations?.[WAITED]);
  return seconds >= 0 ? seconds : undefined;
}

/** A finished copy stays in the target, where `compare` judges it without its source. */
export function noteSourceWait(copy: KubeObject, source: KubeObject): void {
  if (!isFinished(source) || !isJob(source) || (secondsToBind(source) ?? 0) <= SLACK_SECONDS) return;
  annotate(
    copy,
    SOURCE_WAIT,
    waitOf(source)
      .map((time) => new Date(time).toISOString())
      .join('/'),
  );
}

/** How many seconds later the target started a Pod than the source did. What the source waited before `began` is left out. */
export function delayOf(copy: KubeObject, source: KubeObject | undefined, began = 0): number {
  const [from = 0, to = 0] = source
    ? waitOf(source)
    : (copy.metadata.annotations?.[SOURCE_WAIT]?.split('/').map(Date.parse) ?? []);
  const inSource = Math.max(0, (to - Math.max(from, began)) / 1000) || 0;
  return (recordedWait(copy) ?? secondsToBind(copy) ?? 0) - inSource;
}
