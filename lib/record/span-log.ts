import type { Header, Mark, RecordedEvent, Span } from './format.ts';

/** Gathers, from a recording's lines in their order, the spans of time that it vouches for. */
export class SpanLog {
  header?: Header;
  /** The last line ends a batch, and its recorder was stopped properly. */
  hasEndMark = false;
  /** The last line is not the end of a batch, so the recording was cut there. */
  endsInBatch = false;
  /** It is ours, and has lost its beginning, as one segment has when it is read alone. */
  lacksHeader = false;
  /** By their start. A later mark has the last word on a span. */
  readonly #spans = new Map<string, Span>();
  #hasMarks = false;
  #inSnapshot = true;
  #snapshotEnd?: string;

  get spans(): Span[] {
    return [...this.#spans.values()];
  }

  /** True where the line is part of the first snapshot, and so tells of no change. Only our own lines say so themselves. */
  enter(line: RecordedEvent & { inSnapshot?: boolean }): boolean {
    const { time, kubeSyncer: { header, mark, cursors, endsSnapshot } = {} } = line;
    this.header = header ?? this.header;
    this.lacksHeader ||= !this.header && line.kubeSyncer !== undefined;
    const inSnapshot = this.#inSnapshot && (line.inSnapshot ?? line.kubeSyncer?.snapshot === true);
    if (inSnapshot) this.#snapshotEnd = time;
    this.#inSnapshot = inSnapshot && !endsSnapshot;
    this.endsInBatch = this.header !== undefined && !cursors && !mark;
    this.hasEndMark = false;
    if (mark) this.note(mark);
    else if (!this.#hasMarks && !this.header?.marks && !this.endsInBatch) this.#assume(time);
    return inSnapshot;
  }

  note({ spans, ended }: Mark): void {
    for (const span of spans) this.#spans.set(span.from, span);
    [this.#hasMarks, this.hasEndMark] = [true, ended === true];
  }

  /** A recorder that wrote no marks is taken to have run from its snapshot to its last event. */
  #assume(time: string): void {
    // Other tools do not say where their snapshot ends, so theirs may end with any line.
    if (this.header && this.#inSnapshot) return;
    if (this.#inSnapshot) this.#spans.clear();
    this.#snapshotEnd ??= time;
    // A change from during the first lists comes after them, with its earlier time.
    const until = Date.parse(time) < Date.parse(this.#snapshotEnd) ? this.#snapshotEnd : time;
    this.#spans.set(this.#snapshotEnd, { from: this.#snapshotEnd, until, assumed: true });
  }
}
