import { onAbort } from '../base/abort.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Source } from '../kube/api.ts';
import { recordingPlace } from '../record/format.ts';
import { type RecorderOptions, record } from '../record/recorder.ts';
import { SegmentJournal } from '../record/segment-journal.ts';
import { openSegments } from './connect.ts';

/** A window begins to end 6 s before its deadline, and saves its last checkpoint after the recorder has returned. */
const LAST_SEGMENT_MS = 4000;

/** Records a window to the sync's `record`. With `once`, it returns when it has caught up. */
export function recordingCompanion(
  sync: SyncConfig,
  source: Source,
  { onWarning, ...options }: Pick<RecorderOptions, 'once' | 'connectLambda'> & { onWarning(text: string): void },
): (signal: AbortSignal) => Promise<void> {
  return async (signal) => {
    if (!sync.record) return;
    const outOfTime = new AbortController();
    onAbort(signal, () => setTimeout(() => outOfTime.abort(), LAST_SEGMENT_MS).unref());
    const { keep, snapshotEvery, kmsKey } = sync.record;
    const store = await openSegments(recordingPlace(sync.record), outOfTime.signal, kmsKey);
    const journal = new SegmentJournal(store, { keep, snapshotEvery, signal: outOfTime.signal, onWarning });
    try {
      // The window reads the same resources through the same pipeline, so it reports the same problems.
      await record({ sync, source, journal, signal, ...options });
    } catch (error) {
      if (error !== signal.reason) throw error;
    } finally {
      await journal.close();
    }
  };
}
