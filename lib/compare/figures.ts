import type { Ledger } from './ledger.ts';
import { measureNodes, type NodeFigures } from './node-figures.ts';
import { measurePods, type PodFigures } from './pod-figures.ts';
import type { Prices } from './prices.ts';

/** All that a report needs of one run. It is small, so the ledger can be dropped. */
export interface Figures extends NodeFigures, PodFigures {
  start: number;
  end: number;
  /** The end of the last stay, if that is after the recording's. The series run from `start` to here. */
  last: number;
  /** Nodes that Pods ran on and the input lacks. They count as in use, but have no size, labels or price. */
  unknownNodes: number;
  /** Pods that ran where the input does not say. The figures of Nodes leave them out, so they are too low. */
  unlocated: number;
  /** Pods that ran in the source, and that this run was not handed. */
  unmatched: number;
}

export function measure(ledger: Ledger, { prices, recorded }: { prices?: Prices; recorded?: Ledger } = {}): Figures {
  const { start, end, pods } = ledger;
  const known = new Set(['', ...ledger.nodes.map(({ name }) => name)]);
  const unknown = new Set<string>();
  let last = end;
  for (const { stays, role } of pods) {
    for (const { node, from, to = from } of stays) {
      last = Math.max(last, to);
      if (role !== 'daemon' && !known.has(node)) unknown.add(node);
    }
  }
  const nodes = [...ledger.nodes, ...[...unknown].map((name) => ({ name, from: start, labels: {}, allocatable: {} }))];
  return {
    ...{ start, end, last, unknownNodes: unknown.size, unmatched: recorded?.missed ?? 0 },
    unlocated: pods.filter(({ stays }) => stays.some(({ node }) => node === '')).length,
    ...measureNodes({ ...ledger, nodes }, last, prices),
    ...measurePods(ledger, last, recorded),
  };
}
