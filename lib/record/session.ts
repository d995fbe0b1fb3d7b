import { causeOf } from '../apply/failures.ts';
import type { Clock } from '../base/clock.ts';
import { Outage } from '../base/errors.ts';
import { ApiError } from '../kube/api.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import { compareVersions } from '../kube/objects.ts';
import { canBePulledIn } from '../plan/needs.ts';
import { Feed, type Waiting } from './feed.ts';
import { listFeed } from './list.ts';
import { Selector, type SelectorOptions } from './selector.ts';
import { Witness } from './witness.ts';

/** A journal cannot fold changes as a sync does. Past this backlog the watches pause, until half of it is recorded. */
const MOST_WAITING_BYTES = 64 * 2 ** 20;
const CHANGES_AT_ONCE = 200;
const IDLE_MS = 250;

export interface SessionOptions extends Omit<SelectorOptions, 'feeds' | 'keepsOriginals' | 'signal' | 'persist'> {
  hasPlugins: boolean;
  /** What `resources` names and the source cannot serve at present, with the cause. */
  unreachable: Map<string, string>;
  /** End once caught up. */
  once: boolean;
  clock: Clock;
  confirmCluster(): Promise<void>;
  /** How often it drops what is needed no more, and tries refused objects again. */
  auditMs: number;
  /** `isWhole` is false where it has stopped waiting for a resource. */
  onCaughtUp(isWhole: boolean): void;
}

/** Records one fixed set of resources. A single loop does all the writing, so the order of events is plain. */
export class Session {
  readonly #options: SessionOptions;
  readonly #ending = new AbortController();
  readonly #feeds: Feed[];
  readonly #selector: Selector;
  readonly #witness: Witness;
  #waiting: [Feed, Waiting][] = [];
  #waitingBytes = 0;
  #wake?: AbortController;
  /** Aborted while the watches are paused. */
  #watching = new AbortController();
  #watchesEnded: Promise<unknown> = Promise.resolve();
  /** The cause for each resource that is failing. */
  readonly #failing = new Map<string, string>();

