import { groupBy } from '../../base/collections.ts';
import type { Figures } from '../../compare/figures.ts';
import { byName } from '../../compare/format.ts';
import type { Group, ResourceFigures } from '../../compare/node-figures.ts';
import type { PartialGang, PodWithoutNode } from '../../compare/pod-figures.ts';
import { spreadOf } from '../../compare/statistics.ts';

// These types are the shape of a column in `simulate --json`.

export type RunFigures = ReturnType<typeof runFigures>;

/** Each figure is the median of the runs. */
export interface Column extends RunFigures {
  name: string;
  /** The least and the most that any run gave, of each figure. */
  range: { min: RunFigures; max: RunFigures };
  runs: RunFigures[];
  pools: Group[];
  instanceTypes: Group[];
  zones: Group[];
  /** Every Pod that any run left without a Node, and how many runs did. */
  unplacedPods: (PodWithoutNode & { runs: number })[];
  partlyPlacedGangs: (PartialGang & { runs: number })[];
  /** Of the middle run, in equal steps from `start` to `end`. Each step holds its highest value. */
  timeline: { start: string; end: string; waiting: number[] } & Figures['series'];
}

function runFigures(run: Figures) {
  const { pods, unplaced, peakNodes, nodeHours, waitSeconds, preemptions, cost } = run;
  const { hourlyCost, nodes, displaced, elsewhere, outcomes, lost, gangs } = run;
  return {
    ...{ pods, unplaced, peakNodes, nodeHours, waitSeconds, preemptions, cost },
    ...{ hourlyCost, nodes, displaced, elsewhere, outcomes, lost, gangs },
    partialGangs: run.partialGangs.length,
    /** How long after the recording's end the last Pod ended. */
    overrunSeconds: (run.last - run.end) / 1000,
    resources: run.resources as Record<string, ResourceFigures>,
  };
}

/** Takes one statistic of each number in objects of one shape. A figure that one of them does not know stays null. */
function across<T>(all: T[], statistic: 'median' | 'min' | 'max'): T {
  const first = all.find((it) => it !== undefined);
  if (all.includes(null as T)) return null as T;
  if (typeof first === 'number') return spreadOf(all.map((it) => Number(it ?? 0)))[statistic] as T;
  if (typeof first !== 'object') return first as T;
  const objects = all as (Record<string, unknown> | undefined)[];
  const keys = new Set(objects.flatMap((it) => Object.keys(it ?? {})));
  const field = (key: string) => objects.map((it) => it?.[key]);
  return Object.fromEntries([...keys].map((key) => [key, across(field(key), statistic)])) as T;
}

/** The run that the charts show: that of the median peak. */
export function middleRun(runs: Figures[]): Figures {
  const sorted = runs.toSorted((a, b) => a.peakNodes - b.peakNodes || a.nodeHours - b.nodeHours);
  return sorted[sorted.length >> 1] as Figures;
}

function tallied<T>(runs: T[][], keyOf: (item: T) => string): (T & { runs: number })[] {
  const all = runs.flatMap((items, run) => items.map((item) => ({ item, run })));
  return [...groupBy(all, ({ item }) => keyOf(item))]
    .sort(([a], [b]) => byName(a, b))
    .map(([, seen]) => ({ ...seen[0].item, runs: new Set(seen.map(({ run }) => run)).size }));
}

export function columnOf(name: string, runs: Figures[]): Column {
  const each = runs.map(runFigures);
  const groups = (kind: 'pools' | 'instanceTypes' | 'zones'): Group[] =>
    [
      ...groupBy(
        runs.flatMap((run) => run[kind]),
        (group) => group.name,
      ).values(),
    ]
      .map((group) => across<Group>(group, 'median'))
      .sort((a, b) => byName(a.name ?? '', b.name ?? ''));
  const { start, last, series, waitingSeries } = middleRun(runs);
  return {
    name,
    ...across(each, 'median'),
    range: { min: across(each, 'min'), max: across(each, 'max') },
    runs: each,
    pools: groups('pools'),
    instanceTypes: groups('instanceTypes'),
    zones: groups('zones'),
    unplacedPods: tallied(
      runs.map((run) => run.withoutNode),
      ({ pod, outcome }) => `${pod} ${outcome}`,
    ),
    partlyPlacedGangs: tallied(
      runs.map((run) => run.partialGangs),
      ({ gang }) => gang,
    ),
    timeline: {
      start: new Date(start).toISOString(),
      end: new Date(last).toISOString(),
      ...series,
      waiting: waitingSeries,
    },
  };
}
