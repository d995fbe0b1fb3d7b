import type { Figures } from '../../compare/figures.ts';
import { counted, duration } from '../../compare/format.ts';
import type { Prices } from '../../compare/prices.ts';
import type { Check, Threshold } from '../../compare/thresholds.ts';
import { type Column, columnOf, middleRun } from './column.ts';
import { type Contender, findingOf, headlineOf, underWhatIfs } from './headline.ts';
import { judgeRuns, lackOfPrices } from './limits.ts';
import { backlogOf, isWait } from './metrics.ts';

export interface Simulation {
  input: { name: string; kind: 'recording' | 'dump' | 'cluster' };
  /** Labels and values, shown as they are. */
  settings: [string, string][];
  /** What was changed for the candidates alone, such as `at 1.3 times the load`. */
  whatIfs?: string[];
  notes?: string[];
  prices?: Prices;
  thresholds: Threshold[];
  recorded: Figures;
  candidates: Contender[];
}

// These types are the shape of `simulate --json`.

/** `none`: no limit was given. `unsound`: the runs cannot show whether the candidate is good enough. */
export type Verdict = 'none' | 'passed' | 'failed' | 'unsound';

export interface CandidateColumn extends Column {
  /** The least number of Nodes that `--fit` found. Null without `--fit`, or if no number is enough. */
  fit: number | null;
  /** How it differs from the recording, in a sentence. */
  finding: string;
  verdict: Verdict;
  checks: Check[];
  /** Why the verdict is `unsound`. */
  doubts: string[];
}

export interface SimulationResult {
  headline: string;
  verdict: Verdict;
  input: Simulation['input'] & { start: string; end: string; seconds: number };
  settings: Record<string, string>;
  repeat: number;
  currency: string | null;
  /** `fit` is the number of Nodes that the selector of `--fit` matches in the input. `unlocated` Pods ran where it does not say. */
  recorded: Column & { fit: number | null; unlocated: number };
  candidates: CandidateColumn[];
  notes: string[];
}

export interface SimulationReport extends SimulationResult {
  /** What the page and the table need beyond the JSON. */
  source: Simulation;
}

export const columnsOf = ({ recorded, candidates }: SimulationResult) => [recorded, ...candidates];

/** The runs of each column. */
export const runsOf = ({ source }: SimulationReport): Figures[][] => [
  [source.recorded],
  ...source.candidates.map(({ runs }) => runs),
];

export const isSnapshot = ({ input }: SimulationResult): boolean => input.seconds === 0;

export function buildSimulationReport(simulation: Simulation): SimulationReport {
  const { input, recorded, thresholds, prices } = simulation;
  const candidates = simulation.candidates.map((candidate): CandidateColumn => {
    const { name, runs, fit } = candidate;
    const { checks, doubts } = judgeRuns(runs, recorded, thresholds);
    const hasFailed = checks.some(({ failed }) => failed) || fit?.nodes === null;
    const otherwise = thresholds.length > 0 ? 'passed' : 'none';
    const verdict = doubts.length > 0 ? 'unsound' : hasFailed ? 'failed' : otherwise;
    const finding = findingOf(candidate, recorded, prices?.currency);
    return { ...columnOf(name, runs), fit: fit?.nodes ?? null, finding, verdict, checks, doubts };
  });
  const worstFirst: Verdict[] = ['unsound', 'failed', 'passed'];
  const [start, end] = [new Date(recorded.start).toISOString(), new Date(recorded.end).toISOString()];
  const repeat = Math.max(...simulation.candidates.map(({ runs }) => runs.length));
  const contenders = simulation.candidates.map((it, index) => ({ ...it, isRuledOut: isRuledOut(candidates[index]) }));
  return {
    headline: underWhatIfs(headlineOf(contenders, recorded, prices?.currency), simulation.whatIfs),
    verdict: worstFirst.find((verdict) => candidates.some((it) => it.verdict === verdict)) ?? 'none',
    input: { ...input, start, end, seconds: (recorded.end - recorded.start) / 1000 },
    settings: Object.fromEntries(simulation.settings),
    repeat,
    currency: prices?.currency ?? null,
    recorded: { ...recordedColumn(recorded), fit: simulation.candidates[0]?.fit?.recorded ?? null },
    candidates,
    notes: [...(simulation.notes ?? []), ...notesOf(simulation, repeat)],
    source: simulation,
  };
}

function recordedColumn(recorded: Figures) {
  const { unlocated } = recorded;
  // Zeros would read as if its Nodes had stood empty.
  const known = unlocated > 0 ? { ...recorded, resources: {}, pools: [], instanceTypes: [], zones: [] } : recorded;
  return { ...columnOf('recorded', [known]), unlocated };
}

const isRuledOut = (column?: CandidateColumn): boolean => column?.verdict === 'failed' || column?.verdict === 'unsound';

function notesOf({ recorded, candidates, prices, thresholds }: Simulation, repeat: number): string[] {
  const notes: string[] = [];
  const all = [recorded, ...candidates.flatMap(({ runs }) => runs)];
  if (all.some(({ unpriced }) => unpriced.length > 0))
    notes.push(`The cost is not known, as ${lackOfPrices(all)} in ${prices?.file}.`);
  if (recorded.unknownNodes > 0)
    notes.push(
      `The input lacks ${counted(recorded.unknownNodes, 'Node')} that its Pods ran on. The recorded column counts them as in use, but not in utilisation.`,
    );
  if (recorded.unlocated > 0)
    notes.push(
      `The input does not say where ${counted(recorded.unlocated, 'Pod')} ran, so its Nodes in use are not known, and nothing is compared with them.`,
    );
  if (repeat === 1)
    notes.push('One run shows no noise, so it is taken to be 5% or one Node. Use --repeat 3 to measure it.');
  if (
    !thresholds.some(({ metric }) => isWait(metric)) &&
    candidates.some((it) => it.fit && it.fit.nodes !== null && backlogOf(it.runs, recorded))
  )
    notes.push(
      "--fit lets Pods queue for as long as it takes. For a pool that keeps up, add --fail-on 'wait-max>SECONDS'.",
    );
  for (const { name, runs } of candidates) {
    const { start, end, last } = middleRun(runs);
    if (last - end > (end - start) / 100)
      notes.push(
        `Under ${name}, Pods that had to wait run until ${duration((last - end) / 1000)} after the recording's end.`,
      );
  }
  return notes;
}
