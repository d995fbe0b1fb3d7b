import { SyncError } from '../base/errors.ts';
import { type Key, keyOf } from '../kube/objects.ts';
import { isFinished, podSpec } from '../profiles/common/pod-types.ts';
import { isJob, mayShowJob } from '../profiles/simulator/endings.ts';
import { runStartOf } from '../profiles/simulator/recorded-run.ts';
import type { Run } from '../profiles/timing.ts';
import { readLines } from '../record/lines.ts';
import type { Recording } from '../record/reader.ts';
import { kindIdOf } from '../sources/catalog.ts';
import { type Entry, Timeline } from './timeline.ts';

/** By the index of the event that first shows the job's Pod, since not every recording has UIDs. */
export type RecordedRuns = Map<number, Run>;

/** A Pod that has arrived and not yet left. */
interface Life {
  index: number;
  uid: string | undefined;
  arrival: number;
  from?: number;
  isGated?: boolean;
  isJob: boolean;
  hasEnded: boolean;
}

/** Takes a fifth of the time of reading the events. */
async function mayHoldJobs({ parts }: Recording, signal?: AbortSignal): Promise<boolean> {
  for (const part of parts) {
    for await (const { lines } of readLines(part.open(), part.name)) {
      signal?.throwIfAborted();
      if (lines.some(({ text }) => mayShowJob(text))) return true;
    }
  }
  return false;
}

/** Reads a recording ahead of its replay, to learn when each job runs. What ran before `start` is left out. */
export async function readRuns(
  recording: Recording,
  { start, until }: { start: number; until: number },
  signal?: AbortSignal,
): Promise<RecordedRuns> {
  const runs: RecordedRuns = new Map();
  // With an `until`, the events are read only a little past it. That reading also deals with any error.
  if (!Number.isFinite(until) && !(await mayHoldJobs(recording, signal).catch(() => true))) return runs;
  const lives = new Map<Key, Life>();
  const end = (life: Life, at: number): void => {
    if (!life.hasEnded && life.isJob && life.from !== undefined && at > start)
      runs.set(life.index, { from: Math.max(life.from, start), to: at, arrival: Math.max(life.arrival, start) });
    life.hasEnded = true;
  };
  const read = ({ event, resource: pod, index, at }: Entry): void => {
    const [key, { uid }] = [keyOf(pod.metadata), pod.metadata];
    let life = lives.get(key);
    if (life && uid && life.uid && uid !== life.uid) {
      end(life, at);
      life = undefined;
    }
    life ??= { index, uid, arrival: at, isJob: false, hasEnded: isFinished(pod) || at > until };
    lives.set(key, life);
    // Another tool's Delete holds only the name.
    if (pod.spec) {
      if (life.isGated) life.arrival = at;
      life.isGated = Boolean(podSpec(pod).schedulingGates?.length);
      life.from ??= runStartOf(pod, life.arrival, at);
      life.isJob = isJob(pod);
    }
    if (event === 'Delete' || isFinished(pod)) end(life, at);
    if (event === 'Delete') lives.delete(key);
  };
  // Had the target placed it at once, it could still end by `until`.
  const mayEndInTime = ({ hasEnded, from, arrival }: Life, at: number): boolean =>
    !hasEnded && (from === undefined || at - Math.max(from, start) <= until - Math.max(arrival, start));

  const timeline = await Timeline.open(recording, {});
  try {
    for (let entry = timeline.next; entry; entry = timeline.next) {
      signal?.throwIfAborted();
      if (kindIdOf(entry.resource) === '/Pod') read(entry);
      const { at, index } = entry;
      if (at > until && index % 1000 === 0 && ![...lives.values()].some((life) => mayEndInTime(life, at))) break;
      await timeline.advance();
    }
  } catch (error) {
    // The replay reports a bad line when it gets there.
    if (!(error instanceof SyncError)) throw error;
  } finally {
    await timeline.close();
  }
  return runs;
}
