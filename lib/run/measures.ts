import { WRITES } from '../apply/outcome.ts';
import type { SyncEvent } from '../engine/types.ts';
import type { Checkpoint } from '../state/records.ts';
import type { SyncStatus } from '../state/status.ts';

// What is measured, on CloudWatch and in Prometheus alike.

/** What one event adds to a sync's counts. */
export function measureOf(event: SyncEvent): { counts: 'Applied' | 'Relists' | 'Errors'; lagMs?: number } | undefined {
  if (event.type === 'outcome' && WRITES.includes(event.outcome.result))
    return { counts: 'Applied', lagMs: event.lagMs };
  if (event.type === 'list' && !event.audit) return { counts: 'Relists' };
  return event.type === 'error' ? { counts: 'Errors' } : undefined;
}

/** A sync's state at one moment. */
export interface Report {
  status: SyncStatus;
  checkpoint: Checkpoint;
}

export type Levels = Record<'Staleness' | 'Parked' | 'Held', number> & { ReadinessProblems?: number };

/** The measures that come from the state, and that alarms watch: the worst of each among the syncs. */
export function levelsOf(reports: Report[], now: number): Levels {
  const worst = (measure: (report: Report) => number): number => Math.max(0, ...reports.map(measure));
  return {
    Staleness: worst((report) => secondsBehind(report, now)),
    Parked: worst(({ status }) => status.parkedCount),
    Held: worst(({ status }) => status.heldCount),
    // Only a standby that has checked itself has one. Once it is promoted that is 0, which ends the alarm.
    ...(reports.some(({ checkpoint }) => checkpoint.readiness) && {
      ReadinessProblems: worst(({ status }) => status.readiness?.problemCount ?? 0),
    }),
  };
}

/**
 * A sync has no staleness until its first lists are in. Its alarm must stay quiet through a long first copy, yet go off
 * for one that is stuck. So that time counts from the last checkpoint while all is well, and from the start otherwise.
 */
function secondsBehind({ status, checkpoint }: Report, now: number): number {
  if (status.stalenessSeconds !== null) return status.stalenessSeconds;
  const { savedAt = now, beganAt = savedAt } = checkpoint;
  const isFailing = status.cause !== undefined || status.resources.some(({ phase }) => phase === 'failing');
  const waited = Math.round((now - (isFailing ? beganAt : savedAt)) / 1000);
  return Math.max(0, waited, ...status.resources.map(({ stalenessSeconds }) => stalenessSeconds ?? 0));
}
