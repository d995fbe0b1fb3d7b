import { SyncError } from '../../base/errors.ts';
import type { Figures } from '../../compare/figures.ts';
import { counted, listed } from '../../compare/format.ts';
import { FEWEST_NOISY_NODES, type Sample, signBeyondNoise } from '../../compare/noise.ts';
import type { Prices } from '../../compare/prices.ts';
import { spreadOf, sum } from '../../compare/statistics.ts';
import { type Check, judge, type Metric, strandedFor, type Threshold } from '../../compare/thresholds.ts';

export const LIMITS_HELP = `A limit is METRIC>N, which every run must keep, or METRIC>+N or METRIC>+N%: an increase over
the input as recorded, which fails only beyond the noise. The metrics:
  unschedulable (Pods that never ran), refused, pending (no scheduler answered), nodes (at the peak),
  node-hours, cost, hourly-cost (at the peak), preemptions, displaced, partial-gangs, elsewhere,
  wait-median, time-to-schedule (the 99th percentile) and wait-max, in seconds,
  stranded-cpu (cores), stranded-memory (GiB), stranded-gpu, stranded-RESOURCE
A candidate that leaves out more Pods than the recording did cannot pass, unless a limit allows them.`;

const METRICS: Record<Metric<'simulate'>, (run: Figures) => number | null> = {
  unschedulable: (run) => run.unplaced,
  refused: (run) => run.outcomes.refused,
  pending: (run) => run.outcomes.unanswered,
  // Every candidate is handed the same Pods.
  unmatched: () => 0,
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

/** Stops a limit that no run could judge, before any run is made. */
export function requireJudgeable(thresholds: Threshold[], input: { prices?: Prices; isSnapshot?: boolean }): void {
  for (const { text, metric } of thresholds) {
    const object = `--fail-on ${text}`;
    if (metric.endsWith('cost') && !input.prices)
      throw new SyncError({ object, cause: 'a cost needs prices', remedy: 'add --prices FILE' });
    if (input.isSnapshot && (metric === 'cost' || metric === 'node-hours')) {
      const remedy = `limit ${metric === 'cost' ? 'hourly-cost' : 'nodes'}, or use a recording`;
      throw new SyncError({ object, cause: 'the input is of one instant, so it has no hours', remedy });
    }
  }
}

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

export function leavesMoreOut(runs: Figures[], recorded: Figures, limits: Threshold[] = []): boolean {
  return signBeyondNoise({ runs: runs.map((run) => podsLeftOut(run, limits)) }, podsLeftOut(recorded, limits)) > 0;
}

export interface Judgement {
  checks: Check[];
  /** Why no pass can be given. */
  doubts: string[];
}

export function judgeRuns(runs: Figures[], recorded: Figures, thresholds: Threshold[]): Judgement {
  const doubts: string[] = [];
  const checks = thresholds.flatMap((threshold) => {
    const { text, metric, basis } = threshold;
    const sample = sampleOf(metric, runs);
    const reference = basis === 'absolute' ? 0 : figureOf(metric, recorded);
    if (sample && reference !== null) return judge(threshold, sample, reference);
    const lack = metric.endsWith('cost') ? lackOfPrices([recorded, ...runs]) : 'no Node or Pod has that resource';
    const cause = sample && recorded.unlocated > 0 ? 'the input does not say where all of its Pods ran' : lack;
    doubts.push(`${text} cannot be judged, as ${cause}`);
    return [];
  });

  const unanswered = runs.flatMap((run) => run.withoutNode.filter(({ outcome }) => outcome === 'unanswered'));
  if (unanswered.length > 0 && !thresholds.some(({ metric }) => metric === 'pending')) {
    const pods = counted(Math.max(...runs.map(({ outcomes }) => outcomes.unanswered)), 'Pod');
    const reasons = listed([...new Set(unanswered.map(({ reason }) => reason))]);
    doubts.push(`${pods} got no answer (${reasons}). Run their scheduler, or allow them with --fail-on 'pending>N'`);
  } else if (thresholds.length > 0 && !checks.some(({ failed }) => failed)) {
    // Less load needs fewer Nodes and waits less, so a cluster that is far too small would pass.
    if (runs.every(({ pods, unplaced }) => pods + unplaced === 0)) doubts.push('no Pod was handed to its scheduler');
    else if (leavesMoreOut(runs, recorded) && leavesMoreOut(runs, recorded, thresholds))
      doubts.push(describeShortfall(runs, recorded, thresholds));
  }
  return { checks, doubts };
}

function describeShortfall(runs: Figures[], recorded: Figures, thresholds: Threshold[]): string {
  const { median } = spreadOf(runs.map((run) => podsLeftOut(run)));
  const counts = (run: Figures, metric: string): boolean =>
    podsLeftOut(run, [...thresholds, { metric } as Threshold]) < podsLeftOut(run, thresholds);
  const limits = ['unschedulable', 'preemptions', 'displaced'].filter((it) => runs.some((run) => counts(run, it)));
  return (
    `it leaves ${counted(median, 'Pod')} without a Node, against ${podsLeftOut(recorded)} as recorded, so its figures ` +
    `are of part of the load. Say how many may be with --fail-on '${limits.map((metric) => `${metric}>N`).join(',')}'`
  );
}

export function lackOfPrices(runs: Figures[]): string {
  const types = new Set(runs.flatMap(({ unpriced }) => unpriced));
  return `there is no price for ${listed(
    [...types].map((type) => type ?? 'Nodes without an instance type'),
    10,
  )}`;
}

/** Whether these runs had Nodes enough: every Pod ran in each, and the limits hold. */
export function fits(runs: Figures[], recorded: Figures, thresholds: Threshold[]): boolean {
  if (runs.some(({ unplaced }) => unplaced > 0)) return false;
  // A cluster must not fit by preempting Pods that then find no other Node.
  if (leavesMoreOut(runs, recorded, thresholds)) return false;
  const { checks, doubts } = judgeRuns(runs, recorded, thresholds);
  return doubts.length === 0 && !checks.some(({ failed }) => failed);
}
