// HTTP/1.1 on the wire (RFC 9112), as far as a client without pipelining needs it. docs/architecture.md says why it is
// not a library's.
import { type OutgoingHeaders, REPLY_HEADERS, type Receiver, type ReplyHeaders } from './exchange.ts';

const MAX_HEAD_BYTES = 256 * 1024;
const CRLF = Buffer.from('\r\n');
const BLANK_LINE = Buffer.from('\r\n\r\n');
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-5]\d\d)(?: |\r|$)/;
const HEADER = new RegExp(`\\n(${REPLY_HEADERS.join('|')}):[ \\t]*(.*)`, 'gi');
const CHUNK_SIZE = /^[\da-f]{1,12}(?=[ \t]*(?:;|$))/i;
const NOT_IN_NAME = /[^\w!#$%&'*+.^`|~-]/;
const NOT_IN_VALUE = /[^\t -~\u0080-\uffff]/;
const NOT_IN_PATH = /[^!-~]/;

export function headerLines(headers: OutgoingHeaders): string {
  let lines = '';
  for (const name in headers) {
    const value = headers[name];
    if (typeof value === 'string') lines += headerLine(name, value);
    else for (const each of value ?? []) lines += headerLine(name, each);
  }
  return lines;
}

/** A value may come from a file or a plugin, and a line break in it would start another header or request. */
function headerLine(name: string, value: string): string {
  if (!NOT_IN_NAME.test(name) && !NOT_IN_VALUE.test(value)) return `${name}: ${value}\r\n`;
  throw new Error(`the header ${JSON.stringify(name)} holds a character that HTTP forbids`);
}

export function requestText(method: string, path: string, lines: string, body: string | undefined): string {
  if (NOT_IN_PATH.test(path)) throw new Error('the path holds a character that HTTP forbids');
  const length = body === undefined ? '' : `content-length: ${Buffer.byteLength(body)}\r\n`;
  return `${method} ${path} HTTP/1.1\r\n${lines}${length}\r\n${body ?? ''}`;
}

const notHttp = (part: string): Error => new Error(`its reply is not valid HTTP (${part})`);

type Phase = 'head' | 'sized' | 'chunk-size' | 'chunk' | 'chunk-end' | 'trailer' | 'until-close' | 'done';

/** Reads one reply. Whatever leaves its end in doubt is an error, or ends the connection's use. */
export class ReplyParser {
  /** How long the server keeps the connection open after this reply. Zero where it must not be used again. */
  keepAliveMs = 0;
  #phase: Phase = 'head';
  /** Bytes left in the body or the chunk. */
  #left = 0;
  /** The start of a head or a line, whose end has still to come. */
  #partial?: Buffer;
  readonly #receiver: Pick<Receiver, 'onHead' | 'onData'>;

  constructor(receiver: Pick<Receiver, 'onHead' | 'onData'>) {
    this.#receiver = receiver;
  }

  /** Whether a clean close of the connection would now end the reply. */
  get endsAtClose(): boolean {
    return this.#phase === 'until-close';
  }

  /** Takes the next bytes. True once the reply is whole. */
  push(received: Buffer): boolean {
    const bytes = this.#partial ? Buffer.concat([this.#partial, received]) : received;
    this.#partial = undefined;
    let at = 0;
    while (at < bytes.length && this.#phase !== 'done') {
      const isData = this.#phase === 'sized' || this.#phase === 'chunk' || this.#phase === 'until-close';
      at = isData ? this.#data(bytes, at) : this.#text(bytes, at);
    }
    // More than was asked for would be taken for the next request's reply.
    if (at < bytes.length) this.keepAliveMs = 0;
    return this.#phase === 'done';
  }

  #data(bytes: Buffer, from: number): number {
    const end = Math.min(bytes.length, from + this.#left);
    this.#left -= end - from;
    if (this.#left === 0) this.#phase = this.#phase === 'sized' ? 'done' : 'chunk-end';
    this.#receiver.onData(bytes.subarray(from, end));
    return end;
  }

  #text(bytes: Buffer, from: number): number {
    const isHead = this.#phase === 'head';
    const ending = isHead ? BLANK_LINE : CRLF;
    const end = bytes.indexOf(ending, from);
    if ((end < 0 ? bytes.length : end) - from > MAX_HEAD_BYTES) throw notHttp('headers that are too long');
    if (end < 0) {
      // Another protocol may never send a blank line.
      if (isHead && !'HTTP/'.startsWith(bytes.toString('latin1', from, from + 5))) throw notHttp('the status line');
      this.#partial = bytes.subarray(from);
      return bytes.length;
    }
    const text = end > from ? bytes.toString('latin1', from, end) : '';
    if (isHead) this.#head(text);
    else this.#line(text);
    return end + ending.length;
  }

  #head(text: string): void {
    const start = STATUS_LINE.exec(text);
    if (!start) throw notHttp('the status line');
    const status = Number(start[2]);
    if (status === 101) throw notHttp('a change of protocol');
    if (status < 200) return;
    const headers = parseHeaders(text);
    this.#frame(status, headers);
    const isAmbiguous = headers['transfer-encoding'] !== undefined && headers['content-length'] !== undefined;
    if (start[1] === '1' && !isAmbiguous && !this.endsAtClose) this.keepAliveMs = keepAliveOf(headers);
    this.#receiver.onHead(status, headers);
  }

  #frame(status: number, { 'transfer-encoding': coding, 'content-length': length }: ReplyHeaders): void {
    if (status === 204 || status === 304) {
      this.#phase = 'done';
    } else if (coding !== undefined) {
      if (coding.toLowerCase() !== 'chunked') throw notHttp('Transfer-Encoding');
      this.#phase = 'chunk-size';
    } else if (length !== undefined) {
      if (!/^\d{1,15}$/.test(length)) throw notHttp('Content-Length');
      this.#left = Number(length);
      this.#phase = this.#left > 0 ? 'sized' : 'done';
    } else {
      this.#left = Number.POSITIVE_INFINITY;
      this.#phase = 'until-close';
    }
  }

  #line(text: string): void {
    if (this.#phase === 'chunk-size') {
      const size = CHUNK_SIZE.exec(text);
      if (!size) throw notHttp("a chunk's size");
      this.#left = Number.parseInt(size[0], 16);
      this.#phase = this.#left > 0 ? 'chunk' : 'trailer';
    } else if (this.#phase === 'chunk-end') {
      if (text) throw notHttp("a chunk's end");
      this.#phase = 'chunk-size';
    } else if (!text) this.#phase = 'done';
  }
}

function parseHeaders(head: string): ReplyHeaders {
  const headers: ReplyHeaders = {};
  HEADER.lastIndex = 0;
  for (let match = HEADER.exec(head); match; match = HEADER.exec(head)) {
    const name = match[1]?.toLowerCase() as keyof ReplyHeaders;
    const value = match[2]?.trimEnd();
    headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
  }
  return headers;
}

function keepAliveOf({ connection, 'keep-alive': hint }: ReplyHeaders): number {
  if (connection && /\bclose\b/i.test(connection)) return 0;
  const seconds = hint && /\btimeout=(\d+)/.exec(hint)?.[1];
  return seconds ? Number(seconds) * 1000 : Number.POSITIVE_INFINITY;
}
