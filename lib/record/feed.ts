import type { Clock } from '../base/clock.ts';
import type { Pin } from '../base/watermark.ts';
import { hasCode, type Scope, type Source } from '../kube/api.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import { compareVersions, type Key } from '../kube/objects.ts';
import { type Change, Reflector } from '../kube/reflector.ts';
import type { PlannedResource } from '../plan/resources.ts';
import { type KindId, kindIdOfResource } from '../sources/catalog.ts';

export interface Waiting extends Change {
  watch: Watch;
  pinned: Pin;
}

export interface Watch {
  /** Names its cursor in the recording. */
  name: string;
  scope: Scope;
  reflector: Reflector;
  /** The version of the last list, which shows every change up to it. */
  listedAt?: string;
}

export interface FeedOptions {
  source: Source;
  clock: Clock;
  cursors: Record<string, string>;
  keepsProving: boolean;
  /** Hides a namespace's name where the recording must not show it. */
  disguise(text: string): string;
  confirmCluster(): Promise<void>;
  onChange(feed: Feed, change: Waiting): void;
  onState(feed: Feed): void;
}

const WATCH_SECONDS = 45;

/** The watches on one resource, and whether it is owed a list. */
export class Feed {
  readonly kind: KindId;
  readonly watches: Watch[];
  /** Gaps in its history so far, and how many of them a list has closed. */
  gaps = 0;
  closedGaps = 0;
  /** A list that has begun. It yields where a request has failed, and goes on from that request. */
  listing?: AsyncGenerator<void>;
  readonly listFailures: FailureStreak;
  /** It waits before its list's next try. */
  isResting = false;
  /** At some time in this run, every change from before the run was in hand. */
  hasCaughtUp = false;
  /** The versions of objects that were read ahead of the watch, by recorded key. Older events must not take them back. */
  readonly readAhead = new Map<Key, string | undefined>();
  /** Objects on which a selector or a transform fails, with the cause. */
  readonly refused = new Map<Key, string>();
  /** A list must try the refused objects again. An earlier run's are known only by this. */
  owesRetry: boolean;

  constructor(
    readonly planned: PlannedResource,
    scopes: Scope[],
    options: FeedOptions,
  ) {
    this.kind = kindIdOfResource(planned.source);
    this.listFailures = new FailureStreak(options.clock);
    this.owesRetry = !!options.cursors[this.#refusedMark];
    this.watches = scopes.map((scope) => {
      const name = scope.namespace ? `${planned.id} ${options.disguise(scope.namespace)}` : planned.id;
      const reflector = new Reflector({
        cluster: options.source,
        resource: planned.source,
        scope,
        cursor: options.cursors[name] || undefined,
        clock: options.clock,
        watchSeconds: WATCH_SECONDS,
        keepsProving: options.keepsProving,
        confirmCluster: options.confirmCluster,
        onChange: (change) => options.onChange(this, { ...change, watch, pinned: change.pin() }),
        onGap: () => {
          this.gaps++;
          watch.listedAt = undefined;
        },
        onState: () => options.onState(this),
      });
      const watch: Watch = { name, scope, reflector };
      return watch;
    });
  }

  get owesList(): boolean {
    return this.gaps > this.closedGaps || this.watches.some(({ reflector }) => reflector.cursor === undefined);
  }

  get isPositioned(): boolean {
    return this.watches.every(({ reflector }) => reflector.isPositioned);
  }

  get isCaughtUp(): boolean {
    return !this.owesList && this.watches.every(({ reflector }) => reflector.isCaughtUp);
  }

  /** Every change made before this time is recorded. NaN where that is not known. */
  get currentAt(): number {
    if (this.owesList || (this.owesRetry && !this.hasCaughtUp)) return Number.NaN;
    return Math.min(...this.watches.map(({ reflector }) => reflector.currentAt ?? Number.NaN));
  }

  get failure(): unknown {
    return this.#streaks.find(({ error }) => error)?.error;
  }

  /** The source will not serve it, however long we wait. */
  get isRefused(): boolean {
    return this.#streaks.some(({ isRefused, error }) => isRefused || hasCode(error, 404));
  }

  get isGivenUp(): boolean {
    return this.isRefused || this.#streaks.some(({ isLasting }) => isLasting);
  }

  /** Empty while a list is owed, so that a recorder which resumes from here lists too. */
  cursors(): [string, string][] {
    const cursors = this.watches.map(({ name, reflector: { cursor = '' }, listedAt = '' }): [string, string] => [
      name,
      this.owesList ? '' : compareVersions(listedAt, cursor) > 0 ? listedAt : cursor,
    ]);
    return [...cursors, [this.#refusedMark, this.owesRetry || this.refused.size > 0 ? 'yes' : '']];
  }

  get #refusedMark(): string {
    return `${this.planned.id}:refused`;
  }

  get #streaks(): FailureStreak[] {
    return [...this.watches.map(({ reflector }) => reflector.failures), this.listFailures];
  }
}
