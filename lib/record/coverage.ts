import { iso } from '../base/clock.ts';
import type { Mark, Span } from './format.ts';

/** A change that is recorded later than this after it was made leaves a gap. */
export const MOST_LAG_MS = 1000;
/** A mark may take back what was vouched for this long before it, as when a watch turns out to have been dead. */
export const REVISION_MS = 120_000;
/** Runs that see no change all add to one mark. Past this many spans, the oldest are no longer vouched for. */
const MOST_SPANS = 2000;

/** Works out the spans of time in which a recorder had every change in hand as it happened. */
export class Coverage {
  readonly #spans: Span[];
  #from = 0;
  #lacks: string[] = [];
  /** The last of the spans, once it has begun and until it is interrupted. */
  #open?: Span;
  /** Only watches have told of the time since the last span, so no change is missing from it. */
  #isUnbroken: boolean;

  /** `earlier` is the last mark that is stored. The next one replaces it, and so must repeat it. */
  constructor(
    earlier: Mark | undefined,
    private readonly isWindow: boolean,
  ) {
    this.#spans = [...(earlier?.spans ?? [])];
    this.#isUnbroken = earlier?.handsOver === true;
  }

  /** The latest time that is vouched for. */
  get until(): number {
    return Date.parse(this.#spans.at(-1)?.until ?? '') || 0;
  }

  /** The recording may have been wrong up to `now`. */
  interrupt(now: number): void {
    [this.#open, this.#from] = [undefined, now];
  }

  /** The same, and changes before `now` may be missing for good. */
  breakOff(now: number): void {
    this.interrupt(now);
    this.#isUnbroken = false;
  }

  /** Every change up to `time` is in hand. */
  reach(time: number): void {
    if (time < this.#from) return;
    if (this.#open) this.#open.until = iso(Math.max(time, this.until));
    else {
      this.#open = { from: iso(this.#from), until: iso(time), ...(this.#lacks.length > 0 && { lacks: this.#lacks }) };
      if (this.#isUnbroken) this.#open.resumes = this.#spans.at(-1)?.until;
      this.#isUnbroken = true;
      if (this.#spans.push(this.#open) > MOST_SPANS) this.#spans.shift();
    }
  }

  /** A change after `time` may be missing after all. */
  retract(time: number): void {
    if (this.#open && time < this.until) this.#open.until = iso(Math.max(time, this.#from));
  }

  lack(lacks: string[], now: number): void {
    if (lacks.join() === this.#lacks.join()) return;
    this.#lacks = lacks;
    this.breakOff(now);
  }

  /** Forgets the spans that a line stored at `time` has settled. The last two stay, as the edges of a gap. */
  settle(time: number): void {
    while (this.#spans.length > 2 && Date.parse((this.#spans[0] as Span).until) < time - REVISION_MS)
      this.#spans.shift();
  }

  mark(ended: boolean): Mark {
    const handsOver = this.isWindow && this.#isUnbroken;
    return {
      spans: this.#spans.map((span) => ({ ...span })),
      ...(ended && { ended }),
      ...(handsOver && { handsOver }),
    };
  }
}
