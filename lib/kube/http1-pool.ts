import type { Dialer } from './dialer.ts';
import type { Exchange, Outgoing, Pool, Receiver } from './exchange.ts';
import { type ConnectionOwner, Http1Connection, Http1Exchange } from './http1-connection.ts';
import { headerLines, requestText } from './http1-format.ts';
import { proxyHeaders } from './proxy.ts';

/** Well under the 60 s after which load balancers drop an idle connection: a write that meets one cannot be resent. */
const IDLE_MS = 20_000;
/** A connection is given up this long before the time at which its server says that it will close it. */
const MARGIN_MS = 1000;

/** Keep-alive HTTP/1.1 connections, which cost both ends the least for each request. */
export class Http1Pool implements Pool, ConnectionOwner {
  readonly #dialer: Dialer;
  readonly #prefix: string;
  readonly #lines: string;
  readonly #all = new Set<Http1Connection>();
  /** The last is taken first, so that those which a lighter load leaves over expire. */
  #idle: Http1Connection[] = [];
  #sweeper?: NodeJS.Timeout;
  #isRetired = false;

  constructor(server: URL, dialer: Dialer) {
    this.#dialer = dialer;
    this.#prefix = dialer.forwarder ? server.origin : '';
    this.#lines = headerLines({ host: server.host, ...(dialer.forwarder && proxyHeaders(dialer.forwarder)) });
  }

  send({ method, path, headers, body, beforeSend }: Outgoing, receiver: Receiver): Exchange {
    const text = requestText(method, this.#prefix + path, this.#lines + headerLines(headers), body);
    const exchange = new Http1Exchange(receiver);
    const idle = this.#takeIdle();
    if (idle) this.#start(idle, exchange, text, beforeSend);
    else {
      this.#dialer.dial(['http/1.1']).then(
        (socket) => {
          const connection = new Http1Connection(socket, this);
          this.#all.add(connection);
          this.#start(connection, exchange, text, beforeSend);
        },
        (error: unknown) => exchange.abort(error),
      );
    }
    return exchange;
  }

  /** Lets requests in flight finish, and keeps no connection afterwards. */
  retire(): void {
    this.#isRetired = true;
    clearInterval(this.#sweeper);
    this.#dropIdle();
  }

  close(): void {
    this.retire();
    for (const connection of this.#all) connection.destroy(new Error('the client was closed'));
  }

  onFree(connection: Http1Connection, keepAliveMs: number): void {
    if (this.#isRetired) {
      connection.destroy();
      return;
    }
    connection.restUntil(performance.now() + Math.min(IDLE_MS, keepAliveMs - MARGIN_MS));
    this.#idle.push(connection);
    this.#sweeper ??= setInterval(() => this.#dropIdle(performance.now()), IDLE_MS).unref();
  }

  onGone(connection: Http1Connection, suspect: boolean): void {
    if (this.#all.delete(connection)) this.#idle = this.#idle.filter((other) => other !== connection);
    if (suspect) this.#dropIdle();
  }

  /** Nothing may come between the check of `beforeSend` and the write. */
  #start(connection: Http1Connection, exchange: Http1Exchange, text: string, beforeSend?: () => void): void {
    if (!exchange.receiver) {
      this.onFree(connection, IDLE_MS);
      return;
    }
    try {
      beforeSend?.();
    } catch (error) {
      connection.destroy();
      queueMicrotask(() => exchange.abort(error));
      return;
    }
    connection.send(exchange, text);
  }

  #takeIdle(): Http1Connection | undefined {
    for (let connection = this.#idle.pop(); connection; connection = this.#idle.pop()) {
      if (performance.now() < connection.staleAt) return connection;
      connection.destroy();
    }
  }

  #dropIdle(staleBy = Number.POSITIVE_INFINITY): void {
    for (const connection of this.#idle) if (connection.staleAt <= staleBy) connection.destroy();
  }
}
