import { rounded, spreadOf, sum } from './statistics.ts';

// kube-scheduler breaks ties at random, so the reference is itself one draw among many. The noise is how far such a
// draw may lie from the candidate's runs when both come from the same scheduler.

/** Student's t at 97.5%, by the number of runs. Two runs take the value of three: their own, 12.7, would pass anything. */
const T = [0, 0, 4.3, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
const T_OF_MANY = 2.1;

/** One run shows no spread, so this share of the reference stands in for it. */
export const ASSUMED_NOISE = 0.05;
/** Below this, one Node more is too large a step to put down to chance. */
const FEWEST_NOISY_NODES = 4;

export interface Sample {
  runs: number[];
  /** The figure counts Nodes, and chance has moved Pods: runs that happen to agree may still be one Node off. */
  mayBeOneOff?: boolean;
}

/** The 95% prediction interval of the runs, as a distance from their middle. */
export function noiseOf({ runs, mayBeOneOff }: Sample, reference: number): number {
  const least = mayBeOneOff && reference >= FEWEST_NOISY_NODES ? 1 : 0;
  const count = runs.length;
  if (count < 2) return rounded(Math.max(least, reference * ASSUMED_NOISE));
  const mean = sum(runs) / count;
  const deviation = Math.sqrt(sum(runs.map((value) => (value - mean) ** 2)) / (count - 1));
  const interval = (T[count] ?? T_OF_MANY) * deviation * Math.sqrt(1 + 1 / count);
  // Noise grows with the figure. That runs leave 50 to 110 Pods out does not make 80 as good as the reference's 1.
  return rounded(Math.max(least, mean > reference ? (interval * reference) / mean : interval));
}

/** 1 if the runs are above the reference beyond the noise, -1 if they are below it, and otherwise 0. */
export function signBeyondNoise(sample: Sample, reference: number): number {
  const { median, min, max } = spreadOf(sample.runs);
  if (min <= reference && reference <= max) return 0;
  const difference = rounded(median - reference);
  return Math.abs(difference) > noiseOf(sample, reference) ? Math.sign(difference) : 0;
}
