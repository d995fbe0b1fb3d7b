import { setMaxListeners } from 'node:events';
import { backoff, type Clock } from '../base/clock.ts';
import type { Gate } from '../base/conditions.ts';
import type { Key } from '../kube/objects.ts';

/** What the queue itself reads of the reason why a key is in it. */
export interface Queued {
  /** `live` goes ahead of `bulk`. */
  lane: 'live' | 'bulk';
  /** The memory that it takes, where that counts against the budget. */
  bytes?: number;
}

/** What the queue's user must say about its own kind of work. */
export interface WorkRules<Work> {
  /** Two reasons to run one key, as one. */
  fold(older: Work, newer: Work): Work;
  /** Drops, in place, what `bytes` counts. */
  lighten(work: Work): void;
  /** The work for the next try after a failure. It must have no `bytes`. */
  forRetry(work: Work): Work;
  /** A run that began after this work was added has succeeded. */
  onDone(work: Work): void;
}

/** One key's turn. */
export interface Turn<Group, Work> {
  readonly group: Group;
  readonly key: Key;
  readonly work: Work;
  /** Failed tries in a row. */
  readonly failures: number;
}

interface Entry<Group, Work> extends Turn<Group, Work> {
  work: Work;
  failures: number;
  phase: 'pending' | 'running' | 'resting';
  /** Work that came during the run; the key runs again for it. */
  next?: Work;
  waiters: Array<() => void>;
  nextWaiters: Array<() => void>;
  /** The entries that this one waits for. While there is one, it holds no slot. */
  awaits: Array<Entry<Group, Work>>;
  slot?: Queued['lane'];
}

export interface QueueOptions<Group, Work> {
  rules: WorkRules<Work>;
  clock: Clock;
  /** How many keys run at once in each lane; a burst comes on top. */
  slots(): number;
  /** Past this many bytes in the queue, new work is lightened. */
  byteBudget: number;
  gate?: Gate;
  /** Resolves `done` once the key is applied or parked. It never rejects. */
  run(job: Turn<Group, Work>): Promise<'done' | 'retry'>;
  /** Called when a job ends. */
  onProgress(group: Group): void;
}

/** How many jobs of a backlog start together. One at a time, between two waits, would run on cold processor caches. */
export const burstFor = (slots: number): number => Math.min(slots, 32);

export class QueueClosed extends Error {}

/**
 * A keyed work queue. Invariants: a key has one entry, so one writer; an entry is in a lane only while pending;
 * and work is done only after a run that began after it was added has succeeded.
 */
export class Queue<Group, Work extends Queued> {
  private readonly groups = new Map<Group, Map<Key, Entry<Group, Work>>>();
  private readonly lanes = { live: new Set<Entry<Group, Work>>(), bulk: new Set<Entry<Group, Work>>() };
  private readonly busy = { live: 0, bulk: 0 };
  private readonly runs = new Set<Promise<void>>();
  private readonly closing = new AbortController();
  private bytes = 0;
  size = 0;

  constructor(private readonly options: QueueOptions<Group, Work>) {
    setMaxListeners(0, this.closing.signal);
  }

  get slots(): number {
    return this.options.slots();
  }

  /** More bulk work would start at once. */
  get wantsBulk(): boolean {
    return this.lanes.bulk.size === 0 && this.busy.bulk < this.slots;
  }

  sizeOf(group: Group): number {
    return this.groups.get(group)?.size ?? 0;
  }

  keysOf(group: Group): Key[] {
    return [...(this.groups.get(group)?.keys() ?? [])];
  }

  has(group: Group, key: Key): boolean {
    return this.groups.get(group)?.has(key) ?? false;
  }

  add(group: Group, key: Key, work: Work): void {
    this.enter(group, key, work);
    this.fill();
  }

  /**
   * Runs another key ahead of its turn and waits for it, without holding a slot. Without `work`, it waits for
   * what is queued. False where that key waits for this job, so that waiting would never end.
   */
  async runFirst(job: Turn<Group, Work>, group: Group, key: Key, work?: Work): Promise<boolean> {
    const waiter = job as Entry<Group, Work>;
    const existing = this.groups.get(group)?.get(key);
    if (existing && leadsTo(existing, waiter)) return false;
    const entry = work ? this.enter(group, key, work) : existing;
    if (this.closing.signal.aborted) throw new QueueClosed();
    if (!entry) return true;
    const finished = new Promise<void>((resolve) => (entry.next ? entry.nextWaiters : entry.waiters).push(resolve));
    waiter.awaits.push(entry);
    const lane = this.freeSlot(waiter);
    if (entry.phase === 'pending') this.start(entry);
    this.fill();
    await finished;
    waiter.awaits.splice(waiter.awaits.indexOf(entry), 1);
    if (lane && waiter.phase === 'running') this.takeSlot(waiter, lane);
    if (this.closing.signal.aborted) throw new QueueClosed();
    return true;
  }

