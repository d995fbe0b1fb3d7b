import { MOST_LAG_MS } from './coverage.ts';
import type { Feed, Waiting } from './feed.ts';
import type { Writer } from './writer.ts';

/** Past this many objects on which a rule fails, their whole resource counts as lacking. */
const MOST_NAMED = 20;
/** A quiet watch is proved anew from time to time. That takes up to this long, and it stays open meanwhile. */
const PROOF_MS = 5000;

interface WitnessOptions {
  writer: Writer;
  unreachable: Map<string, string>;
  anonymizer?: { text(text: string): string };
}

/** Tells the writer's coverage what the watches and lists of one session prove. */
export class Witness {
  #isInDoubt = false;

  constructor(
    private readonly feeds: Feed[],
    private readonly options: WitnessOptions,
  ) {
    // Between two sessions nothing is watched, and the resources differ.
    options.writer.coverage.interrupt(options.writer.now);
  }

  update(): void {
    const { writer } = this.options;
    if (this.#isInDoubt) return;
    // An open watch counts as current. Once it fails, it was so only when it last told something.
    const known = this.#watched().map((feed) => feed.currentAt);
    writer.coverage.retract(Math.min(...known.filter(Number.isFinite)));
    writer.coverage.lack(this.#lacks(), writer.now);
    const time = this.#currentAt();
    if (Number.isFinite(time)) writer.coverage.reach(time);
  }

  /** Called before the change is released. One that comes late was missing from the recording until now. */
  recorded({ watch }: Waiting): void {
    const { writer } = this.options;
    if (writer.now - (watch.reflector.currentAt ?? 0) <= MOST_LAG_MS) return;
    this.update();
    writer.coverage.interrupt(writer.now);
  }

  /** A list shows how things are, but not when they became so. */
  listed(): void {
    const { writer } = this.options;
    writer.coverage.breakOff(writer.now);
  }

  doubt(ms: number): void {
    const { coverage, now } = this.options.writer;
    coverage.retract(now - ms);
    coverage.breakOff(now);
    this.#isInDoubt = true;
  }

  /** Every change in hand is recorded. A catch-up vouches for its end, as a dump of the source would. */
  end(hasCaughtUp: boolean): void {
    const { writer } = this.options;
    this.update();
    const isLevel = hasCaughtUp || (writer.now - this.#currentAt() <= PROOF_MS && !this.#watched().some(isFailing));
    if (isLevel && !this.#isInDoubt && this.#watched().length > 0) writer.coverage.reach(writer.now);
  }

  /** NaN where it is not known, and infinite where nothing is watched. */
  #currentAt(): number {
    return Math.min(...this.#watched().map((feed) => feed.currentAt));
  }

  #watched(): Feed[] {
    return this.feeds.filter((feed) => !feed.isGivenUp);
  }

  #lacks(): string[] {
    const { unreachable, anonymizer } = this.options;
    const lacks = this.feeds.flatMap(({ planned: { id }, isGivenUp, refused }) =>
      isGivenUp || refused.size > MOST_NAMED ? [id] : [...refused.keys()].map((key) => `${id} ${key}`),
    );
    return [...unreachable.keys(), ...lacks].map((text) => anonymizer?.text(text) ?? text);
  }
}

const isFailing = (feed: Feed): boolean => feed.failure !== undefined;
