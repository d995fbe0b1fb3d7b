import type { Channel } from '../apply/channel.ts';
import { lostFieldNote } from '../apply/copy.ts';
import { digestOf, heldIn } from '../apply/guard.ts';
import { sortOf } from '../apply/parking.ts';
import type { Checkpoint, Parked, ResourceState } from '../state/records.ts';
import { failureOf, isFailing } from './health.ts';

/** A DynamoDB item holds 400 KB, and each kilobyte of each write is paid for. */
const PARKED_BYTES = 64_000;
const ENTRY_BYTES = 130;
const MOST_TIMED = 100;
const MOST_NOTES = 50;

/** The channels' part of the checkpoint. Cursors and parked keys are read in one go, so they agree. */
export function snapshot(
  sync: string,
  set: { all(): Channel[]; dormant(): Checkpoint['resources'] },
  notes: Iterable<string>,
  last: Readonly<Checkpoint>,
): Pick<Checkpoint, 'resources' | 'notes' | 'heldDigest'> {
  const channels = set.all();
  const resources = set.dormant();
  const fitting = fitParked(channels);
  for (const channel of channels) resources[channel.id] = stateOf(sync, channel, fitting);
  // A resource that is behind was last current when the previous checkpoint says.
  for (const [id, state] of Object.entries(resources)) state.currentAt ??= last.resources[id]?.currentAt;
  const lost = channels.flatMap(({ id, lostFields }) => [...lostFields].map((field) => lostFieldNote(id, field)));
  // Until a list has found again the held deletes that did not fit, those in hand are only part of the set.
  const isPartial = channels.some(
    (channel) => channel.parking.expectsHeld && !channel.lists.isForbidden && !isFailing(channel),
  );
  const heldDigest = (isPartial && last.heldDigest) || digestOf(heldIn(channels));
  return {
    resources,
    notes: [...channels.flatMap(outlastingNote), ...notes, ...lost].slice(0, MOST_NOTES),
    heldDigest,
  };
}

/** Under a replay, which has a clock of its own, copies that are still in step have timers too. */
function outlastingNote({ id, rule, timers }: Channel): string[] {
  if (!rule.timing || rule.timing.now || timers.size === 0) return [];
  return [
    `${id}: ${timers.size} that have ended in the source still wait or run in the target, to keep their run time`,
  ];
}

/** One channel's state. `fitting` holds the parked keys that the checkpoint has room for; by default, all. */
export function stateOf(sync: string, channel: Channel, fitting?: Set<Parked>): ResourceState {
  const { spec, lists, parking, timers, reflectors, copyReflectors } = channel;
  const parked = parking.all();
  const fits = (entry: Parked): boolean => fitting?.has(entry) ?? true;
  const unlisted = parked.filter((entry) => !fits(entry));
  const countUnlisted = (sort: 'parked' | 'held'): number | undefined =>
    unlisted.filter((entry) => sortOf(entry) === sort).length + parking.missing(sort) || undefined;
  const list = lists.unfinished;
  const cursors = Object.fromEntries([...reflectors].flatMap(([name, { cursor }]) => (cursor ? [[name, cursor]] : [])));
  const times = [...reflectors.values()].map(({ currentAt }) => currentAt ?? 0);
  const isBehind = !lists.hasFirst || (list !== undefined && !list.audit) || times.length === 0;
  return {
    copiedAs: spec.target.id === channel.id ? undefined : spec.target.id,
    version: spec.source?.version,
    inactive: !spec.source || lists.isForbidden || undefined,
    cursors,
    targetCursor: copyReflectors.get('live')?.cursor,
    shelved: channel.usesShelf || undefined,
    shelfCursor: copyReflectors.get('shelf')?.cursor,
    list: unlisted.length > 0 ? { verifyAfter: list?.verifyAfter, newConfig: list?.newConfig } : list,
    listed: lists.hasFirst || undefined,
    currentAt: isBehind ? undefined : Math.min(...times) || undefined,
    error: failureOf(sync, channel),
    parked: parked.length > 0 ? parked.filter(fits).map((entry) => ({ ...entry })) : undefined,
    unlistedParked: countUnlisted('parked'),
    unlistedHeld: countUnlisted('held'),
    tally: Object.keys(channel.tally).length > 0 ? { ...channel.tally } : undefined,
    timed: timers.size > 0 ? timers.keys().slice(0, MOST_TIMED) : undefined,
    unlistedTimed: Math.max(0, timers.size - MOST_TIMED) || undefined,
    lostFields: channel.lostFields.size > 0 ? [...channel.lostFields] : undefined,
  };
}

/** Takes from each resource in turn, held and cleared deletes first, so that no resource crowds out another. */
function fitParked(channels: Channel[]): Set<Parked> {
  const weight = (entry: Parked): number => (entry.reason === 'held' || entry.delete ? 0 : 1);
  const queues = channels.map(({ parking }) => parking.all().sort((a, b) => weight(a) - weight(b)));
  const listed = new Set<Parked>();
  let bytes = 0;
  for (let index = 0; queues.some((queue) => index < queue.length); index++) {
    for (const queue of queues) {
      const entry = queue[index];
      if (!entry) continue;
      bytes += ENTRY_BYTES + Buffer.byteLength(JSON.stringify([entry.key, entry.cause, entry.uid, entry.lostUid]));
      if (bytes > PARKED_BYTES) return listed;
      listed.add(entry);
    }
  }
  return listed;
}
