import type { Key } from '../kube/objects.ts';

/** Each batch waits for the one before it. More would only make a large first copy over a slow link take longer. */
const MOST_BATCHES = 1000;

export interface Batch {
  /** That of its first key. */
  turn: number;
  keys: Key[];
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
