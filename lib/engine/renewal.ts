import type { Conditions, Gate } from '../base/conditions.ts';
import type { Lease } from '../state/lease.ts';
import { checkpointKey } from '../state/sync-state.ts';
import type { Mode } from './mode.ts';

/** The share of a lease by which its renewal may be late: a second, by default. */
const GRACE_SHARE = 0.05;

/**
 * Shuts while the lease's renewal is late. A renewal takes several turns of the event loop, and on a small share of a
 * core a backlog can make each turn last seconds. So no job or request starts until the renewal is stored. The gate
 * reads the clock itself, since a timer would be late too.
 */
export function renewalGate(
  { clock, timing }: Pick<Mode, 'clock' | 'timing'>,
  lease: Lease | undefined,
  conditions: Conditions,
  ending: AbortSignal,
): Gate {
  const patienceMs = timing.checkpointMs + GRACE_SHARE * timing.leaseMs;
  const isOpen = (): boolean => !lease || clock.now() - lease.renewedAt < patienceMs || ending.aborted;
  let opening: Promise<void> | undefined;
  return () => {
    if (isOpen()) return undefined;
    opening ??= conditions.until(isOpen, ending).then(() => {
      opening = undefined;
    });
    return opening;
  };
}

/** What a window's checkpoints may cost, as the kilobytes that it starts with and those that each minute adds. */
export const CHECKPOINT_BUDGET = { firstKb: 40, kbPerMinute: 80 };

/** Says whether a checkpoint ahead of the lease's pace is within the budget. Renewals count, but never wait for it. */
export function checkpointBudget({ store, sync, clock }: Pick<Mode, 'store' | 'sync' | 'clock'>): () => boolean {
  const billedKb = (): number => store.billedKb?.(checkpointKey(sync.name)) ?? 0;
  const [began, billedBefore] = [clock.now(), billedKb()];
  const { firstKb, kbPerMinute } = CHECKPOINT_BUDGET;
  return () => billedKb() - billedBefore < firstKb + (kbPerMinute * (clock.now() - began)) / 60_000;
}
