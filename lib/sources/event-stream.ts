import type { WatchEvent } from '../kube/api.ts';

/** One watch on a source in memory: a queue that knows when its reader has taken everything. */
export class EventStream implements AsyncIterable<WatchEvent> {
  #queue: WatchEvent[] = [];
  #end?: { error?: unknown };
  #wake?: () => void;
  #busy = false;
  readonly #onProgress: () => void;
  readonly #onClose: () => void;

  constructor(onProgress: () => void, onClose: () => void) {
    this.#onProgress = onProgress;
    this.#onClose = onClose;
  }

  /** Changes that arrive after the end count as unread: the watch that follows this one delivers them. */
  get isDrained(): boolean {
    return this.#queue.length === 0 && !this.#busy;
  }

  push(event: WatchEvent): void {
    this.#queue.push(event);
    this.#wake?.();
  }

  /** Ends the stream: with an error at once, and without one after what is queued. */
  end(error?: unknown): void {
    this.#end ??= { error };
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<WatchEvent> {
    try {
      while (this.#queue.length > 0 || !this.#end) {
        const batch = this.#queue;
        this.#queue = [];
        this.#busy = true;
        for (const event of batch) {
          if (this.#end?.error) throw this.#end.error;
          yield event;
        }
        this.#busy = false;
        if (this.#queue.length > 0 || this.#end) continue;
        this.#onProgress();
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        this.#wake = undefined;
      }
      if (this.#end.error) throw this.#end.error;
    } finally {
      this.#busy = false;
      this.#onClose();
    }
  }
}
