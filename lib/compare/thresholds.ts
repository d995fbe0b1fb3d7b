import { SyncError } from '../base/errors.ts';
import { brief, figure } from './format.ts';
import { noiseOf, type Sample, signBeyondNoise } from './noise.ts';
import { isGpu } from './requests.ts';
import { rounded, spreadOf, sum } from './statistics.ts';

// What `--fail-on` means, for `compare` and `simulate` alike. Each metric is worse when higher.

const SHARED = [
  'unschedulable',
  'refused',
  'pending',
  'unmatched',
  'elsewhere',
  'nodes',
  'preemptions',
  'displaced',
  'stranded-cpu',
  'stranded-memory',
  'stranded-gpu',
  'time-to-schedule',
] as const;

const METRICS = {
  compare: [...SHARED, 'gone'],
  simulate: [...SHARED, 'node-hours', 'cost', 'hourly-cost', 'wait-median', 'wait-max', 'partial-gangs'],
} as const;

type Command = keyof typeof METRICS;
/** Those that `strandedFor` does not answer. */
export type Metric<C extends Command> = Exclude<(typeof METRICS)[C][number], `stranded-${string}`>;

/** The names that the same figures have in the table and in `--json`. */
const ALIASES = new Map([
  ['unplaced', 'unschedulable'],
  ['peak-nodes', 'nodes'],
  ...['wait', 'wait-p99', 'wait-seconds'].map((name) => [name, 'time-to-schedule'] as const),
]);

export interface Threshold {
  text: string;
  metric: string;
  amount: number;
  /** What the amount is: the limit itself, or what may be added to the reference's figure. */
  basis: 'absolute' | 'increase' | 'percent';
}

export interface Check {
  threshold: string;
  value: number;
  limit: number;
  /** How far chance alone may move the figure from the reference's. 0 for an absolute limit. */
  noise: number;
  /** The noise is an estimate, since one run shows no spread. */
  isNoiseAssumed: boolean;
  failed: boolean;
}

function metricNamed(name: string): string {
  if (name.includes('/')) return name;
  const dashed = name
    .replace(/(?<=[a-z])(?=[A-Z])|[._]/g, '-')
    .toLowerCase()
    .replace('-seconds-', '-');
  return ALIASES.get(dashed) ?? dashed;
}

export function parseThresholds(lists: string[], command: Command = 'compare'): Threshold[] {
  const known: readonly string[] = METRICS[command];
  return lists
    .flatMap((list) => list.split(','))
    .map((given) => {
      const text = given.replace(/\s/g, '');
      const [, name = '', plus, amount, percent] = /^([\w./-]+)>(\+)?(\d+(?:\.\d+)?)(%)?$/.exec(text) ?? [];
      const object = `--fail-on ${given}`;
      if (!amount || (percent && !plus)) {
        const remedy = "write 'METRIC>N', 'METRIC>+N' or 'METRIC>+N%', in quotes so that the shell leaves the > alone";
        throw new SyncError({ object, cause: 'it is not a threshold', remedy });
      }
      const metric = metricNamed(name);
      if (!known.includes(metric) && !/^stranded-.+\/./.test(metric)) {
        const remedy = `use one of ${known.join(', ')}, or stranded-RESOURCE for an extended resource`;
        throw new SyncError({ object, cause: 'there is no such metric', remedy });
      }
      return { text, metric, amount: Number(amount), basis: percent ? 'percent' : plus ? 'increase' : 'absolute' };
    });
}

/** The figure of a `stranded-` metric. Null for a resource that the cluster lacks, which may be a slip of typing. */
export function strandedFor(metric: string, resources: Record<string, { stranded: number }>): number | null {
  const wanted = metric.slice('stranded-'.length);
  const found = Object.entries(resources).filter(([name]) => (wanted === 'gpu' ? isGpu(name) : name === wanted));
  return found.length > 0 || wanted === 'gpu' ? sum(found.map(([, { stranded }]) => stranded)) : null;
}

/**
 * An absolute limit is a promise, so the worst run must keep it. A relative limit fails if the median is past it and
 * differs from the reference by more than the noise.
 */
export function judge(threshold: Threshold, sample: Sample, reference: number): Check {
  const { text, amount, basis } = threshold;
  const { median, max } = spreadOf(sample.runs.map(rounded));
  if (basis === 'absolute')
    return { threshold: text, value: max, limit: amount, noise: 0, isNoiseAssumed: false, failed: max > amount };
  const limit = rounded(reference + (basis === 'percent' ? (reference * amount) / 100 : amount));
  const failed = median > limit && signBeyondNoise(sample, reference) > 0;
  const noise = noiseOf(sample, reference);
  return { threshold: text, value: median, limit, noise, isNoiseAssumed: noise > 0 && sample.runs.length < 2, failed };
}

/** The figure is past its limit, and passes only as noise. */
export const isExcused = ({ failed, value, limit }: Check): boolean => !failed && value > limit;

export function describeCheck(check: Check, passed = 'passed'): string {
  const { threshold, value, limit, noise, isNoiseAssumed, failed } = check;
  const size = noise > 0 ? ` of ±${brief(noise)}` : '';
  const excuse = isExcused(check) ? `, but within the ${isNoiseAssumed ? 'assumed ' : ''}noise${size}` : '';
  return `${failed ? 'FAILED' : passed} ${threshold}: ${figure(value)}, with a limit of ${figure(limit)}${excuse}`;
}
