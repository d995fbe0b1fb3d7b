import { messageOf, SyncError } from '../base/errors.ts';
import { type Figures, measure } from '../compare/figures.ts';
import { counted, figure } from '../compare/format.ts';
import type { Ledger } from '../compare/ledger.ts';
import { type Prices, requirePrices } from '../compare/prices.ts';
import type { Threshold } from '../compare/thresholds.ts';
import { matchesLabels, parseLabelSelector, type Requirement } from '../kube/label-selector.ts';
import { type CandidateSpec, prepareCandidates } from './control-plane/candidates.ts';
import { ControlPlane } from './control-plane/control-plane.ts';
import type { Candidate } from './control-plane/scheduler.ts';
import { openInput } from './input/open.ts';
import { readScript, type Script } from './input/script.ts';
import type { Step } from './input/steps.ts';
import { play } from './player/play.ts';
import type { Placement } from './player/player.ts';
import type { Contender } from './report/headline.ts';
import { requireJudgeable } from './report/limits.ts';
import { buildSimulationReport, type SimulationReport } from './report/report.ts';
import { findFit } from './what-if/fit.ts';
import { withLoad } from './what-if/load.ts';
import { Pool, peakOf } from './what-if/pool.ts';
import { withoutNodes } from './what-if/without-nodes.ts';

export interface NodeSelector {
  flag: string;
  text: string;
  requirements: Requirement[];
}

export interface SimulateOptions {
  input: string;
  context?: string;
  schedulers: CandidateSpec[];
  placement: Placement;
  /** A Node that any of them matches is lost. */
  withoutNodes: NodeSelector[];
  load: number;
  fit?: NodeSelector;
  repeat: number;
  prices?: Prices;
  thresholds: Threshold[];
  signal?: AbortSignal;
  /** Takes a way to ask how far the present piece of work is. */
  onWork(describe: () => string): void;
  /** For what the user should hear at once. The report has its notes too. */
  onProgress(text: string): void;
}

export function parseNodeSelector(flag: string, text: string): NodeSelector {
  try {
    const requirements = parseLabelSelector(text);
    if (requirements.length === 0) throw new Error('it is empty');
    return { flag, text, requirements };
  } catch (error) {
    const remedy = 'write it as for "kubectl get nodes -l", such as topology.kubernetes.io/zone=us-east-1a';
    throw new SyncError({
      object: `${flag} ${text}`,
      cause: `it is not a label selector: ${messageOf(error)}`,
      remedy,
    });
  }
}

/** Plays the input to each candidate, several times, on a control plane of its own. */
export async function simulate(options: SimulateOptions): Promise<SimulationReport> {
  const { signal, prices, thresholds, onProgress } = options;
  const notes = new Set<string>();
  const onNote = (text: string): void => void notes.add(text);
  const input = await openInput(options.input, { context: options.context, signal, onNote });
  let events = 0;
  options.onWork(() => `Reading ${input.name}: ${events} events`);
  const script = await readScript(input, signal, () => events++);
  const { recorded } = script;
  for (const text of script.notes) onNote(text);
  for (const text of notes) onProgress(`note: ${text}`);
  requireJudgeable(thresholds, { prices, isSnapshot: recorded.start === recorded.end });
  if (prices)
    requirePrices(
      prices,
      recorded.nodes.map(({ labels }) => labels),
    );
  const whatIf = whatIfOf(script, options);
  const reference = measure(recorded, { prices });

  const candidates = await prepareCandidates(options.schedulers, { onProgress, signal });
  const plane = await ControlPlane.start(candidates[0] as Candidate, { isLean: true, onProgress, signal });
  const contenders: Contender[] = [];
  try {
    for (const [index, candidate] of candidates.entries()) {
      const isOwnBuild = options.schedulers[index]?.binary !== undefined;
      const run = async (label: string, steps: Iterable<Step>): Promise<{ ledger: Ledger; figures: Figures }> => {
        const progress = { at: recorded.start, steps: 0 };
        options.onWork(() => `${candidate.name}, ${label}: ${describeProgress(progress, script)}`);
        await plane.reset(candidate);
        const target = { plane, candidate, isOwnBuild, signal, onNote };
        const ledger = await play({ ...target, script, steps, placement: options.placement, progress });
        return { ledger, figures: measure(ledger, { prices, recorded }) };
      };
      const { name } = candidate;
      if (options.fit && whatIf.pool) {
        const { pool } = whatIf;
        // The reference still has the Nodes that --without-nodes takes away.
        const matched = new Set(nodesMatching(options.fit, recorded));
        const { nodes, runs, note } = await findFit({ ...options, pool, reference, run, steps: whatIf.steps });
        if (note) onNote(`${name}: ${note}`);
        contenders.push({
          name,
          runs,
          fit: {
            selector: options.fit.text,
            nodes,
            recorded: peakOf(recorded.nodes.filter(({ name }) => matched.has(name))),
          },
        });
        continue;
      }
      const runs: Figures[] = [];
      while (runs.length < options.repeat) {
        runs.push((await run(`run ${runs.length + 1} of ${options.repeat}`, whatIf.steps())).figures);
      }
      contenders.push({ name, runs });
    }
  } finally {
    await plane.stop();
  }
  return buildSimulationReport({
    ...{ input: { name: input.name, kind: input.kind }, settings: settingsOf(options, candidates), notes: [...notes] },
    ...{ whatIfs: whatIfsOf(options, script), prices, thresholds, recorded: reference, candidates: contenders },
  });
}

