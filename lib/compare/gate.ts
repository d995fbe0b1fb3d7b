import { SyncError } from '../base/errors.ts';
import { counted, figure } from './format.ts';
import { noiseOf, type Sample } from './noise.ts';
import type { Report } from './report.ts';
import { runTimeFaults } from './run-times.ts';
import type { Side } from './side.ts';
import { variance } from './statistics.ts';
import { type Check, judge, type Metric, strandedFor, type Threshold } from './thresholds.ts';

const METRICS: Record<Metric<'compare'>, (side: Side, report: Report) => number | null> = {
  unschedulable: (side) => side.unschedulable,
  refused: (side) => side.refused,
  pending: (side) => side.pending,
  unmatched: (side, report) => (side === report.candidate ? report.decisions.unmatched : 0),
  elsewhere: (side, report) => (side === report.candidate ? report.decisions.elsewhere : 0),
  nodes: (side) => side.nodesInUse,
  preemptions: (side) => side.preemptions,
  displaced: (side) => side.displaced,
  gone: (side) => side.gone.pods,
  'time-to-schedule': (side) => side.secondsToSchedule?.p99 ?? null,
};

function figureOf(metric: string, side: Side, report: Report): number | null {
  return metric.startsWith('stranded-')
    ? strandedFor(metric, side.resources)
    : METRICS[metric as Metric<'compare'>](side, report);
}

/** Each side is one run, so the noise cannot be measured as `simulate` does. */
function sampleOf(metric: string, value: number, { decisions, reference, candidate }: Report): Sample {
  const runs = [value];
  // Kubernetes records whole seconds, so the same wait may show as one more.
  if (metric === 'time-to-schedule') return { runs, noise: 1 };
  if (decisions.elsewhere === 0) return { runs, noise: 0 };
  if (metric === 'nodes') return { runs, mayBeOneOff: true };
  if (metric === 'unschedulable' || metric === 'preemptions')
    return candidate.refused > 0 ? { runs, noise: 0 } : { runs };
  if (!metric.startsWith('stranded-')) return { runs, noise: 0 };
  // A sum over nodes varies as its parts do. This is two standard deviations of the difference of two such sums.
  const variances = [reference, candidate].map(({ nodes }) => {
    const parts = nodes.flatMap(({ inUse, resources }) => (inUse ? (strandedFor(metric, resources) ?? 0) : []));
    return parts.length * variance(parts);
  });
  return { runs, noise: 2 * Math.sqrt(2 * Math.min(...variances)) };
}

/** How far chance alone may move this figure from the reference's. */
export function noiseIn(metric: string, report: Report): number {
  return noiseOf(sampleOf(metric, 0, report), figureOf(metric, report.reference, report) ?? 0);
}

/** Throws where there is no sound verdict. */
export function checkThresholds(thresholds: Threshold[], report: Report): Check[] {
  const check = (threshold: Threshold, atWorst = 0): Check => {
    const { text, metric, basis } = threshold;
    const object = `--fail-on ${text}`;
    const known = (side: Side): number => {
      // A gate that passes because no scheduler ran would be worse than none.
      if (side.placed + side.unschedulable + side.gone.pods - side.gone.unanswered === 0) {
        const remedy = 'check that its scheduler runs, and that Pods were handed to it (see `placement`)';
        throw new SyncError({ object, cause: `${side.name} has made no decision to judge`, remedy });
      }
      const value = figureOf(metric, side, report);
      if (value !== null) return value;
      const remedy =
        side === report.reference ? 'give a plain limit, or compare two targets with --against' : undefined;
      throw new SyncError({ object, cause: `that figure is not known for ${side.name}`, remedy });
    };
    const value = known(report.candidate) + atWorst;
    return judge(threshold, sampleOf(metric, value, report), basis === 'absolute' ? 0 : known(report.reference));
  };
  const checks = thresholds.map((threshold) => check(threshold));
  if (checks.length === 0) return checks;
  const judged = new Set(thresholds.map(({ metric }) => metric));
  requireFinishedRuns(judged, report);
  // More load could only make a failure worse, so only a pass needs all of it.
  if (checks.some(({ failed }) => failed)) return checks;
  requireState(report.candidate);
  requireWholeLoad(judged, report);
  requireYardstick(thresholds, report);
  if (!judged.has('gone')) requireWholeTime(thresholds, report, check);
  return checks;
}

const isRelative = ({ basis }: Threshold): boolean => basis !== 'absolute';

const noVerdict = (cause: string, remedy: string) => new SyncError({ object: '--fail-on', cause, remedy });

