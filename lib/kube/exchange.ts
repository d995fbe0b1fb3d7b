// What HTTP/1.1 and HTTP/2 have in common: one request and its reply.

/** The only headers of a reply that are read. */
export const REPLY_HEADERS = [
  'connection',
  'content-encoding',
  'content-length',
  'content-type',
  'date',
  'keep-alive',
  'retry-after',
  'transfer-encoding',
  'warning',
] as const;

/** The values of a repeated header are joined by commas. */
export type ReplyHeaders = Partial<Record<(typeof REPLY_HEADERS)[number], string>>;

export type OutgoingHeaders = Record<string, string | string[] | undefined>;

export interface Outgoing {
  method: string;
  path: string;
  headers: OutgoingHeaders;
  body?: string;
  /** Called once a connection is ready, before the first byte leaves. It throws to stop the request. */
  beforeSend?: () => void;
}

/** Takes a reply as it arrives. Nothing follows `onEnd` or `onError`, and no method throws. */
export interface Receiver {
  onHead(status: number, headers: ReplyHeaders): void;
  onData(chunk: Buffer): void;
  /** The server ended the reply. A cut is an error. */
  onEnd(): void;
  onError(reason: unknown): void;
}

export interface Exchange {
  pause(): void;
  resume(): void;
  /** Fails a reply that has not ended, with the reason. `silent` casts doubt on the connection too. */
  abort(reason: unknown, silent?: boolean): void;
}

export interface Pool {
  /** It calls the receiver only after it has returned. */
  send(outgoing: Outgoing, receiver: Receiver): Exchange;
}

/** A connection that had served before was lost ahead of the reply. It says little about the server. */
export class StaleConnection extends Error {}

export const cutShort = (): Error => new Error('the reply was cut short');