  constructor(options: SessionOptions) {
    const { source, clock, pipeline, planned, writer, anonymizer, confirmCluster } = options;
    this.#options = options;
    this.#feeds = planned
      .toSorted((a, b) => (a.rule.rank ?? 0) - (b.rule.rank ?? 0))
      .map(
        (resource) =>
          new Feed(resource, pipeline.scopes(resource.source, canBePulledIn(resource.id, planned)), {
            source,
            clock,
            cursors: writer.ledger.cursors,
            keepsProving: !options.once,
            disguise: (text) => anonymizer?.text(text) ?? text,
            confirmCluster,
            onChange: (feed, change) => this.#receive(feed, change),
            onState: (feed) => {
              this.#witness.update();
              this.#report(feed.planned.id, feed.failure);
            },
          }),
      );
    this.#witness = new Witness(this.#feeds, options);
    this.#selector = new Selector({
      ...options,
      feeds: new Map(this.#feeds.map((feed) => [feed.planned.id, feed])),
      keepsOriginals: options.hasPlugins,
      signal: this.#ending.signal,
      persist: (call) => this.#persist(call),
    });
  }

  end(): void {
    this.#ending.abort();
    this.#watching.abort();
    this.#wake?.abort();
  }

  /** Takes back what it has vouched for in the last `ms`, and vouches for no more. */
  doubt(ms: number): void {
    this.#witness.doubt(ms);
  }

  /** What the recording lacks. */
  problems(): string[] {
    const [failing, behind] = [new Map(this.#failing), [] as string[]];
    for (const feed of this.#feeds) {
      const isBehind = this.#options.once ? !feed.hasCaughtUp : feed.owesList;
      if (isBehind && !feed.failure) behind.push(feed.planned.id);
      // A watch that has just reconnected keeps its failure until it delivers something.
      if (!isBehind && feed.isPositioned && !feed.isGivenUp) failing.delete(feed.planned.id);
      for (const [key, cause] of feed.refused) failing.set(`${feed.planned.id} ${key}`, cause);
    }
    if (behind.length > 0)
      failing.set(behind.join(', '), 'it was stopped before it had caught up. The same command resumes it');
    return [...failing].map(([subject, cause]) => `${subject}: ${cause}`);
  }

  /** True where it ended because it had caught up. `isLast` says whether the recording ends with it. */
  async run(isLast: (caughtUp: boolean) => boolean): Promise<boolean> {
    const { writer } = this.#options;
    let caughtUp = false;
    try {
      this.#watch();
      caughtUp = await this.#loop();
      // Changes in hand may still need a dependency read, so only the watches end here.
      this.#watching.abort();
      await this.#watchesEnded;
      while (await this.#recordChanges());
      if (!writer.ledger.inSnapshot) this.#selector.dropUnneeded();
      this.#witness.end(this.#options.once && caughtUp);
    } catch (error) {
      // What the end cut short is still behind the cursors.
      if (error !== this.#ending.signal.reason) throw error;
    } finally {
      this.end();
      await this.#watchesEnded;
    }
    await writer.store(this.#cursors(), isLast(caughtUp));
    return caughtUp;
  }

  #watch(): void {
    if (this.#ending.signal.aborted) return;
    this.#watching = new AbortController();
    const watches = this.#feeds.flatMap((feed) => feed.watches);
    this.#watchesEnded = Promise.all(watches.map(({ reflector }) => reflector.run(this.#watching.signal)));
  }

  async #loop(): Promise<boolean> {
    const { writer, clock, once, auditMs, onCaughtUp } = this.#options;
    for (let auditAt = clock.now() + auditMs; !this.#ending.signal.aborted; ) {
      // In rank order, so that a player without a dependency stage meets a Namespace before its Pods.
      const first = this.#feeds.find(
        (feed) => feed.owesList && (!feed.failure || (feed.isPositioned && !feed.isResting)),
      );
      const lists = first?.isPositioned === true;
      if (lists) await this.#list(first);
      if (this.#isSnapshotOver()) writer.endSnapshot();
      const changed = await this.#recordChanges();
      if (clock.now() >= auditAt) {
        auditAt = clock.now() + auditMs;
        this.#selector.dropUnneeded();
        for (const feed of this.#feeds) feed.owesRetry ||= feed.refused.size > 0;
      }
      this.#witness.update();
      await this.#flushIfDue();
      for (const feed of this.#feeds) this.#checkCaughtUp(feed);
      if (this.#feeds.every((feed) => feed.hasCaughtUp || feed.isGivenUp)) {
        onCaughtUp(!this.#feeds.some(({ isGivenUp }) => isGivenUp));
        if (once) return true;
      }
      if (this.#watching.signal.aborted && this.#shed()) await this.#watchesEnded.then(() => this.#watch());
      if (lists || changed || this.#hasWork() || this.#ending.signal.aborted) continue;
      this.#wake = new AbortController();
      await clock.sleep(Math.min(IDLE_MS, writer.dueIn), this.#wake.signal);
      this.#wake = undefined;
    }
    return false;
  }

  /** Objects listed after the snapshot replay as arrivals, so a failing list ends it only once other changes wait. */
  #isSnapshotOver(): boolean {
    const mustGoOn = !this.#options.once && this.#hasWork();
    return this.#feeds.every(
      (feed) => feed.hasCaughtUp || !feed.owesList || feed.isRefused || (mustGoOn && feed.isGivenUp),
    );
  }

  #checkCaughtUp(feed: Feed): void {
    if (!feed.isCaughtUp) return;
    if (!feed.owesRetry) feed.hasCaughtUp = true;
    // A list folds the changes before it, so they are recorded first.
    else if (!this.#waiting.some(([other]) => other === feed)) feed.gaps++;
  }

  #hasWork(): boolean {
    return this.#waiting.some(([feed]) => !feed.owesList);
  }

  #receive(feed: Feed, change: Waiting): void {
    this.#waiting.push([feed, change]);
    this.#waitingBytes += change.bytes;
    if (this.#waitingBytes > MOST_WAITING_BYTES && !this.#watching.signal.aborted && !this.#shed())
      this.#watching.abort();
    this.#wake?.abort();
  }

  /** Lets go of the changes that a list yet to begin will show. True if that leaves room for more. */
  #shed(): boolean {
    // The changes behind a list that keeps failing would hold up every other resource.
    for (const feed of this.#feeds) if (feed.isResting && feed.isGivenUp) feed.listing = undefined;
    this.#waiting = this.#waiting.filter(([feed, change]) => {
      if (!feed.owesList || feed.listing) return true;
      this.#release(change);
      return false;
    });
    return this.#waitingBytes <= MOST_WAITING_BYTES / 2;
  }

  #release({ pinned, bytes }: Waiting): void {
    pinned.release();
    this.#waitingBytes -= bytes;
  }

  #report(subject: string, failure: unknown): void {
    const cause = failure ? causeOf(failure) : undefined;
    if (cause && this.#failing.get(subject) !== cause) this.#options.onProblem(`${subject}: ${cause}`);
    if (cause) this.#failing.set(subject, cause);
    else this.#failing.delete(subject);
    this.#wake?.abort();
  }

  /** False where there was none to record. Changes to a resource that is owed a list wait for it. */
  async #recordChanges(): Promise<boolean> {
    const batch: [Feed, Waiting][] = [];
    this.#waiting = this.#waiting.filter(
      (item) => item[0].owesList || batch.length === CHANGES_AT_ONCE || !batch.push(item),
    );
    const isListed = ({ object, watch }: Waiting): boolean =>
      compareVersions(object.metadata.resourceVersion, watch.listedAt) <= 0;
    const decisions = await Promise.all(
      batch.map(([feed, change]) =>
        change.type === 'DELETED' || isListed(change) ? undefined : this.#selector.decide(feed, change.object),
      ),
    );
    for (const [index, [feed, change]] of batch.entries()) {
      const { object } = change;
      const [decision, { written }] = [decisions[index], this.#options.writer];
      if (!isListed(change) && !this.#selector.isOutdated(feed, object)) {
        if (decision) await this.#selector.record(feed, object.metadata, decision);
        else this.#selector.remove(feed, object.metadata);
      }
      if (this.#options.writer.written > written) this.#witness.recorded(change);
      this.#release(change);
    }
    return batch.length > 0;
  }

  async #list(feed: Feed): Promise<void> {
    const { signal } = this.#ending;
    const flushIfDue = (): Promise<void> => this.#flushIfDue();
    feed.listing ??= listFeed(feed, { ...this.#options, signal, selector: this.#selector, flushIfDue });
    if ((await feed.listing.next()).done) {
      feed.listing = undefined;
      this.#witness.listed();
    } else {
      feed.isResting = true;
      void feed.listFailures.pause(signal).then(() => {
        feed.isResting = false;
        this.#wake?.abort();
      });
    }
    this.#report(feed.planned.id, feed.failure);
  }

  #cursors(): Record<string, string> {
    return Object.fromEntries(this.#feeds.flatMap((feed) => feed.cursors()));
  }

  async #flushIfDue(): Promise<void> {
    const { writer } = this.#options;
    if (writer.isDue) await writer.store(this.#cursors());
  }

  async #persist<T>(call: () => Promise<T>): Promise<T> {
    const { clock, once } = this.#options;
    const { signal } = this.#ending;
    for (const failures = new FailureStreak(clock); ; await failures.pause(signal)) {
      try {
        const result = await call();
        if (failures.error) this.#report('recording', undefined);
        return result;
      } catch (error) {
        signal.throwIfAborted();
        failures.add(error);
        if (!(error instanceof Outage || error instanceof ApiError) || (once && failures.isLasting)) throw error;
        this.#report('recording', error);
      }
    }
  }
}
