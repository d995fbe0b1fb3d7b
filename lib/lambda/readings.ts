import { levelsOf, type Report } from '../run/measures.ts';
import type { SyncStatus } from '../state/status.ts';
import type { Readings } from './telemetry.ts';

const isHalted = ({ phase }: SyncStatus): boolean => phase === 'paused' || phase === 'promoted';

/** For alarms that many syncs share. One that an operator has halted would keep them on, and hide the others. */
export function sharedReadings(reports: Report[], unwatched: string[], now: number): Readings {
  const watched = reports.filter(({ status }) => !isHalted(status) && !unwatched.includes(status.sync));
  return {
    // An alarm keeps its state while its metric is missing, as it would be once the last standby is halted.
    ...(reports.some(({ checkpoint }) => checkpoint.readiness) && { ReadinessProblems: 0 }),
    ...levelsOf(watched, now),
    ...(reports.length === 0 && { Staleness: undefined }),
  };
}
