import { createHash } from 'node:crypto';
import type { Clock } from '../base/clock.ts';
import type { GuardConfig } from '../config/types.ts';
import type { KubeObject } from '../kube/objects.ts';
import { SECRETS } from '../kube/well-known.ts';
import type { Profile } from '../profiles/types.ts';
import { isOnShelf } from '../shelf/view.ts';
import type { Checkpoint, Parked } from '../state/records.ts';
import type { Channel } from './channel.ts';
import { Park, type ParkRequest } from './parking.ts';
import type { Job } from './work.ts';

export interface HeldDelete {
  resource: string;
  entry: Parked;
}

/** Deletes are counted in this many slices of the period, which bounds the checkpoint. */
const SLICES = 60;
const OVER_LIMIT = 'the guard holds its delete: there were more deletes than maxDeletes allows';

/** Each held delete adds to the digest on its own, so the order does not matter. */
function* runningDigests(held: HeldDelete[]): Generator<string> {
  let sum = 0n;
  for (const { resource, entry } of held) {
    sum ^= createHash('sha256').update(`${resource} ${entry.key} ${entry.uid}`).digest().readBigUInt64BE() >> 16n;
    yield sum.toString(16).padStart(12, '0');
  }
}

export function digestOf(held: HeldDelete[]): string | undefined {
  return [...runningDigests(held)].at(-1);
}

/** The set that `digest` names. More may have been held since it was shown: those are not part of it. */
export function heldUnder(digest: string, held: HeldDelete[]): HeldDelete[] | undefined {
  const inOrder = held.toSorted((a, b) => a.entry.since - b.entry.since);
  const last = [...runningDigests(inOrder)].indexOf(digest);
  return last < 0 ? undefined : inOrder.slice(0, last + 1);
}

/** The guard's reason to hold a delete that the source did not cause, where the config has just changed. */
export function byNewConfig({ holdsConfigDeletes }: Profile, { group }: Job): string | undefined {
  return holdsConfigDeletes && group.lists.unfinished?.newConfig ? 'because the config has changed' : undefined;
}

/** Holds deletes that are too many, or of a protected resource, until an operator approves them. */
export class Guard {
  /** The last delete admitted for each job, so that a retry is not counted again. */
  private readonly admitted = new WeakMap<Job, string | undefined>();

  constructor(
    private readonly config: GuardConfig | undefined,
    private readonly protectedIds: Set<string>,
    /** Recent deletes as [end of their slice, count]. */
    private recent: Checkpoint['deletes'],
    private readonly clock: Clock,
  ) {}

  /** For the checkpoint, so that the limit outlasts a window. */
  get recentDeletes(): Checkpoint['deletes'] {
    return this.recent;
  }

  protects(resource: string): boolean {
    return this.protectedIds.has(resource);
  }

  /** Returns if the copy may be deleted now, and otherwise parks the job. `because` is a reason to hold it anyway. */
  admit(job: Job, { metadata }: KubeObject, action: 'deleted' | 'recreated', because?: string): void {
    const { uid } = metadata;
    const { group: channel, key, work } = job;
    const before = channel.parking.get(key);
    const same = before?.uid === uid ? before : undefined;
    if (!this.config || same?.delete === 'cleared' || (uid && this.admitted.get(job) === uid)) return;
    const park = (request: ParkRequest): Park =>
      new Park({ ...request, uid, recreate: action === 'recreated' || undefined });
    const protector = [channel.id, ...(isOnShelf(metadata) ? [SECRETS] : [])].find((id) => this.protects(id));
    if (protector) {
      const cause = `it would be ${action}, and the guard protects ${protector}`;
      throw park({ reason: 'held', cause });
    }
    if (because) throw park({ reason: 'held', cause: `it would be ${action} ${because}` });
    if (this.config.maxDeletes === undefined) return;
    if (same?.reason === 'held') throw park({ reason: 'held', cause: same.cause });
    if (same?.delete === 'held') throw park({ reason: 'held', cause: OVER_LIMIT });
    if (work.fromList || same?.delete === 'uncounted' || (work.evict && channel.lists.isBusy)) {
      throw park({ reason: 'waiting', cause: 'its delete waits for the list to end', delete: 'uncounted' });
    }
    if (!this.spend(1)) throw park({ reason: 'held', cause: OVER_LIMIT });
    this.admitted.set(job, uid);
  }

  /** Counts together the deletes that lists have found, and clears or holds them all. Returns those it held. */
  countFound(channels: Channel[]): HeldDelete[] {
    const found = entriesOf(channels, (entry) => entry.delete === 'uncounted');
    const mustHold = channels.some(({ parking }) => parking.expectsHeld) && this.config !== undefined;
    for (const { lists, parking } of channels) if (!lists.unfinished) parking.stopExpecting('held');
    if (found.length === 0) return [];
    if (!mustHold && this.spend(found.length)) {
      clear(found);
      return [];
    }
    const since = this.clock.now();
    for (const { entry } of found) {
      Object.assign(entry, { reason: 'held', cause: OVER_LIMIT, delete: undefined, since, retryAt: since + 300_000 });
    }
    return found;
  }

  /** Clears the held deletes that the digest names. False where it names none. */
  approve(digest: string, channels: Channel[]): boolean {
    const approved = heldUnder(digest, heldIn(channels));
    clear(approved ?? []);
    return approved !== undefined;
  }

  private spend(count: number): boolean {
    if (this.config?.maxDeletes === undefined) return true;
    const now = this.clock.now();
    const slice = this.config.per / SLICES;
    const recent = (this.recent ?? []).filter(([time]) => time > now - (this.config?.per ?? 0));
    this.recent = recent;
    if (recent.reduce((sum, [, deletes]) => sum + deletes, count) > this.config.maxDeletes) return false;
    const sliceEnd = Math.ceil(Math.ceil(now / slice) * slice);
    const last = recent.at(-1);
    if (last?.[0] === sliceEnd) recent[recent.length - 1] = [sliceEnd, last[1] + count];
    else recent.push([sliceEnd, count]);
    return true;
  }
}

export function heldIn(channels: Channel[]): HeldDelete[] {
  return entriesOf(channels, (entry) => entry.reason === 'held');
}

function entriesOf(channels: Channel[], matches: (entry: Parked) => boolean): HeldDelete[] {
  return channels.flatMap(({ id, parking }) =>
    parking
      .all()
      .filter(matches)
      .map((entry) => ({ resource: id, entry })),
  );
}

function clear(deletes: HeldDelete[]): void {
  for (const { entry } of deletes) {
    Object.assign(entry, { reason: 'waiting', cause: 'its delete is about to be made', delete: 'cleared', retryAt: 0 });
  }
}