  /** Starts nothing more. Resolves when the jobs under way have ended. */
  async close(): Promise<void> {
    this.closing.abort();
    for (const entries of this.groups.values()) {
      for (const entry of entries.values()) for (const wake of [...entry.waiters, ...entry.nextWaiters]) wake();
    }
    await Promise.all(this.runs);
  }

  private enter(group: Group, key: Key, work: Work): Entry<Group, Work> {
    if (work.bytes && this.bytes + work.bytes > this.options.byteBudget) this.options.rules.lighten(work);
    const entries = this.groups.get(group) ?? new Map<Key, Entry<Group, Work>>();
    this.groups.set(group, entries);
    let entry = entries.get(key);
    if (!entry) {
      entry = { group, key, work, failures: 0, phase: 'pending', waiters: [], nextWaiters: [], awaits: [] };
      entries.set(key, entry);
      this.size++;
      this.bytes += work.bytes ?? 0;
    } else if (entry.phase === 'running') {
      entry.next = this.fold(entry.next, work);
    } else {
      if (work.lane === 'live') this.lanes.bulk.delete(entry);
      entry.work = this.fold(entry.work, work);
    }
    if (entry.phase === 'pending') this.lanes[entry.work.lane].add(entry);
    return entry;
  }

  private fold(older: Work | undefined, newer: Work): Work {
    const folded = older ? this.options.rules.fold(older, newer) : newer;
    this.bytes += (folded.bytes ?? 0) - (older?.bytes ?? 0);
    return folded;
  }

  private fill(): void {
    const { slots } = this;
    const most = slots - 1 + burstFor(slots);
    for (const lane of ['live', 'bulk'] as const) {
      if (this.busy[lane] >= slots) continue;
      for (const entry of this.lanes[lane]) {
        if (this.busy[lane] >= most || this.closing.signal.aborted) break;
        this.start(entry);
      }
    }
  }

  private start(entry: Entry<Group, Work>): void {
    this.lanes[entry.work.lane].delete(entry);
    entry.phase = 'running';
    this.takeSlot(entry, entry.work.lane);
    // Deferred, so that a job never starts inside the call that queued it.
    const run: Promise<void> = Promise.resolve(this.options.gate?.())
      .then(() => this.options.run(entry))
      .then((result) => (result === 'done' ? this.finish(entry) : this.rest(entry)))
      .then(() => {
        this.runs.delete(run);
        if (entry.phase === 'pending' && entry.waiters.length > 0 && !this.closing.signal.aborted) this.start(entry);
        this.fill();
        this.options.onProgress(entry.group);
      });
    this.runs.add(run);
  }

  private finish(entry: Entry<Group, Work>): void {
    this.freeSlot(entry);
    this.bytes -= entry.work.bytes ?? 0;
    // A Map's outgrown tables still point to the entry until a full collection, and would keep its work that long.
    this.options.rules.lighten(entry.work);
    this.options.rules.onDone(entry.work);
    for (const wake of entry.waiters) wake();
    if (entry.next) {
      Object.assign(entry, { work: entry.next, next: undefined, waiters: entry.nextWaiters, nextWaiters: [] });
      entry.failures = 0;
      this.requeue(entry);
    } else {
      this.groups.get(entry.group)?.delete(entry.key);
      this.size--;
    }
  }

  private async rest(entry: Entry<Group, Work>): Promise<void> {
    this.bytes -= (entry.work.bytes ?? 0) + (entry.next?.bytes ?? 0);
    const { rules } = this.options;
    entry.work = rules.forRetry(entry.next ? rules.fold(entry.work, entry.next) : entry.work);
    entry.waiters.push(...entry.nextWaiters.splice(0));
    entry.next = undefined;
    entry.phase = 'resting';
    const delay = backoff(++entry.failures, 25, 5000);
    // Part of the rest is taken in the slot, which bounds the rate of tries however many keys are failing.
    const inSlot = Math.min(delay, 250);
    await this.options.clock.sleep(inSlot, this.closing.signal);
    this.freeSlot(entry);
    this.fill();
    if (delay > inSlot) await this.options.clock.sleep(delay - inSlot, this.closing.signal);
    this.requeue(entry);
  }

  private requeue(entry: Entry<Group, Work>): void {
    entry.phase = 'pending';
    this.lanes[entry.work.lane].add(entry);
  }

  private takeSlot(entry: Entry<Group, Work>, lane: Queued['lane']): void {
    entry.slot = lane;
    this.busy[lane]++;
  }

  private freeSlot(entry: Entry<Group, Work>): Queued['lane'] | undefined {
    const lane = entry.slot;
    if (lane) this.busy[lane]--;
    entry.slot = undefined;
    return lane;
  }
}

function leadsTo<Group, Work>(from: Entry<Group, Work>, to: Entry<Group, Work>): boolean {
  return from === to || from.awaits.some((entry) => leadsTo(entry, to));
}
