import { counted } from './format.ts';
import { goneFrom, type Layout } from './layout.ts';

// A job's copy keeps its run time where that can be done (profiles/simulator/run-times.ts). These are the exceptions.

/** Jobs that ran for less or more time than in the source, or perhaps at the wrong time. */
export interface RunTimes {
  cutShort: number;
  overran: number;
  hurried: number;
}

export function runTimesOf(layout: Layout): RunTimes {
  return {
    cutShort: goneFrom(layout, 'cutShort'),
    overran: goneFrom(layout, 'overran'),
    hurried: goneFrom(layout, 'hurried'),
  };
}

export function runTimeFaults({
  name,
  runTimes: { cutShort, overran, hurried },
}: {
  name: string;
  runTimes: RunTimes;
}): string[] {
  return [
    cutShort > 0 &&
      `${counted(cutShort, 'job')} ran for too short a time in ${name}, having started later than in the source`,
    overran > 0 && `${counted(overran, 'job')} ran for too long in ${name}, since the sync learnt of the end too late`,
    hurried > 0 &&
      `${counted(hurried, 'job')} may have started too late in ${name}, since a fast replay without --settle does not wait for the scheduler`,
  ].filter((fault) => fault !== false);
}

/** What to say at the end of a replay. */
export function runTimeNotes(layout: Layout): string[] {
  const neverRan = goneFrom(layout, 'neverRan');
  return [
    ...(neverRan > 0 ? [`the target never found room for ${neverRan} of the Pods that ran in the recording`] : []),
    ...runTimeFaults({ name: layout.name, runTimes: runTimesOf(layout) }),
  ];
}
