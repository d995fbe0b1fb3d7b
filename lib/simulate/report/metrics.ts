import type { Figures } from '../../compare/figures.ts';
import { duration } from '../../compare/format.ts';
import { FEWEST_NOISY_NODES, type Sample, signBeyondNoise } from '../../compare/noise.ts';
import { spreadOf, sum } from '../../compare/statistics.ts';
import { type Metric, strandedFor, type Threshold } from '../../compare/thresholds.ts';

// The figures of runs by the names that `--fail-on` gives them, and how they differ from those of other runs.

/** The metric of `podsLeftOut`. No limit can name it. */
export const LEFT_OUT = 'left-out';

/** A real scheduler takes a moment for each Pod, and a simulated one takes no recorded time. */
const LEAST_TELLING_WAIT_SECONDS = 10;
/** A smaller difference may be real, but is no reason to choose. */
const LEAST_TELLING_SHARE = 0.005;
const BACKLOG_SECONDS = 3600;
const BACKLOG_SHARE = 0.25;

export const isWait = (metric: string): boolean => /^(wait|time)-/.test(metric);

const METRICS: Record<Metric<'simulate'> | typeof LEFT_OUT, (run: Figures) => number | null> = {
  unschedulable: (run) => run.unplaced,
  refused: (run) => run.outcomes.refused,
  pending: (run) => run.outcomes.unanswered,
  unmatched: (run) => run.unmatched,
  elsewhere: (run) => run.elsewhere,
  nodes: (run) => run.peakNodes,
  preemptions: (run) => run.preemptions,
  displaced: (run) => run.displaced,
  'time-to-schedule': (run) => run.waitSeconds.p99,
  'wait-median': (run) => run.waitSeconds.median,
  'wait-max': (run) => run.waitSeconds.max,
  'node-hours': (run) => run.nodeHours,
  cost: (run) => run.cost,
  'hourly-cost': (run) => run.hourlyCost,
  'partial-gangs': (run) => run.partialGangs.length,
  [LEFT_OUT]: (run) => podsLeftOut(run),
};

export function figureOf(metric: string, run: Figures): number | null {
  if (run.unlocated > 0 && /^node|cost$|^stranded/.test(metric)) return null;
  return metric.startsWith('stranded-')
    ? strandedFor(metric, run.resources)
    : METRICS[metric as Metric<'simulate'>](run);
}

/** Undefined if any run lacks the figure. */
export function sampleOf(metric: string, runs: Figures[]): Sample | undefined {
  const values = runs.flatMap((run) => figureOf(metric, run) ?? []);
  if (values.length < runs.length) return undefined;
  const layouts = new Set(runs.map(({ nodeHours, resources }) => JSON.stringify([nodeHours, resources])));
  const peak = runs[0]?.peakNodes ?? 0;
  return {
    runs: values,
    mayBeOneOff: metric === 'nodes' && (runs.length === 1 || layouts.size > 1),
    shareOfNode: /hours|cost/.test(metric) && peak >= FEWEST_NOISY_NODES ? 1 / peak : 0,
  };
}

export const medianOf = (metric: string, runs: Figures[]): number =>
  spreadOf(sampleOf(metric, runs)?.runs ?? []).median;

/** The Pods that never ran, or lost their Node for good. Those that one of `limits` counts are left to that limit. */
export function podsLeftOut({ outcomes, lost }: Figures, limits: Threshold[] = []): number {
  const unless = (count: number, ...metrics: string[]): number =>
    limits.some(({ metric }) => metrics.includes(metric)) ? 0 : count;
  return sum([
    unless(outcomes.unplaced, 'unschedulable'),
    unless(outcomes.refused, 'unschedulable', 'refused'),
    unless(outcomes.unanswered, 'unschedulable', 'pending'),
    unless(lost.preempted, 'preemptions'),
    unless(lost.displaced, 'displaced'),
  ]);
}

/** 1 if `runs` are worse than `reference` in this figure beyond the noise, -1 if they are better, and otherwise 0. */
export function signAgainst(metric: string, runs: Figures[], reference: Figures[]): number {
  const [ours, theirs] = [sampleOf(metric, runs), sampleOf(metric, reference)];
  if (!ours || !theirs) return 0;
  const [value, base] = [spreadOf(ours.runs).median, spreadOf(theirs.runs).median];
  if (isWait(metric) && Math.abs(value - base) < LEAST_TELLING_WAIT_SECONDS) return 0;
  if (/hour|cost|stranded/.test(metric) && Math.abs(value - base) < base * LEAST_TELLING_SHARE) return 0;
  const sign = signBeyondNoise(ours, base);
  // Between two candidates, the difference must stand out from the noise of both.
  return reference.length === 1 || signBeyondNoise(theirs, value) === -sign ? sign : 0;
}

/**
 * Whether Pods queue for so much longer than in `reference` that fewer Nodes are no saving: the wait grows by a quarter,
 * and by an hour. In a recording of under four hours, a quarter of its length takes the place of the hour.
 */
export function fallsBehind(runs: Figures[], reference: Figures[], metric = 'time-to-schedule'): boolean {
  const { start = 0, end = 0 } = runs[0] ?? {};
  const base = medianOf(metric, reference);
  const allowed = Math.max(base * BACKLOG_SHARE, Math.min(BACKLOG_SECONDS, ((end - start) / 1000) * BACKLOG_SHARE));
  return signAgainst(metric, runs, reference) > 0 && medianOf(metric, runs) - base > allowed;
}

/** How the runs fall behind the recording, if they do. A small pool's backlog may show only in the longest wait. */
export function backlogOf(runs: Figures[], recorded: Figures): string | undefined {
  const metric = ['time-to-schedule', 'wait-max'].find((it) => fallsBehind(runs, [recorded], it));
  if (!metric) return undefined;
  const [from, to] = [[recorded], runs].map((it) => duration(medianOf(metric, it)));
  return `the ${metric === 'wait-max' ? 'longest' : 'p99'} wait rises from ${from} to ${to}`;
}
