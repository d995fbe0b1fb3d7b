import type { Socket } from 'node:net';
import { cutShort, type Exchange, type Receiver, StaleConnection } from './exchange.ts';
import { ReplyParser } from './http1-format.ts';

export interface ConnectionOwner {
  /** Its reply is whole, and the server will keep it open for this long. */
  onFree(connection: Http1Connection, keepAliveMs: number): void;
  /** `suspect`: what broke it has probably broken its neighbours too. */
  onGone(connection: Http1Connection, suspect: boolean): void;
}

/** One request and its reply. It has a connection from the moment it is sent until it ends. */
export class Http1Exchange implements Exchange {
  connection?: Http1Connection;
  /** Absent once it has ended. */
  receiver?: Receiver;

  constructor(receiver: Receiver) {
    this.receiver = receiver;
  }

  pause(): void {
    this.connection?.socket.pause();
  }

  resume(): void {
    this.connection?.socket.resume();
  }

  abort(reason: unknown, silent = false): void {
    if (this.connection) this.connection.destroy(reason, silent);
    else this.finish()?.onError(reason);
  }

  /** Hands over the receiver, once, for its last call. */
  finish(): Receiver | undefined {
    const { receiver } = this;
    this.connection = this.receiver = undefined;
    return receiver;
  }

  onHead: Receiver['onHead'] = (status, headers) => this.receiver?.onHead(status, headers);
  onData: Receiver['onData'] = (chunk) => this.receiver?.onData(chunk);
}

/** A socket that carries one exchange at a time. After any doubt about where a reply ends, it is destroyed. */
export class Http1Connection {
  readonly socket: Socket;
  /** When it will have been idle for too long. */
  staleAt = 0;
  readonly #owner: ConnectionOwner;
  #exchange?: Http1Exchange;
  #parser?: ReplyParser;
  /** It has been idle, and nothing of this reply has come. */
  #mayBeStale = false;

  constructor(socket: Socket, owner: ConnectionOwner) {
    this.socket = socket;
    this.#owner = owner;
    socket.on('data', (bytes: Buffer) => this.#receive(bytes));
    socket.on('end', () => (this.#parser?.endsAtClose ? this.#complete() : this.#lose()));
    socket.on('error', (error) => this.#lose(error));
    socket.on('close', () => this.#lose());
    // A proxy's tunnel is handed over paused.
    socket.resume();
  }

  send(exchange: Http1Exchange, text: string): void {
    exchange.connection = this;
    this.#exchange = exchange;
    this.#parser = new ReplyParser(exchange);
    this.socket.ref().write(text);
  }

  /** An idle connection does not keep the process alive, and goes on reading so that its close is noticed. */
  restUntil(staleAt: number): void {
    this.staleAt = staleAt;
    this.#mayBeStale = true;
    if (this.socket.unref().isPaused()) this.socket.resume();
  }

  destroy(reason?: unknown, suspect = false): void {
    const receiver = this.#detach();
    this.socket.destroy();
    this.#owner.onGone(this, suspect);
    receiver?.onError(reason);
  }

  #receive(bytes: Buffer): void {
    this.#mayBeStale = false;
    try {
      // A server may send a 408 before it closes an idle connection. It answers no request of ours.
      if (!this.#parser) this.destroy();
      else if (this.#parser.push(bytes)) this.#complete();
    } catch (error) {
      this.destroy(error);
    }
  }

  #complete(): void {
    // A server that refuses a body may answer before it has read all of it.
    const keepAliveMs = this.socket.writableLength === 0 ? (this.#parser?.keepAliveMs ?? 0) : 0;
    const receiver = this.#detach();
    if (keepAliveMs === 0) this.destroy();
    else this.#owner.onFree(this, keepAliveMs);
    receiver?.onEnd();
  }

  #lose(error?: NodeJS.ErrnoException): void {
    const isCut = !error || error.code === 'ECONNRESET' || error.code === 'EPIPE';
    const isStale = isCut && this.#mayBeStale && this.#exchange !== undefined;
    this.destroy(isStale ? new StaleConnection('the connection was cut') : (error ?? cutShort()), isStale);
  }

  #detach(): Receiver | undefined {
    const receiver = this.#exchange?.finish();
    this.#exchange = this.#parser = undefined;
    return receiver;
  }
}
