import type { Clock } from '../base/clock.ts';
import { inParallel } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import { BEGINNING, Damage, inSequence, type Start, snapshotName, snapshotsIn } from './chain.ts';
import { type SegmentStore, segmentName } from './format.ts';
import { readEvents, timeOfStart } from './reader.ts';
import { takeSnapshot } from './snapshot.ts';

export const SNAPSHOT_EVERY_MS = 3_600_000;
/** A long series without snapshots is summed up in steps, each of which fits in a window. */
const MOST_SEGMENTS = 1000;
const RETRY_MS = 60_000;
const DELETES_AT_ONCE = 16;

export interface UpkeepOptions {
  /** How far back any time must stay restorable. Absent: for ever. */
  keep?: number;
  snapshotEvery?: number;
  clock: Clock;
  /** Ends the work that is under way. The next run takes it up. */
  signal: AbortSignal;
  onWarning(text: string): void;
}

/** Takes a recording's snapshots, and removes what retention allows, beside the recorder and without holding it up. */
export class Upkeep {
  /** No snapshot can be built on the segments since the last one. */
  damage?: Damage;
  #beganAt?: number;
  #removedThrough = 0;
  #retryAt = 0;
  #work: Promise<void> = Promise.resolve();
  #isQueued = false;
  #last = 0;

  constructor(
    private readonly store: SegmentStore,
    private snapshots: Start[],
    private readonly options: UpkeepOptions,
  ) {}

  /** Starts whatever is due, now that `last` is the last segment. */
  check(last: number): void {
    this.#last = last;
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#work = this.#work.then(() => this.#run());
  }

  idle(): Promise<void> {
    return this.#work;
  }

  async #run(): Promise<void> {
    const { clock, signal, onWarning } = this.options;
    this.#isQueued = false;
    if (clock.now() < this.#retryAt || this.damage) return;
    const postpone = (what: string, error: unknown): void => {
      this.#retryAt = clock.now() + RETRY_MS;
      if (!signal.aborted) onWarning(`${what} will be tried again: ${messageOf(error)}`);
    };
    try {
      for (let hasMore = await this.#isSnapshotDue(); hasMore; ) hasMore = await this.#snapshot();
    } catch (error) {
      if (error instanceof Damage) this.damage = error;
      else postpone("the recording's snapshot", error);
    }
    await this.#removeExpired().catch((error: unknown) => postpone('removing what is older than record.keep', error));
  }

  async #isSnapshotDue(): Promise<boolean> {
    const { clock, keep = Number.POSITIVE_INFINITY, snapshotEvery = Math.min(SNAPSHOT_EVERY_MS, keep) } = this.options;
    const base = this.snapshots.at(-1);
    if (this.#last <= (base?.segment ?? 0)) return false;
    if (!base) this.#beganAt ??= await timeOfStart(this.store, BEGINNING);
    return clock.now() - (base?.time ?? this.#beganAt ?? 0) >= snapshotEvery;
  }

  /** True where it has left segments for another step. */
  async #snapshot(): Promise<boolean> {
    const { store } = this;
    const base = this.snapshots.at(-1) ?? BEGINNING;
    const count = Math.min(this.#last - base.segment, MOST_SEGMENTS);
    const segment = base.segment + count;
    const parts = inSequence(store.name, await store.segments(base.segment, segment), base.segment + 1, count);
    const taken = await takeSnapshot(base.part, parts, this.options.signal);
    if (!taken) {
      this.#retryAt = this.options.clock.now() + RETRY_MS;
      return false;
    }
    await store.write(snapshotName({ segment, time: taken.time }), taken.bytes);
    this.snapshots = await snapshotsIn(store);
    return count === MOST_SEGMENTS && this.#last > segment;
  }

  /**
   * Every time inside `keep` starts from the last snapshot before it, so only what is older than that one goes. Starts go
   * before the segments that they need, the first segment among them, so a kill at any point leaves each start whole.
   */
  async #removeExpired(): Promise<void> {
    const { store } = this;
    const { keep, clock, signal } = this.options;
    const oldest = keep === undefined ? undefined : this.snapshots.findLast(({ time }) => time <= clock.now() - keep);
    if (!oldest || oldest.segment <= this.#removedThrough) return;
    // It is about to become the only copy of what the segments before it hold.
    for await (const _ of readEvents(oldest.part ? [oldest.part] : [], { isWhole: true })) signal.throwIfAborted();
    while (this.snapshots[0] !== oldest) {
      await store.remove(snapshotName(this.snapshots[0] as Start));
      this.snapshots.shift();
    }
    const [first, ...later] = (await store.segments(this.#removedThrough, oldest.segment)).keys();
    const remove = async (number: number): Promise<void> => {
      signal.throwIfAborted();
      await store.remove(segmentName(number));
    };
    if (first) await remove(first);
    await inParallel(later, DELETES_AT_ONCE, remove);
    this.#removedThrough = oldest.segment;
  }
}
