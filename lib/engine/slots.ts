import type { SyncConfig } from '../config/types.ts';
import type { Cluster } from '../kube/api.ts';

const USUAL = 64;
const FEWEST = 16;

/**
 * The queue's slots, of which a burst fills twice as many. While the target sets the pace, a burst just exceeds what it
 * takes: more jobs would only wait, with bodies that the garbage collector has to move.
 */
export function slotsFor({ limits }: SyncConfig, { pace }: Cluster): number {
  const most = Math.max(USUAL, limits.target.concurrency ?? 0);
  return pace === undefined ? most : Math.min(most, Math.max(FEWEST, Math.ceil(pace / 2) + 1));
}
