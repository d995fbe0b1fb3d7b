import type { SyncConfig } from '../config/types.ts';
import type { Cluster } from '../kube/api.ts';
import { burstFor } from '../queue/queue.ts';

/** With a burst on top, as many requests as a server is ever given unless `limits` asks for more. */
const USUAL = 96;
const FEWEST = 16;

/**
 * The queue's slots. While the target sets the pace, they and a burst just exceed what it takes: more jobs would only
 * wait, with bodies that the garbage collector has to move.
 */
export function slotsFor({ limits }: SyncConfig, { pace }: Cluster): number {
  const most = Math.max(USUAL, limits.target.concurrency ?? 0);
  if (pace === undefined) return most;
  return Math.min(most, Math.max(FEWEST, pace + 2 - burstFor(Math.ceil(pace / 2))));
}
