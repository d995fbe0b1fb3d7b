import type { Inventory } from '../apply/inventory.ts';
import type { Key } from '../kube/objects.ts';
import type { ListRequest } from '../state/records.ts';

/** Each batch waits for the one before it. More would only make a large first copy over a slow link take longer. */
const MOST_BATCHES = 1000;

export interface Batch {
  /** That of its first key. */
  turn: number;
  keys: Key[];
}

/** The creates that a first list has put off, each with its turn. */
export function turnsOwed(inventory: Inventory, request: ListRequest): [Key, number][] {
  const owed: [Key, number][] = [];
  for (const [key, { turn, uid, deferred }] of inventory.all()) {
    // What an earlier window put off is not known, so all that has no copy gets a turn.
    const isOwed = deferred || (request.scope !== undefined && !uid);
    if (isOwed && turn !== undefined && turn >= (request.turn ?? turn)) owed.push([key, turn]);
  }
  return owed;
}

/** Sorts keys into batches by their turn. Those below zero never share a batch with the others. */
export function batchesOf(turns: [Key, number][]): Batch[] {
  const least = Math.ceil(turns.length / MOST_BATCHES);
  const batches: Batch[] = [];
  let previous = Number.NaN;
  for (const [key, turn] of turns.toSorted(([, a], [, b]) => a - b)) {
    const last = batches.at(-1);
    const hasRoom = last && last.keys.length < least && last.turn < 0 === turn < 0;
    if (last && (turn === previous || hasRoom)) last.keys.push(key);
    else batches.push({ turn, keys: [key] });
    previous = turn;
  }
  return batches;
}
