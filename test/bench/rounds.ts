import { percentile } from '../local/lag.ts';
import type { OwnPlane } from '../local/start-plane.ts';
import type { Bench } from './bench.ts';
import { figure } from './figures.ts';

export type Round = Record<string, { rate: number }>;

export const median = (values: number[]) => percentile(values, 0.5);

export const medianRate = (rounds: Round[], name: string) => median(rounds.map((round) => round[name].rate));

/** A machine's speed drifts, so contenders take turns at a fresh target, in mirrored order. */
export async function runRounds(bench: Bench, names: string[], run: (name: string, target: OwnPlane) => unknown) {
  const rounds = [];
  for (let order = names; rounds.length < bench.settings.rounds; order = order.toReversed()) {
    const round = {};
    for (const name of order) {
      round[name] = await run(name, await bench.freshTarget());
      await bench.cleanUp();
    }
    rounds.push(round);
  }
  return rounds;
}

/** One contender's rate over another's, within each round. The median counts. */
export function shareFigure(rounds: Round[], [name, reference]: string[], measure: string, atLeast?: number) {
  const shares = rounds.map((round) => round[name].rate / round[reference].rate);
  const each = shares.map((value) => value.toFixed(2)).join(', ');
  return figure(`${measure} (rounds: ${each})`, median(shares), '', { atLeast });
}

/** With `--against`: this version's first copy beside the other's. */
export function againstFigures(bench: Bench, rounds) {
  if (!bench.settings.against) return [];
  return [
    shareFigure(rounds, ['other', 'bare'], "The other version's share of the ceiling"),
    shareFigure(rounds, ['plain', 'other'], "This version's rate over the other's"),
    figure("The other version's peak memory", Math.max(...rounds.map(({ other }) => other.peakMb)), 'MB'),
    figure('Its processor time for each Pod', median(rounds.map(({ other }) => other.cpuMs)) / bench.size.pods, 'ms'),
  ];
}
