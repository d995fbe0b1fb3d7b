import { keyOf } from '../kube/objects.ts';
import type { Checkpoint } from '../state/records.ts';
import { statusOf } from '../state/status.ts';
import { emptyControl } from '../state/sync-state.ts';
import type { LeftOut } from './backends.ts';
import type { Copy, Failure } from './survey.ts';

export interface Restored {
  resource: string;
  key: string;
  changes: string[];
}

export interface StageReport {
  name: string;
  promoted: number;
  /** How long its writes, and any wait, took. Null in a dry run. */
  seconds: number | null;
}

/** How far behind the target was. Times are ISO 8601, and null is unknown. */
export interface Freshness {
  /** Every change that the source made before this time had arrived, or was parked or held. */
  currentAt: string | null;
  stalenessSeconds: number | null;
  parkedCount: number | null;
  heldCount: number | null;
}

/** What a promotion did, or would do. It is the output of `--json`. */
export interface PromotionReport extends Freshness {
  sync: string;
  dryRun: boolean;
  promoted: number;
  restored: Restored[];
  /** The part that was asked for, named as in the target. Null for the whole standby. */
  namespaces: string[] | null;
  stages: StageReport[];
  leftOut: LeftOut[];
  failures: Failure[];
  /** What was started, and was not ready when the time was up. */
  notReady: Failure[];
  /** From the consent until the last stage was ready. Null without a wait, and where anything failed. */
  recoverySeconds: number | null;
  lastWriteAt: string | null;
  notes: string[];
}

export function freshnessOf(name: string, checkpoint: Checkpoint | undefined, promotedAt: number): Freshness {
  if (!checkpoint) return { currentAt: null, stalenessSeconds: null, parkedCount: null, heldCount: null };
  const { stalenessSeconds, parkedCount, heldCount } = statusOf(name, checkpoint, emptyControl(), promotedAt);
  const currentAt = stalenessSeconds === null ? null : new Date(promotedAt - stalenessSeconds * 1000).toISOString();
  return { currentAt, stalenessSeconds, parkedCount, heldCount };
}

export function restoredOf({ resource, name }: Copy, changes: string[]): Restored[] {
  return changes.length > 0 ? [{ resource: resource.id, key: keyOf(name), changes }] : [];
}
