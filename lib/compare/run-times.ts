import { counted } from './format.ts';
import { goneFrom, type Layout } from './layout.ts';

// A copy ends when its Pod does, whenever the target started it.

/** Jobs that ran for less or more time than in the source, or for a time that is not known. */
export interface RunTimes {
  cutShort: number;
  overran: number;
  unknown: number;
}

export const SIMULATE_KEEPS = '"kube-syncer simulate" lets a job wait, and then run for its recorded time';

export function runTimesOf(layout: Layout): RunTimes {
  return layout.history?.isHurried
    ? { cutShort: 0, overran: 0, unknown: goneFrom(layout, 'jobs') }
    : { cutShort: goneFrom(layout, 'cutShort'), overran: goneFrom(layout, 'overran'), unknown: 0 };
}

export function runTimeFaults({
  name,
  runTimes: { cutShort, overran, unknown },
}: {
  name: string;
  runTimes: RunTimes;
}): string[] {
  const jobs = (count: number): string => counted(count, 'job');
  return [
    cutShort > 0 &&
      `${jobs(cutShort)} ran for too short a time in ${name}, starting later than in the source but ending with it`,
    overran > 0 &&
      `${jobs(overran)} ran for too long in ${name}, starting earlier than in the source but ending with it`,
    unknown > 0 &&
      `${jobs(unknown)} may have run for too short a time in ${name}, since the replay was sped up without --settle`,
  ].filter((fault) => fault !== false);
}

/** What to say at the end of a replay. */
export function runTimeNotes(layout: Layout): string[] {
  const neverRan = goneFrom(layout, 'neverRan');
  return [
    ...(neverRan > 0
      ? [`${neverRan} of the Pods that ran in the recording ended before the target found room for them`]
      : []),
    ...runTimeFaults({ name: layout.name, runTimes: runTimesOf(layout) }),
  ].map((fault) => `${fault}. ${SIMULATE_KEEPS}`);
}
