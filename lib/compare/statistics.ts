export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** By nearest rank, so that it is one of the values. 0 where there are none. */
export function percentiles(values: number[]): { median: number; p99: number; max: number } {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number): number => sorted[Math.ceil(sorted.length * share) - 1] ?? 0;
  return { median: at(0.5), p99: at(0.99), max: at(1) };
}

export interface Spread {
  median: number;
  min: number;
  max: number;
}

/** Of an even number of runs the median is the higher of the middle two: a figure that a run gave, and the worse. */
export function spreadOf(runs: number[]): Spread {
  const sorted = runs.toSorted((a, b) => a - b);
  return { median: sorted[sorted.length >> 1] ?? 0, min: sorted[0] ?? 0, max: sorted.at(-1) ?? 0 };
}

/** Drops the error that sums of fractions gather, so that equal figures compare as equal. */
export const rounded = (value: number): number => Math.round(value * 1e6) / 1e6 || 0;

/** Of a sample. 0 for fewer than two values. */
export function variance(values: number[]): number {
  const mean = sum(values) / values.length;
  return values.length < 2 ? 0 : sum(values.map((value) => (value - mean) ** 2)) / (values.length - 1);
}
