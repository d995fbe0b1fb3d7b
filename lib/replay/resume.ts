// Where a replay begins: at the snapshot, at `from`, or at the place that an earlier one saved.
import { iso } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import type { Place } from '../record/bookmark.ts';
import type { Played } from './feeder.ts';
import type { RecordingSource } from './recording-source.ts';
import type { Timeline } from './timeline.ts';

export function checkResumable(
  earlier: Place,
  wanted: { recording: string; from?: number; until: number },
  object: string,
): void {
  // With --from, a recording by segments is read from a later snapshot, and so looks like another.
  const unlessFrom =
    wanted.from === undefined && earlier.from ? `, or one that resumes with --from ${iso(earlier.from)}` : '';
  const reached = Math.max(earlier.time, earlier.now ?? 0);
  const cause =
    (earlier.recording !== wanted.recording && `the target holds the replay of another recording${unlessFrom}`) ||
    (wanted.from !== undefined &&
      wanted.from !== earlier.from &&
      'the replay in the target began at another time than --from') ||
    (reached > wanted.until && `the replay in the target is already at ${iso(reached)}, past --until`);
  if (cause) throw needsRestart(object, cause);
}

export function needsRestart(object: string, cause: string): SyncError {
  return new SyncError({ object, cause, remedy: 'pass --restart, which first deletes the copies that it made' });
}

/** Builds the state that the engine's first list sees: the snapshot, and all up to `from` or the saved place. */
export async function fastForward(timeline: Timeline, source: RecordingSource, place: Place, signal?: AbortSignal) {
  const played: Played = { index: 0, time: timeline.first.at, now: 0, isOver: false };
  for (let entry = timeline.next; entry; entry = timeline.next) {
    const isPast =
      (entry.index <= place.index && entry.at <= place.time) || entry.at <= (place.from ?? Number.NEGATIVE_INFINITY);
    if (!entry.inSnapshot && !isPast) break;
    signal?.throwIfAborted();
    source.play(entry);
    Object.assign(played, { index: entry.index, time: entry.at });
    await timeline.advance();
  }
  return played;
}
