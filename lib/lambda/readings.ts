import type { Checkpoint } from '../state/records.ts';
import type { SyncStatus } from '../state/status.ts';
import type { Readings } from './telemetry.ts';

export interface Report {
  status: SyncStatus;
  checkpoint: Checkpoint;
}

const isHalted = ({ phase }: SyncStatus): boolean => phase === 'paused' || phase === 'promoted';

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

/** The worst of each measure. */
export function readingsOf(reports: Report[], now: number): Readings {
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

/** For alarms that many syncs share. One that an operator has halted would keep them on, and hide the others. */
export function sharedReadings(reports: Report[], unwatched: string[], now: number): Readings {
  const watched = reports.filter(({ status }) => !isHalted(status) && !unwatched.includes(status.sync));
  return { ...readingsOf(watched, now), ...(reports.length === 0 && { Staleness: undefined }) };
}
