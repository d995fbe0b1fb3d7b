import { SyncError } from '../base/errors.ts';
import { shortHash } from '../copy/stamp.ts';
import { keyOf } from '../kube/objects.ts';
import { type Moment, NO_END_MARK } from '../record/format.ts';
import { type ReadOptions, type Recording, readEvents } from '../record/reader.ts';
import { type SortedEvent, snapshotFirst } from './first-lists.ts';

export interface Entry extends SortedEvent {
  /** Counts events from 1. */
  index: number;
  /** In milliseconds, and never before an earlier event's. */
  at: number;
}

/** A recording's events, one at a time, with a look at the next. */
export class Timeline {
  /** Undefined at the end. */
  next?: Entry;
  #bytes = 0;
  #first?: Entry;
  readonly #size: number;
  readonly #beganAt?: number;
  readonly #events: AsyncGenerator<SortedEvent>;
  readonly #warnOfNoEnd?: () => void;

  private constructor({ name, parts, beganAt, caveat }: Recording, options: ReadOptions) {
    if (caveat) options.onWarning?.(`${name}: ${caveat}`);
    this.#beganAt = beganAt;
    // Only a single file has its end mark on its last line.
    if (parts[0]?.name === name) this.#warnOfNoEnd = () => options.onWarning?.(`${name}: ${NO_END_MARK}`);
    this.#size = parts.reduce((sum, { size }) => sum + size, 0);
    this.#events = snapshotFirst(readEvents(parts, { ...options, onBytes: (count) => (this.#bytes += count) }));
  }

  static async open(recording: Recording, options: ReadOptions): Promise<Timeline> {
    const timeline = new Timeline(recording, options);
    await timeline.advance();
    if (timeline.next) return timeline;
    throw new SyncError({
      object: recording.name,
      cause: 'it holds no events',
      remedy: 'make one with "kube-syncer record"',
    });
  }

  get first(): Entry {
    return this.#first as Entry;
  }

  /** The recording's start, even where reading began at a later snapshot. */
  get start(): number {
    return this.#beganAt ?? this.first.at;
  }

  /** The same for a recording that has been moved, compressed or added to. */
  get identity(): string {
    const { time, resource } = this.first;
    return shortHash([time, resource.kind, keyOf(resource.metadata), resource.metadata.uid].join(' '));
  }

  /** The share of its bytes that have been read. */
  get share(): number {
    return this.next ? Math.min(this.#bytes / (this.#size || 1), 0.99) : 1;
  }

  timeOf(moment: Moment): number {
    return 'at' in moment ? moment.at : this.start + moment.after;
  }

  async advance(): Promise<void> {
    const { value, done } = await this.#events.next();
    const previous = this.next;
    this.next = undefined;
    if (done && previous && this.first.kubeSyncer?.header?.marks && !previous.kubeSyncer?.mark?.ended)
      this.#warnOfNoEnd?.();
    if (done) return;
    const { time, event, resource, kubeSyncer, inSnapshot } = value;
    const at = Math.max(Date.parse(time), previous?.at ?? Number.NEGATIVE_INFINITY);
    const entry = { time, event, resource, kubeSyncer, index: (previous?.index ?? 0) + 1, at, inSnapshot };
    this.#first ??= entry;
    this.next = entry;
  }

  async close(): Promise<void> {
    await this.#events.return(undefined);
  }
}
