import type { Gate } from '../base/conditions.ts';
import { Outage } from '../base/errors.ts';
import { Call } from './call.ts';
import type { ClusterAccess, Credentials } from './credentials/access.ts';
import { CredentialCache } from './credentials/credential-cache.ts';
import { HttpClient, type HttpOptions, proxyFor, type Received, TIMEOUT_MS } from './http-client.ts';
import { Limiter, type RequestLimits } from './limiter.ts';
import { MAX_EVENT_BYTES } from './limits.ts';
import { type Reply, retryAfterMs, statusError } from './replies.ts';

export interface TransportOptions {
  /** Names the cluster in messages: `source` or `target`. */
  side: string;
  limits?: RequestLimits;
  /** How long a server may stay silent, before its reply or within it. */
  timeoutMs?: number;
}

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  headers: Record<string, string>;
  body?: Buffer;
  /** The limiter's lane. Without one, the request is not limited. */
  lane?: string;
  /** Whether its latency shows the server's load. A list's shows its length. */
  gauge?: boolean;
  maxBytes?: number;
  signal?: AbortSignal;
  beforeSend?: () => void;
}

const MOST_THROTTLED_TRIES = 10;

/** Carries requests to one cluster: its credentials, its limits, and the retries after a 401 or a 429. */
export class Transport {
  readonly endpoint: string;
  /** `the source (https://HOST)`, for messages. */
  readonly label: string;
  gate?: Gate;
  readonly #access: ClusterAccess;
  readonly #http: HttpOptions & { timeoutMs: number };
  readonly #basePath: string;
  readonly #headers: Record<string, string | string[]> = { 'user-agent': 'kube-syncer' };
  readonly #limiter: Limiter;
  readonly #closed = new AbortController();
  readonly #credentials: CredentialCache;
  /** The last is in use. Earlier ones have older certificates, and finish what they carry. */
  readonly #clients: { credentials: Credentials; client: HttpClient }[] = [];

  constructor(access: ClusterAccess, { side, limits = {}, timeoutMs = TIMEOUT_MS }: TransportOptions) {
    const server = new URL(access.endpoint);
    this.#basePath = server.pathname.replace(/\/+$/, '');
    this.endpoint = server.origin + this.#basePath;
    this.label = `the ${side} (${this.endpoint})`;
    this.#access = access;
    // A front door often redirects to another port of the same machine.
    this.#http = { server, label: this.label, proxyUrl: access.proxyUrl, timeoutMs, credentialsStayWith: 'hostname' };
    // Refuses a malformed proxy now, instead of at each request.
    proxyFor(this.#http);
    // Node sends one byte for each character of a header, and a server reads a user's name as UTF-8.
    for (const [name, values] of Object.entries(access.headers ?? {}))
      this.#headers[name] = [values].flat().map((value) => Buffer.from(value).toString('latin1'));
    this.#limiter = new Limiter(limits);
    this.#credentials = new CredentialCache(access.credentials, this.#closed.signal);
  }

  get concurrency(): number {
    return this.#limiter.adaptive.value;
  }

  /** Resolves with a successful reply, read whole. */
  async fetch(request: Request): Promise<Reply> {
    const call = new Call(request.signal, this.#closed.signal);
    try {
      return await this.#retry(request, call);
    } finally {
      call.end();
    }
  }

  /** Resolves once the server has accepted a request whose reply it will end after `lastsMs`. */
  async stream(request: Request, lastsMs: number): Promise<AsyncIterable<Buffer>> {
    const call = new Call(request.signal, this.#closed.signal);
    try {
      return (await this.#retry(request, call, lastsMs)).chunks as AsyncIterable<Buffer>;
    } catch (error) {
      call.end();
      throw error;
    }
  }

  close(): void {
    this.#closed.abort(new Outage(`the connection to ${this.label} was closed`));
    this.#limiter.close();
    for (const { client } of this.#clients) client.close();
  }

  async #retry(request: Request, call: Call, lastsMs?: number): Promise<Received> {
    const { method, body, lane, beforeSend, maxBytes = MAX_EVENT_BYTES } = request;
    const path = this.#basePath + request.path;
    let renewed = false;
    let throttled = 0;
    let waitedMs = 0;
    for (;;) {
      let reply: Received;
      let credentials: Credentials;
      if (lane) await this.#limiter.acquire(lane, call);
      try {
        const opening = this.gate?.();
        if (opening) await call.wait(opening);
        const held = this.#credentials.get();
        credentials = held instanceof Promise ? await call.wait(held) : held;
        const { authorization } = credentials;
        const headers = Object.assign(authorization ? { authorization } : {}, this.#headers, request.headers);
        const outgoing = { method, path, headers, body, beforeSend, maxBytes, lastsMs };
        const sentAt = performance.now();
        reply = await this.#clientFor(credentials).request(outgoing, call);
        if (reply.status === 429 && lane) this.#limiter.adaptive.throttled(sentAt, performance.now());
        else if (request.gauge) this.#limiter.adaptive.answered(sentAt, performance.now());
      } finally {
        if (lane) this.#limiter.release();
      }
      if (reply.status < 300) return reply;
      if (reply.status === 401 && !renewed && this.#credentials.refuse(credentials)) renewed = true;
      else if (reply.status === 429 && ++throttled < MOST_THROTTLED_TRIES && waitedMs < this.#http.timeoutMs) {
        const delayMs = retryAfterMs(reply);
        waitedMs += delayMs;
        await call.sleep(delayMs);
      } else throw statusError(reply, this.label);
    }
  }

  #clientFor(credentials: Credentials): HttpClient {
    const last = this.#clients.at(-1);
    const { cert, key, ca } = credentials;
    if (last && last.credentials.cert === cert && last.credentials.key === key && last.credentials.ca === ca)
      return last.client;
    last?.client.retire();
    const { serverName, skipTlsVerify } = this.#access;
    const tls = { cert, key, ca: ca ?? this.#access.ca, serverName, skipTlsVerify };
    const client = new HttpClient({ ...this.#http, tls });
    this.#clients.push({ credentials, client });
    return client;
  }
}
