import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { systemClock } from '../base/clock.ts';
import { Outage } from '../base/errors.ts';
import { BEGINNING, HEARTBEAT, inSequence, readNote, snapshotName, snapshotsIn, writeNote } from './chain.ts';
import type { Mark, SegmentStore } from './format.ts';
import { type Journal, Ledger, type SavedLedger } from './ledger.ts';
import { readEvents } from './reader.ts';
import { Upkeep, type UpkeepOptions } from './upkeep.ts';

/** It only saves work: without it, a window reads the last snapshot and every segment since. */
const LEDGER = 'ledger.json.gz';
/** A window reads at most this many segments, and those of one window, before it starts. */
const LEDGER_EVERY = 20;

/** A recording as numbered segments, in S3 or a folder. Each carries its own cursors. */
export class SegmentJournal implements Journal {
  readonly name: string;
  readonly flushMs: number;
  readonly heartbeatMs: number;
  readonly followsChanges = true;
  readonly #store: SegmentStore;
  readonly #options: UpkeepOptions;
  #upkeep?: Upkeep;
  #last = 0;

  constructor(store: SegmentStore, options: Partial<UpkeepOptions> = {}) {
    this.name = store.name;
    this.flushMs = store.flushMs;
    this.heartbeatMs = store.heartbeatMs;
    this.#store = store;
    this.#options = { clock: systemClock, signal: new AbortController().signal, onWarning() {}, ...options };
  }

  async load(signal: AbortSignal): Promise<Ledger> {
    const [store, ledger] = [this.#store, new Ledger()];
    const [snapshots, stored, beat] = await Promise.all([
      snapshotsIn(store),
      readNote<SavedLedger>(store, LEDGER),
      readNote<Record<string, string>>(store, HEARTBEAT),
    ]);
    const start = snapshots.at(-1) ?? BEGINNING;
    // A ledger is of no use once the segments that it sums up have been deleted.
    const saved = stored && stored.segment > start.segment && (await store.has(stored.segment)) ? stored : undefined;
    if (saved) ledger.restore(saved.value);
    const before = saved?.segment ?? start.segment;
    const segments = inSequence(this.name, await store.segments(before), before + 1);
    const base = saved ? undefined : start.part;
    for await (const event of readEvents(base ? [base, ...segments] : segments)) {
      signal.throwIfAborted();
      ledger.enter(event);
    }
    ledger.time = Math.max(ledger.time, start.time);
    this.#last = before + segments.length;
    const isWorthSaving = segments.length >= LEDGER_EVERY || (base && segments.length > 0);
    if (isWorthSaving) await writeNote(store, LEDGER, { segment: this.#last, value: ledger.save() });
    if (beat?.segment === this.#last && ledger.header)
      [ledger.cursors, ledger.mark] = [beat.value, beat.mark ?? ledger.mark];
    this.#upkeep = new Upkeep(store, snapshots, this.#options);
    this.#upkeep.check(this.#last);
    return ledger;
  }

  async append(lines: string): Promise<void> {
    if (!(await this.#store.add(this.#last + 1, await promisify(gzip)(lines)))) {
      throw new Outage(
        `${this.name}: another recorder has stored the next segment. Give each sync a prefix of its own`,
      );
    }
    this.#last++;
    await this.#keepUp();
  }

  async heartbeat(mark: Mark, cursors: Record<string, string>): Promise<void> {
    if (this.#last > 0) await writeNote(this.#store, HEARTBEAT, { segment: this.#last, value: cursors, mark });
    await this.#keepUp();
  }

  async close(): Promise<void> {
    try {
      await this.#upkeep?.idle();
      const cause = await this.#endIfDamaged();
      if (cause) this.#options.onWarning(cause);
    } finally {
      this.#store.close();
    }
  }

  async #keepUp(): Promise<void> {
    const cause = await this.#endIfDamaged();
    if (cause) throw new Outage(cause);
    this.#upkeep?.check(this.#last);
  }

  /** Nothing that is added to damaged segments could ever be restored, so the next run begins with a first list. */
  async #endIfDamaged(): Promise<string | undefined> {
    const problem = this.#upkeep?.damage?.problem;
    if (!problem) return undefined;
    this.#upkeep = undefined;
    const start = { segment: this.#last, time: this.#options.clock.now(), afresh: true };
    await this.#store.write(snapshotName(start), await promisify(gzip)(''));
    return `${problem.object}: ${problem.cause}. The recording starts afresh with the next run`;
  }
}