/** A side that has done only part of the work uses fewer nodes and turns fewer Pods away, so it would pass. */
function requireFinishedRuns(judged: Set<string>, { decisions, reference, candidate }: Report): void {
  if (decisions.unmatched > 0 && !judged.has('unmatched')) {
    throw noVerdict(
      `only one side was asked to place ${decisions.unmatched} of the Pods, so the loads differ`,
      "replay the same stretch into both, or say how many may differ with 'unmatched>N'",
    );
  }
  const unfinished = [candidate, reference].find(({ pending }) => pending > 0);
  if (unfinished && !judged.has('pending')) {
    throw noVerdict(
      `${unfinished.name} has no verdict yet on ${unfinished.pending} of the Pods`,
      "let its scheduler finish while the sync runs, or say how many may wait, such as gated Pods, with 'pending>N'",
    );
  }
}

/** A reference without its state only looks better than it was, which no candidate gains by. */
function requireState({ name, hasState }: Side): void {
  if (hasState) return;
  throw noVerdict(
    `the state of the sync that filled ${name} was not found, and only that tells of refused and deleted Pods`,
    'run "compare" in the folder where "run" or "replay" ran, or give it their --config, or their --state and --sync. ' +
      'If that state is lost, fill the target again with "replay --restart"',
  );
}

function requireWholeLoad(judged: Set<string>, report: Report): void {
  const { name, refused, unschedulable, behind } = report.candidate;
  if (behind) throw noVerdict(`${name} may lack part of the load: ${behind}`, 'bring the sync in step first');
  if (judged.has('unschedulable')) return;
  if (refused > 0 && !judged.has('refused')) {
    throw noVerdict(
      `${name} refused ${counted(refused, 'Pod')}, so its figures are of part of the load`,
      "remove what refuses them, or say how many may be refused with 'refused>N'",
    );
  }
  const more = unschedulable - refused - report.reference.unschedulable;
  if (more > noiseIn('unschedulable', report)) {
    throw noVerdict(
      `${name} leaves ${counted(more, 'more Pod')} without a node than ${report.reference.name}, so its figures are of part of the load`,
      "say how many may be with 'unschedulable>N'",
    );
  }
}

/** A trace may hold no bindings. Its source then seems to have placed nothing, and a cluster of any size would match that. */
function requireYardstick(thresholds: Threshold[], { reference, candidate }: Report): void {
  const hasPlaced = reference.placed + reference.nodesInUse > 0 || reference.gone.pods > reference.unschedulable;
  const isLimited = thresholds.some((it) => it.metric === 'unschedulable' && !isRelative(it));
  if (hasPlaced || isLimited || candidate.unschedulable === 0) return;
  throw noVerdict(
    `${candidate.name} leaves ${counted(candidate.unschedulable, 'Pod')} without a node, and ${reference.name} shows no Pod on a node to compare with`,
    "say how many may be with a plain limit, 'unschedulable>N'",
  );
}

/**
 * A target shows only the present. The state has the verdicts on Pods that are gone, but not where they ran, so a limit
 * on places passes only if it would hold had each of them run on a node of its own.
 */
function requireWholeTime(
  thresholds: Threshold[],
  { reference, candidate }: Report,
  check: (it: Threshold, atWorst: number) => Check,
) {
  const { name, gone, present, runTimes } = candidate;
  const orAccept = "or judge the present alone by adding 'gone>N'";
  if (gone.unanswered > 0) {
    const cause = `${counted(gone.unanswered, 'Pod')} finished or left before the scheduler of ${name} had judged them`;
    throw noVerdict(cause, `use "kube-syncer simulate" or "replay --settle", ${orAccept}`);
  }
  // Jobs that ran too long only add load, which flatters the candidate where the reference has more of them.
  const isFlattered = thresholds.some(isRelative) && reference.runTimes.overran > runTimes.overran;
  const skewed = runTimes.cutShort + runTimes.hurried > 0 ? candidate : isFlattered && reference;
  if (skewed)
    throw noVerdict(
      runTimeFaults(skewed).join('; '),
      `use "kube-syncer simulate", which keeps each job's run time, ${orAccept}`,
    );
  const isInDoubt = (threshold: Threshold): boolean =>
    /^(stranded-|time-to-schedule)/.test(threshold.metric) ||
    (/^(nodes|elsewhere)$/.test(threshold.metric) && check(threshold, gone.pods).failed);
  const doubted = gone.pods > 0 && thresholds.find(isInDoubt);
  if (!doubted) return;
  throw noVerdict(
    `${figure(gone.pods)} of ${counted(gone.pods + present, 'Pod')} have finished or left, and ${doubted.text} may have failed while they ran`,
    `judge the whole time with "kube-syncer simulate", ${orAccept}`,
  );
}
