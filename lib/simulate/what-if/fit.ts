import type { Figures } from '../../compare/figures.ts';
import type { Ledger, LedgerPod } from '../../compare/ledger.ts';
import type { Resources } from '../../compare/requests.ts';
import type { Threshold } from '../../compare/thresholds.ts';
import type { Step } from '../input/steps.ts';
import { GATED } from '../ledger-writer.ts';
import { parseRefusal } from '../player/refusal.ts';
import { fits } from '../report/limits.ts';
import type { Pool } from './pool.ts';

/** The most that Kubernetes supports in one cluster. */
const MOST_NODES = 5000;
/** A Pod that is too large for the pool may get room elsewhere as the pool draws other Pods. It has so many tries. */
const TRIES_FOR_LARGE_PODS = 3;
/** More Nodes do not help these limits, and may break them, so they cannot steer the search. */
const OF_SIZE = /^(node|stranded|elsewhere)|cost$/;

export interface FitSearch {
  pool: Pool;
  repeat: number;
  thresholds: Threshold[];
  reference: Figures;
  steps(): Iterable<Step>;
  run(label: string, steps: Iterable<Step>): Promise<{ ledger: Ledger; figures: Figures }>;
}

export interface Fit {
  /** Null where no number is enough. */
  nodes: number | null;
  /** With that number, or with the last that was tried. */
  runs: Figures[];
  note?: string;
}

/** The least size of the pool at which every one of the repeated runs holds. It takes more Nodes to do no harm. */
export async function findFit({ pool, repeat, thresholds, reference, steps, run }: FitSearch): Promise<Fit> {
  const steering = thresholds.filter(({ metric }) => !OF_SIZE.test(metric));
  const tried = new Map<number, Figures[]>();
  let last: Ledger | undefined;
  const runsAt = (size: number): Figures[] => tried.get(size) ?? [];
  const addRun = async (size: number): Promise<void> => {
    const label = `${size} Nodes, run ${runsAt(size).length + 1}`;
    const { ledger, figures } = await run(label, pool.sized(steps(), size));
    tried.set(size, [...runsAt(size), figures]);
    last = ledger;
  };
  const holds = async (size: number, times: number): Promise<boolean> => {
    const isGood = (): boolean => runsAt(size).length === 0 || fits(runsAt(size), reference, steering);
    while (runsAt(size).length < times && isGood()) await addRun(size);
    return isGood();
  };
  const none = async (size: number, note: string): Promise<Fit> => {
    while (runsAt(size).length < repeat) await addRun(size);
    return { nodes: null, runs: runsAt(size), note };
  };

  // Single runs close in on the number. It must then hold in every run, or the search goes on above it.
  let [tooFew, size, largeTries] = [-1, pool.peak, 0];
  for (let stride = pool.peak; ; stride = 1) {
    for (; !(await holds(size, 1)); stride *= 2) {
      const { pods, nodes, start } = last as Ledger;
      const unplaced = pods.filter(({ stays }) => stays.length === 0);
      const sizes = [...new Set(nodes.map(({ allocatable }) => allocatable))];
      const hopeless = unplaced.find((pod) => isBeyondHelp(pod, sizes, start));
      if (hopeless)
        return none(size, `no number of these Nodes would place ${hopeless.key}. The figures are for ${size}`);
      const [large] = unplaced.every((pod) => isTooLarge(pod, pool.sizes)) ? unplaced : [];
      if (large && ++largeTries === TRIES_FOR_LARGE_PODS)
        return none(size, `${large.key} is too large for these Nodes, and even ${size} of them free no other for it`);
      // With a Node for each Pod, more can change nothing.
      const most = Math.min(MOST_NODES, pods.filter(({ role }) => role !== 'daemon').length * pool.sizes.length);
      if (size >= most) return none(size, `${size} of these Nodes are not enough, and more would not help`);
      [tooFew, size] = [size, Math.min(size + stride, most)];
    }
    while (size - tooFew > 1) {
      const middle = Math.floor((tooFew + size) / 2);
      if (await holds(middle, 1)) size = middle;
      else tooFew = middle;
    }
    if (await holds(size, repeat)) break;
    [tooFew, size] = [size, size + 1];
  }
  if (fits(runsAt(size), reference, thresholds)) return { nodes: size, runs: runsAt(size) };
  return none(size, `the Pods need ${size} of these Nodes, and with so many a limit does not hold`);
}

/** Whether the Pod was turned away for a reason that more Nodes leave as it is. `sizes` are those of all Nodes. */
function isBeyondHelp(pod: LedgerPod, sizes: Resources[], start: number): boolean {
  const { outcome, role, arrival, reason = '' } = pod;
  if (outcome !== 'unplaced' || reason === GATED) return true;
  // It had the first turn on its Node.
  if (role === 'daemon' && arrival === start) return true;
  const { lacking, obstacles } = parseRefusal(reason);
  return isTooLarge(pod, sizes) || (lacking.length === 0 && !obstacles.has('pods') && !obstacles.has('unknown'));
}

function isTooLarge({ role, reason = '', requests }: LedgerPod, sizes: Resources[]): boolean {
  const [{ lacking }, wanted = {}] = [parseRefusal(reason), requests.at(-1)?.amounts];
  const exceeds = (size: Resources): boolean => lacking.some((name) => (wanted[name] ?? 0) > (size[name] ?? 0));
  return role === 'scheduled' && sizes.every(exceeds);
}
