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
}

export function measure(ledger: Ledger, { prices, recorded }: { prices?: Prices; recorded?: Ledger } = {}): Figures {
  const { start, end } = ledger;
  let last = end;
  for (const { stays } of ledger.pods) for (const { from, to = from } of stays) last = Math.max(last, to);
  return { start, end, last, ...measureNodes(ledger, last, prices), ...measurePods(ledger, last, recorded) };
}