function whatIfOf(script: Script, options: SimulateOptions): { steps(): Iterable<Step>; pool?: Pool } {
  const { recorded } = script;
  const lost = new Set(options.withoutNodes.flatMap((selector) => nodesMatching(selector, recorded)));
  const steps = (): Iterable<Step> => {
    const kept = withoutNodes(script.steps(), lost);
    return options.load === 1 ? kept : withLoad(kept, options.load, script.resources);
  };
  if (!options.fit) return { steps };
  const names = new Set(nodesMatching(options.fit, recorded).filter((name) => !lost.has(name)));
  if (names.size > 0) return { steps, pool: new Pool(steps(), names, recorded) };
  const cause = '--without-nodes takes away every Node that it matches';
  throw new SyncError({ object: `--fit ${options.fit.text}`, cause, remedy: 'choose Nodes that are left' });
}

/** Those that match at any time, since a new Node gets some of its labels late. */
function nodesMatching({ flag, text, requirements }: NodeSelector, { nodes }: Ledger): string[] {
  const names = nodes.filter(({ labels }) => matchesLabels(requirements, labels)).map(({ name }) => name);
  if (names.length > 0) return names;
  const { key } = requirements[0] as Requirement;
  const values = [...new Set(nodes.flatMap(({ labels }) => labels[key] ?? []))].slice(0, 10);
  const keys = [...new Set(nodes.flatMap(({ labels }) => Object.keys(labels)))].slice(0, 10);
  const remedy =
    values.length > 0
      ? `choose among the values of ${key}: ${values.join(', ')}`
      : `use a label that they have: ${keys.join(', ') || 'none'}`;
  throw new SyncError({ object: `${flag} ${text}`, cause: 'it matches no Node of the input', remedy });
}

function describeProgress({ at, steps }: { at: number; steps: number }, { recorded }: Script): string {
  if (steps === 0) return 'loading the Nodes';
  const share = Math.floor((100 * (at - recorded.start)) / (recorded.end - recorded.start));
  return `${steps} events${share <= 100 ? `, ${share}% of the recorded time` : share > 100 ? ', past the end' : ''}`;
}

function whatIfsOf({ withoutNodes, load }: SimulateOptions, script: Script): string[] {
  const lost = withoutNodes.map(({ text }) => `without the Nodes of ${text}`);
  if (load === 1) return lost;
  // Workloads are added or dropped whole, so with few of them the load may be far from the factor, or as it was.
  const [has, had] = [withLoad(script.steps(), load, script.resources), script.steps()].map(countWork) as [
    number,
    number,
  ];
  return [...lost, `at ${load} times the load (${counted(has, 'Pod')} in place of ${figure(had)})`];
}

function countWork(steps: Iterable<Step>): number {
  let count = 0;
  for (const step of steps) if (step.is === 'arrives' && step.traits.role !== 'daemon') count++;
  return count;
}

function settingsOf(options: SimulateOptions, candidates: Candidate[]): [string, string][] {
  const settings: [string, string | undefined][] = [
    ['Placement', options.placement],
    ['Without Nodes', options.withoutNodes.map(({ text }) => text).join('; ')],
    ['Load', options.load === 1 ? undefined : `${options.load} times the recorded`],
    ['Fit', options.fit?.text],
    ['Kubernetes', [...new Set(candidates.flatMap(({ version }) => version ?? []))].join(', ')],
  ];
  return settings.filter((setting): setting is [string, string] => Boolean(setting[1]));
}
