import { SyncError } from '../../base/errors.ts';
import type { Figures } from '../../compare/figures.ts';
import { counted, listed } from '../../compare/format.ts';
import { signBeyondNoise } from '../../compare/noise.ts';
import type { Prices } from '../../compare/prices.ts';
import { type Check, isExcused, judge, type Threshold } from '../../compare/thresholds.ts';
import { backlogOf, figureOf, isWait, LEFT_OUT, medianOf, podsLeftOut, sampleOf } from './metrics.ts';

export const LIMITS_HELP = `A limit is METRIC>N, which every run must keep, or METRIC>+N or METRIC>+N%: an increase over
the input as recorded, which fails only beyond the noise. The metrics:
  unschedulable (Pods that never ran), refused, pending (no scheduler answered), nodes (at the peak),
  node-hours, cost, hourly-cost (at the peak), preemptions, displaced, partial-gangs, elsewhere,
  unmatched (Pods that the recording first shows when they have finished, and that are not played),
  wait-median, time-to-schedule (the 99th percentile) and wait-max, in seconds,
  stranded-cpu (cores), stranded-memory (GiB), stranded-gpu, stranded-RESOURCE
A candidate that leaves out more Pods than the recording did, or keeps them waiting far longer,
cannot pass, unless a limit on those Pods or on the wait allows it.`;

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

export interface Judgement {
  checks: Check[];
  /** Why no pass can be given. */
  doubts: string[];
}

export function judgeRuns(runs: Figures[], recorded: Figures, thresholds: Threshold[]): Judgement {
  const { checks, doubts } = judgeLimits(runs, recorded, thresholds);
  const isLimited = (is: (metric: string) => boolean): boolean => thresholds.some(({ metric }) => is(metric));

  const unanswered = runs.flatMap((run) => run.withoutNode.filter(({ outcome }) => outcome === 'unanswered'));
  if (unanswered.length > 0 && !isLimited((it) => it === 'pending')) {
    const pods = counted(Math.max(...runs.map(({ outcomes }) => outcomes.unanswered)), 'Pod');
    const reasons = listed([...new Set(unanswered.map(({ reason }) => reason))]);
    doubts.push(`${pods} got no answer (${reasons}). Run their scheduler, or allow them with --fail-on 'pending>N'`);
    return { checks, doubts };
  }
  if (thresholds.length === 0 || checks.some(({ failed }) => failed)) return { checks, doubts };

  // A load that is dropped or put off needs fewer Nodes, so a cluster that is far too small would pass.
  if (runs.every(({ pods, unplaced }) => pods + unplaced === 0)) doubts.push('no Pod was handed to its scheduler');
  const shortfall = shortfallOf(runs, recorded, thresholds);
  if (shortfall) doubts.push(shortfall);
  const backlog = !isLimited(isWait) && backlogOf(runs, recorded);
  if (backlog)
    doubts.push(`it puts load off: ${backlog}. Say how long a Pod may wait with --fail-on 'wait-max>SECONDS'`);
  const unmatched = medianOf('unmatched', runs);
  if (unmatched > 0 && !isLimited((it) => it === 'unmatched'))
    doubts.push(
      `it was not handed ${counted(unmatched, 'Pod')} whose run the recording missed. Allow that with --fail-on 'unmatched>N'`,
    );
  return { checks, doubts };
}

/** Whether these runs had Nodes enough: every Pod ran in each, and no limit fails. */
export function fits(runs: Figures[], recorded: Figures, thresholds: Threshold[]): boolean {
  // A cluster must not fit by preempting Pods that then find no other Node.
  if (runs.some(({ unplaced }) => unplaced > 0) || shortfallOf(runs, recorded, thresholds)) return false;
  const { checks } = judgeLimits(runs, recorded, thresholds);
  return !checks.some((check) => check.failed || restsOnGuess(check));
}

/** A guess at the noise must not pass what the user's limit forbids, where more runs would measure it. */
const restsOnGuess = (check: Check): boolean => isExcused(check) && check.isNoiseAssumed;

function judgeLimits(runs: Figures[], recorded: Figures, thresholds: Threshold[]): Judgement {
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
  for (const { threshold } of checks.some(({ failed }) => failed) ? [] : checks.filter(restsOnGuess))
    doubts.push(`${threshold} is exceeded, and one run cannot show whether that is noise. Use --repeat 3`);
  return { checks, doubts };
}

/** Says so where the runs leave more Pods without a Node than the recording did, and no limit allows that. */
function shortfallOf(runs: Figures[], recorded: Figures, thresholds: Threshold[]): string | undefined {
  // A trace without bindings seems to have placed nothing, and a cluster of any size would match that.
  const showsRuns = recorded.peakNodes + recorded.unlocated > 0;
  const limits = showsRuns ? thresholds : thresholds.filter(({ basis }) => basis === 'absolute');
  const leavesMoreOut = (allowing: Threshold[]): boolean =>
    signBeyondNoise(
      { runs: runs.map((run) => podsLeftOut(run, allowing)), noise: runs.length === 1 ? 0 : undefined },
      showsRuns ? podsLeftOut(recorded, allowing) : 0,
    ) > 0;
  if (!leavesMoreOut([]) || !leavesMoreOut(limits)) return undefined;
  const wouldCount = (metric: string): boolean =>
    runs.some((run) => podsLeftOut(run, [...limits, { metric } as Threshold]) < podsLeftOut(run, limits));
  const wanted = ['unschedulable', 'preemptions', 'displaced'].filter(wouldCount).map((metric) => `${metric}>N`);
  const against = showsRuns ? `against ${podsLeftOut(recorded)} as recorded` : 'and the input shows no Pod running';
  return (
    `it leaves ${counted(medianOf(LEFT_OUT, runs), 'Pod')} without a Node, ${against}, so its figures are of part of ` +
    `the load. Say how many may be with --fail-on '${wanted.join(',')}'`
  );
}

export function lackOfPrices(runs: Figures[]): string {
  const types = new Set(runs.flatMap(({ unpriced }) => unpriced));
  return `there is no price for ${listed(
    [...types].map((type) => type ?? 'Nodes without an instance type'),
    10,
  )}`;
}
