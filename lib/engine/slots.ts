import type { SyncConfig } from '../config/types.ts';
import type { Cluster } from '../kube/api.ts';

const NEAR_SLOTS = 64;
/** With a burst on top, as many requests as a server is ever given unless `limits` asks for more. */
const FAR_SLOTS = 96;
const FAR_MS = 20;

/**
 * The queue's slots. A distant target needs more to stay busy. At a near one they would only wait, with bodies that the
 * garbage collector has to move.
 */
export function slotsFor({ limits }: SyncConfig, { latencyMs = 0 }: Cluster): number {
  return Math.max(latencyMs < FAR_MS ? NEAR_SLOTS : FAR_SLOTS, limits.target.concurrency ?? 0);
}
