import type { Exchange, Outgoing, Pool, Receiver, ReplyHeaders } from './exchange.ts';
import { TooLarge } from './limits.ts';
import type { Reply } from './replies.ts';

/** A reply that trickles in is given up after this many timeouts. */
const MOST_TIMEOUTS = 10;
/** An open reply is paused while this much of it waits for its reader. */
const MOST_WAITING_BYTES = 1024 * 1024;

export interface ReceptionOptions {
  /** Names the reply in messages. */
  what: string;
  timeoutMs: number;
  maxBytes: number;
  /** A successful reply is handed over at its head, and its body read as it comes. */
  keepOpen: boolean;
}

export interface Received extends Reply {
  open?: OpenBody;
}

/** The body of a reply that is read while it arrives. */
export class OpenBody {
  #chunks: Buffer[] = [];
  #bytes = 0;
  #hasEnded = false;
  #failure?: { reason: unknown };
  #wake?: () => void;
  readonly #exchange: Exchange;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
  }

  get isWaitingForReader(): boolean {
    return this.#bytes > 0;
  }

  /** The chunks that have come since the last call; none once it has ended. */
  async take(): Promise<Buffer[]> {
    while (this.#chunks.length === 0 && !this.#hasEnded && !this.#failure) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    if (this.#chunks.length === 0 && this.#failure) throw this.#failure.reason;
    const chunks = this.#chunks;
    if (this.#bytes >= MOST_WAITING_BYTES) this.#exchange.resume();
    this.#chunks = [];
    this.#bytes = 0;
    return chunks;
  }

  /** Unlike a cut, it drops what has not been taken. */
  abort(reason: unknown, silent?: boolean): void {
    this.#exchange.abort(reason, silent);
    this.#chunks = [];
    this.fail(reason);
  }

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes >= MOST_WAITING_BYTES) this.#exchange.pause();
    this.#wake?.();
  }

  end(): void {
    this.#hasEnded = true;
    this.#wake?.();
  }

  fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.#wake?.();
  }
}

/** Sends one request and gathers its reply, within the limits on its size and on the server's silence. */
export class Reception implements Receiver {
  readonly reply: Promise<Received>;
  readonly exchange: Exchange;
  readonly #options: ReceptionOptions;
  readonly #timer: NodeJS.Timeout;
  readonly #giveUpAt: number;
  readonly #chunks: Buffer[] = [];
  #resolve!: (reply: Received) => void;
  #reject!: (reason: unknown) => void;
  #status = 0;
  #headers?: ReplyHeaders;
  #size = 0;
  #open?: OpenBody;

  constructor(pool: Pool, outgoing: Outgoing, options: ReceptionOptions) {
    this.#options = options;
    this.exchange = pool.send(outgoing, this);
    this.reply = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    const { timeoutMs } = options;
    this.#giveUpAt = performance.now() + MOST_TIMEOUTS * timeoutMs;
    const expire = (): void => this.exchange.abort(new Error(`no answer within ${timeoutMs / 1000} s`), true);
    this.#timer = setTimeout(expire, timeoutMs);
  }

  onHead(status: number, headers: ReplyHeaders): void {
    this.#status = status;
    this.#headers = headers;
    if (!this.#options.keepOpen || status >= 300) return;
    this.#open = new OpenBody(this.exchange);
    this.#handOver();
  }

  onData(chunk: Buffer): void {
    if (this.#open) {
      this.#open.add(chunk);
      return;
    }
    const { what, maxBytes } = this.#options;
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size > maxBytes) this.exchange.abort(new TooLarge(what, maxBytes));
    else if (performance.now() < this.#giveUpAt) this.#timer.refresh();
  }

  onEnd(): void {
    if (this.#open) this.#open.end();
    else this.#handOver();
  }

  onError(reason: unknown): void {
    clearTimeout(this.#timer);
    if (this.#open) this.#open.fail(reason);
    else this.#reject(reason);
  }

  #handOver(): void {
    clearTimeout(this.#timer);
    const chunks = this.#chunks;
    const body = (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks, this.#size);
    this.#resolve({ status: this.#status, headers: this.#headers ?? {}, body, open: this.#open });
  }
}
