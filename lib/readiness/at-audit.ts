import { canonicalBytes } from '../base/canonical.ts';
import type { SyncConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';
import type { Checkpoint, ReadinessSummary } from '../state/records.ts';
import type { Bounds, Readiness } from './check.ts';
import { type Finding, isProblem } from './findings.ts';
import { isLack } from './outage.ts';

// The check that a running standby makes of itself.

const MOST_KEPT = 3;
const LONGEST_TEXT = 200;
const BESIDE_THE_SYNC = { totalMs: 120_000, requestsAtOnce: 4 };
/** At the end of a catch-up the connections are idle, but nothing is copied until the check is over. */
const AFTER_A_CATCH_UP = { totalMs: 45_000, requestsAtOnce: 16 };

/** It shares a worker's memory and connections with the sync, and must end well within one window. */
export function boundsAtAudit({ window }: SyncConfig, isLast = false): Partial<Bounds> {
  const { totalMs, requestsAtOnce } = isLast ? AFTER_A_CATCH_UP : BESIDE_THE_SYNC;
  return { totalMs: Math.min(totalMs, Math.ceil(window / 3)), bytes: 48 * 2 ** 20, requestsAtOnce };
}

/** What makes an earlier result void at once. */
export function basisOf(sync: SyncConfig, { fingerprint, resynced, targetId }: Checkpoint): string {
  return shortHash(canonicalBytes([sync.readiness ?? {}, fingerprint ?? '', resynced ?? '', targetId ?? '']), 8);
}

/** Due after each audit. While something is wrong it is due four times as often, so that the alarm ends soon after the cause. */
export function isDue(sync: SyncConfig, checkpoint: Checkpoint, isInStep: boolean, now: number): boolean {
  const last = checkpoint.readiness;
  if (last?.basis !== basisOf(sync, checkpoint)) return true;
  const hasNews = (checkpoint.auditedAt ?? 0) > last.at || last.problems > 0 || !isInStep;
  return hasNews && now - last.at >= sync.audit / 4;
}

/** Small, because the checkpoint is written every few seconds and paid for by the kilobyte. */
export function summarize(
  sync: SyncConfig,
  checkpoint: Checkpoint,
  { findings, checked }: Readiness,
  at: number,
): ReadinessSummary {
  const problems = findings.filter(isProblem);
  return {
    ...digest(problems, at),
    expiresAt: at + 2 * sync.audit + sync.window,
    basis: basisOf(sync, checkpoint),
    lacks: checked.includes('what the standby lacks')
      ? digest(problems.filter(isLack), at)
      : checkpoint.readiness?.lacks,
  };
}

function digest(problems: Finding[], at: number): Pick<ReadinessSummary, 'at' | 'problems' | 'first'> {
  const cut = (text: string): string => (text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
  const first = problems.slice(0, MOST_KEPT).map(({ resource, key, cause }) => cut(`${resource} ${key}: ${cause}`));
  return { at, problems: problems.length, first };
}
