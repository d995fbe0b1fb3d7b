import { SyncError } from '../base/errors.ts';
import { BEGINNING, HEARTBEAT, missingSegment, readNote, type Start, startsIn } from '../record/chain.ts';
import type { Mark, Part, RecordedEvent, SegmentStore } from '../record/format.ts';
import { locate, readEvents } from '../record/reader.ts';
import { snapshotFirst } from '../replay/first-lists.ts';

/** A recording that can be read from any time on, at a cost that does not depend on what came before. */
export class Archive {
  private constructor(
    readonly name: string,
    private readonly store: SegmentStore | undefined,
    private readonly starts: [Start, ...Start[]],
    private readonly onWarning: (text: string) => void,
  ) {}

  static async open(location: string | SegmentStore, onWarning: (text: string) => void): Promise<Archive> {
    const found = await locate(location);
    const ofFile = (part: Part): Archive => new Archive(found.name, undefined, [{ ...BEGINNING, part }], onWarning);
    if ('open' in found) return ofFile(found);
    const starts = await startsIn(found);
    const file = starts.length === 1 && starts[0] === BEGINNING && !(await found.has(1)) && (await found.file());
    return file ? ofFile(file) : new Archive(found.name, found, starts, onWarning);
  }

  /** Retention has removed all that is earlier. */
  get keptFrom(): number {
    return this.starts[0].time;
  }

  /** The time of its first event. */
  async firstTime(): Promise<number> {
    if (this.starts[0].segment > 0) return this.keptFrom;
    for await (const line of this.linesFor(Number.NEGATIVE_INFINITY)) if ('time' in line) return Date.parse(line.time);
    throw this.isEmpty();
  }

  isEmpty(): SyncError {
    return new SyncError({
      object: this.name,
      cause: 'it holds no events',
      remedy: 'make one with "kube-syncer record"',
    });
  }

  /** The last snapshot before `time`, the events after it, and at the end a mark that no event has carried yet. */
  async *linesFor(time: number): AsyncGenerator<RecordedEvent | Mark> {
    const { store, starts, onWarning } = this;
    const start = starts.findLast((each) => each.time <= time) ?? starts[0];
    const first = start.part ? [start.part] : [];
    // Only a file can be another tool's, which does not mark its snapshot.
    if (!store) return yield* snapshotFirst(readEvents(first, { onWarning }));
    yield* readEvents(first, { onWarning, isWhole: true });

    // Read before the segments are listed, so that it cannot be of a later one than they.
    const beat = await readNote(store, HEARTBEAT);
    let last = start.segment;
    for (const next of [...starts.slice(starts.indexOf(start) + 1), undefined]) {
      // Listed from one snapshot to the next, since the reader may stop long before the end.
      const segments = await store.segments(last, next?.segment);
      const newest = next ? undefined : [...segments.keys()].at(-1);
      for (const [number, part] of segments) {
        if (number !== last + 1) break;
        yield* readEvents([part], { onWarning, isWhole: number !== newest || number === beat?.segment });
        last = number;
      }
      if (last < (next?.segment ?? Math.max(newest ?? 0, beat?.segment ?? 0)))
        throw missingSegment(this.name, last + 1);
      // What follows a fresh start does not build on what was read so far.
      if (next?.afresh) return;
    }
    if (beat?.mark && beat.segment === last) yield beat.mark;
  }
}
