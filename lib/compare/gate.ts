import { SyncError } from '../base/errors.ts';
import type { Report, Side } from './report.ts';
import type { Check, Threshold } from './thresholds.ts';

/** Each is worse when higher. */
const metrics: Record<string, (side: Side, report: Report) => number | null> = {
  unschedulable: (side) => side.unschedulable,
  pending: (side) => side.pending,
  unmatched: (side, report) => (side === report.candidate ? report.decisions.unmatched : 0),
  elsewhere: (side, report) => (side === report.candidate ? report.decisions.elsewhere : 0),
  nodes: (side) => side.nodesInUse,
  preemptions: (side) => side.preemptions,
  'stranded-cpu': (side) => side.stranded.cpuMillis / 1000,
  'stranded-memory': (side) => side.stranded.memoryBytes / 2 ** 30,
  'stranded-gpu': (side) => side.stranded.gpus,
  'time-to-schedule': (side) => side.secondsToSchedule?.p99 ?? null,
};

export function checkThresholds(thresholds: Threshold[], report: Report): Check[] {
  const checks = thresholds.map(({ text, metric, amount, basis }) => {
    const object = `--fail-on ${text}`;
    const figureOf = (side: Side): number => {
      // A gate that passes because no scheduler ran would be worse than none.
      if (side.placed + side.unschedulable === 0) {
        const remedy = 'check that its scheduler runs, and that Pods were handed to it (see `placement`)';
        throw new SyncError({ object, cause: `${side.name} has made no decision to judge`, remedy });
      }
      const figure = metrics[metric]?.(side, report) ?? null;
      if (figure !== null) return figure;
      const remedy =
        side === report.reference ? 'give a plain limit, or compare two targets with --against' : undefined;
      throw new SyncError({ object, cause: `that figure is not known for ${side.name}`, remedy });
    };
    const value = figureOf(report.candidate);
    const base = basis === 'absolute' ? 0 : figureOf(report.reference);
    // Rounded, so that 10% more than 10 is 11 and no less.
    const limit = Number((base + (basis === 'percent' ? (base * amount) / 100 : amount)).toPrecision(12));
    return { threshold: text, value, limit, noise: 0, failed: Number(value.toPrecision(12)) > limit };
  });
  if (thresholds.length > 0) requireWholeRun(new Set(thresholds.map(({ metric }) => metric)), report);
  return checks;
}

/** A side that has done only part of the work uses fewer nodes and turns fewer Pods away, so it would pass. */
function requireWholeRun(judged: Set<string>, { decisions, reference, candidate }: Report): void {
  const object = '--fail-on';
  if (decisions.unmatched > 0 && !judged.has('unmatched')) {
    throw new SyncError({
      object,
      cause: `only one side was asked to place ${decisions.unmatched} of the Pods, so the loads differ`,
      remedy: "replay the same stretch into both, or say how many may differ with 'unmatched>N'",
    });
  }
  const unfinished = [candidate, reference].find(({ pending }) => pending > 0);
  if (unfinished && !judged.has('pending')) {
    throw new SyncError({
      object,
      cause: `${unfinished.name} has no verdict yet on ${unfinished.pending} of the Pods`,
      remedy: "let its scheduler finish, or say how many may wait, such as gated Pods, with 'pending>N'",
    });
  }
}
