/** A change at one time. One that is `after` follows the look at that instant, which ends a span that holds it. */
export interface Change {
  time: number;
  after?: boolean;
}

/** The end of a span of a ledger: its `to`, or else just after the ledger's last instant. */
export function endOf(from: number, to: number | undefined, ledgerEnd: number): Change {
  return to === undefined ? { time: Math.max(from, ledgerEnd), after: true } : { time: Math.max(from, to) };
}

/**
 * Applies the changes in order of time. `look` sees each state once all changes of its instant are in, so a Pod that
 * takes another's place never counts beside it. The state lasts from `from` to `to`, which may be equal.
 */
export function sweep<T extends Change>(
  changes: T[],
  apply: (change: T) => void,
  look: (from: number, to: number) => void,
): void {
  const order = (a: Change, b: Change): number => a.time - b.time || Number(a.after ?? 0) - Number(b.after ?? 0);
  for (const [index, change] of changes.sort(order).entries()) {
    apply(change);
    const next = changes[index + 1];
    if (next && order(change, next) !== 0) look(change.time, next.time);
  }
}

/** Enough for a chart across a page. */
const STEPS = 240;

/** A figure over time, in equal steps. Each step keeps its highest value, so a short peak is never lost. */
export class Series {
  readonly values: number[];
  private readonly step: number;

  constructor(
    private readonly start: number,
    end: number,
  ) {
    this.values = new Array(end > start ? STEPS : 1).fill(0);
    this.step = (end - start) / STEPS || 1;
  }

  hold(value: number, from: number, to: number): void {
    const { values, start, step } = this;
    const first = Math.min(Math.floor((from - start) / step), values.length - 1);
    const last = Math.min(Math.max(Math.ceil((to - start) / step) - 1, first), values.length - 1);
    for (let i = first; i <= last; i++) if (value > (values[i] ?? 0)) values[i] = value;
  }
}
