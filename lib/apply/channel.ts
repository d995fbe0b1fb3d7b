import { parsePointer } from '../base/pointer.ts';
import { hasCode } from '../kube/api.ts';
import type { FailureStreak } from '../kube/failure-streak.ts';
import { type Key, keyOf, nameOf, type ObjectName, type Resource } from '../kube/objects.ts';
import type { Reflector } from '../kube/reflector.ts';
import type { Judged } from '../plan/judge.ts';
import type { ChannelSpec } from '../plan/layout.ts';
import { placeOf } from '../plan/place.ts';
import type { KindRule } from '../profiles/types.ts';
import type { Pipeline } from '../rules/types.ts';
import type { ResourceState } from '../state/records.ts';
import { isStray, shownKey, strayKey } from '../state/stray-key.ts';
import { Inventory } from './inventory.ts';
import { Lists } from './lists.ts';
import { Parking } from './parking.ts';
import { Timers } from './timers.ts';

/** A window's channels, by the id of their resource in the source. */
export interface Channels {
  get(resource: string): Channel | undefined;
  all(): Channel[];
  /** Like `get`, but a resource that is not synced gets a channel that only makes stand-ins and helpers. */
  ensure(resource: string): Channel | undefined;
  /** The resource is copied, or will be once the target serves it. */
  isSynced(resource: string): boolean;
  /** The resources that will be copied once the target serves them. */
  awaited(): Resource[];
}

/** All that a window knows of one resource: its watches, lists, inventory and parked keys. */
export class Channel {
  readonly id: string;
  /** Absent where the source is not read. */
  readonly planned: Judged | undefined;
  readonly target: Resource;
  readonly rule: KindRule;
  readonly keptPaths: string[][];
  readonly inventory = new Inventory();
  readonly lists: Lists;
  readonly parking: Parking;
  readonly timers: Timers;
  readonly lostFields: Set<string>;
  readonly tally: Record<string, number>;
  /** By namespace, or `*`. */
  readonly reflectors = new Map<string, Reflector>();
  readonly copyReflectors = new Map<'live' | 'shelf', Reflector>();
  /** The lists that have failed in a row without getting any further. */
  listFailures?: FailureStreak;
  /** Copies that we are deleting, whose events in the target are no news. */
  readonly ownDeletes = new Set<string>();
  /** When each key's drift was repaired, to notice a fight with another writer. */
  readonly repairs = new Map<Key, number[]>();
  /** When each key's hold was found broken, and by what. */
  readonly breaks = new Map<Key, { times: number[]; cause: string }>();
  /** For each copy that is edited so as not to block other writes (see obstacles.ts), the ends of those writes. */
  readonly givingWay = new Map<Key, Set<Promise<void>>>();
  /** The key of this resource that a copy last gave way to, until the copy is restored. */
  readonly gaveWayTo = new Map<Key, Key>();
  /** Why each key's last try failed, while it waits out an outage. */
  readonly failing = new Map<Key, string>();
  /** When this window last wrote one of its copies. */
  writtenAt?: number;
  /** Another channel has taken its place, or will. Its queued work is dropped. */
  isRetired = false;
  /** What this window has found when it read the shelf. */
  private shelfAccess?: 'granted' | 'never-granted';

  constructor(
    readonly spec: ChannelSpec,
    /** What an earlier window left. */
    readonly saved: ResourceState,
    private readonly pipeline: Pick<Pipeline, 'mapNamespace'>,
    parkMs: number,
  ) {
    this.id = spec.id;
    this.planned = spec.source && { source: spec.source, rule: spec.rule, onlyIfNeeded: spec.onlyIfNeeded ?? false };
    this.target = spec.target;
    this.rule = spec.rule;
    this.keptPaths = [...(spec.rule.keep ?? []), ...(spec.keepFields ?? [])].map(parsePointer);
    this.lists = new Lists(saved.list, saved.listed ?? false);
    this.parking = new Parking(saved, parkMs);
    this.timers = new Timers(saved.timed);
    this.lostFields = new Set(saved.lostFields);
    this.tally = { ...saved.tally };
  }

  /** Some of its copies are on the shelf, or may be. */
  get usesShelf(): boolean {
    if (this.shelfAccess === 'never-granted') return false;
    if (this.rule.shelf?.takesNew && this.spec.source) return true;
    return this.saved.shelved === true && (this.lists.unfinished !== undefined || this.parking.size > 0);
  }

  /** Reads the shelf, where copies of this kind can be. A sync that has never used it need not be allowed to. */
  async fromShelf<T>(read: () => Promise<T>): Promise<T | undefined> {
    if (!this.rule.shelf) return undefined;
    try {
      const result = await read();
      this.shelfAccess = 'granted';
      return result;
    } catch (error) {
      if (this.doesWithoutShelf(error)) return undefined;
      throw error;
    }
  }

  /** Under roles from before the shelf, the live copies stay in step. Only a new object has to wait, parked. */
  doesWithoutShelf(error: unknown): boolean {
    if (!hasCode(error, 403)) return false;
    if (!this.saved.shelved) this.shelfAccess ??= 'never-granted';
    return !this.usesShelf;
  }

  /** Where the copy that is handled under this key is, or goes. */
  placeOf(key: Key): ObjectName {
    return isStray(key) ? nameOf(shownKey(key)) : placeOf(this.pipeline, this.rule, nameOf(key));
  }

  /** The key under which a copy of `sourceKey`, found at `place`, is handled. */
  keyAt(place: ObjectName, sourceKey: Key): Key {
    return keyOf(this.placeOf(sourceKey)) === keyOf(place) ? sourceKey : strayKey(place);
  }
}
