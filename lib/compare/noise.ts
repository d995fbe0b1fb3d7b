import { rounded, spreadOf, sum, variance } from './statistics.ts';

// kube-scheduler breaks ties at random, so the reference is itself one draw among many. The noise is how far such a
// draw may lie from the candidate's runs when both come from the same scheduler.

/** Student's t at 95%, one-sided, by the number of runs. Two runs take the value of three: their own would pass anything. */
const T = [0, 0, 2.92, 2.92, 2.35, 2.13, 2.02, 1.94, 1.89, 1.86, 1.83];
const T_OF_MANY = 1.75;

/** One run shows no spread, so this share of the reference stands in for it. */
const ASSUMED_NOISE = 0.05;
/** A few runs often lie close together by chance, so runs that differ at all have this much noise at least. */
const LEAST_NOISE = 0.02;
/** Below this, one Node more is too large a step to put down to chance. */
export const FEWEST_NOISY_NODES = 4;

export interface Sample {
  runs: number[];
  /** The figure counts Nodes, and chance has moved Pods: runs that happen to agree may still be one Node off. */
  mayBeOneOff?: boolean;
  /** The share of the figure that one Node makes up, which a single run may be off by. */
  shareOfNode?: number;
  /** The noise, where it is known by other means than the runs. */
  noise?: number;
}

/** The distance from the middle of the runs that one more run would exceed, on one side, once in twenty times. */
export function noiseOf({ runs, mayBeOneOff, shareOfNode = 0, noise }: Sample, reference: number): number {
  if (noise !== undefined) return rounded(noise);
  const least = mayBeOneOff && reference >= FEWEST_NOISY_NODES ? 1 : 0;
  const count = runs.length;
  if (count < 2) return rounded(Math.max(least, reference * Math.max(ASSUMED_NOISE, shareOfNode)));
  const mean = sum(runs) / count;
  const interval = (T[count] ?? T_OF_MANY) * Math.sqrt(variance(runs) * (1 + 1 / count));
  // Noise grows with the figure. That runs leave 50 to 110 Pods out does not make 80 as good as the reference's 1.
  const measured = mean > reference ? (interval * reference) / mean : interval;
  return rounded(Math.max(least, measured, rounded(interval) > 0 ? reference * LEAST_NOISE : 0));
}

/** 1 if the runs are above the reference beyond the noise, -1 if they are below it, and otherwise 0. */
export function signBeyondNoise(sample: Sample, reference: number): number {
  const { median, min, max } = spreadOf(sample.runs);
  if (min <= reference && reference <= max) return 0;
  const difference = rounded(median - reference);
  return Math.abs(difference) > noiseOf(sample, reference) ? Math.sign(difference) : 0;
}
