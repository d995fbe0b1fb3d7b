import { pipeline, Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { messageOf, SyncError } from '../base/errors.ts';
import { isGzip } from '../base/files.ts';
import { decodeChunks } from '../base/text.ts';
import { MAX_EXPANSION, MAX_LINE_LENGTH, MAX_SNAPSHOT_BYTES, mebibytes } from '../sources/limits.ts';
import { Damage } from './chain.ts';

export interface Line {
  text: string;
  number: number;
}

export interface Batch {
  lines: Line[];
  /** About how many of the stored bytes they came from. */
  bytes: number;
  /** On the last batch: the gzip stream stops before its end. */
  breaksOff: boolean;
}

/** How far into the stored bytes the text that has been handed on reaches. */
interface Position {
  bytes: number;
  breaksOff: boolean;
}

type Bytes = AsyncIterable<Uint8Array>;

/** Hands over a stream's first bytes, for telling its format, and the whole stream. */
async function peek(bytes: Bytes): Promise<[Uint8Array, Bytes]> {
  const iterator = bytes[Symbol.asyncIterator]();
  let start: Uint8Array = Buffer.alloc(0);
  while (start.length < 2) {
    const next = await iterator.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* whole(): Bytes {
    try {
      yield start;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return [start, whole()];
}

async function* counted(bytes: Bytes, position: Position): Bytes {
  for await (const chunk of bytes) {
    position.bytes += chunk.length;
    yield chunk;
  }
}

async function* gunzipped(bytes: Bytes, name: string, position: Position): Bytes {
  // With the default, a stream that breaks off fails and drops what it had decompressed.
  const gunzip = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 2 ** 16 });
  // Done as a separate step after all the input, so that an unfinished stream fails without losing its text.
  const input = Readable.from(bytes).once('end', () => gunzip.flush(constants.Z_FINISH));
  let size = 0;
  try {
    for await (const chunk of pipeline(input, gunzip, () => {})) {
      size += chunk.length;
      if (size > MAX_SNAPSHOT_BYTES && size > gunzip.bytesWritten * MAX_EXPANSION) {
        throw new SyncError({ object: name, cause: `it expands more than the limit of ${MAX_EXPANSION} times` });
      }
      position.bytes = (gunzip.bytesWritten * size) / (size + gunzip.readableLength);
      yield chunk;
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw error;
    if (code !== 'Z_BUF_ERROR') {
      const cause = `it cannot be decompressed (${messageOf(error)})`;
      throw new Damage({ object: name, cause, remedy: 'copy it again' });
    }
    for (let rest: Buffer | null = gunzip.read(); rest; rest = gunzip.read()) yield rest;
    position.breaksOff = true;
  }
}

/** The lines that are not blank, in the batches in which they were read. Gzip is found by content. */
export async function* readLines(bytes: Bytes, name: string): AsyncGenerator<Batch> {
  const position = { bytes: 0, breaksOff: false };
  const [magic, raw] = await peek(bytes);
  const [, plain] = await peek(isGzip(magic) ? gunzipped(raw, name, position) : counted(raw, position));
  let lines: Line[] = [];
  let [line, number, reported] = ['', 1, 0];
  const takeBatch = (): Batch => {
    const batch = { lines, bytes: position.bytes - reported, breaksOff: position.breaksOff };
    [lines, reported] = [[], position.bytes];
    return batch;
  };
  const extendLine = (piece: string): void => {
    line += piece;
    if (line.length <= MAX_LINE_LENGTH) return;
    const cause = `it is longer than the limit of ${mebibytes(MAX_LINE_LENGTH)}`;
    throw new SyncError({ object: `${name}, line ${number}`, cause });
  };
  const endLine = (): void => {
    // Trimming also takes off a carriage return, and the byte order mark of a file that was joined on with `cat`.
    const text = line.trim();
    if (text) lines.push({ text, number });
    line = '';
    number++;
  };
  for await (const chunk of decodeChunks(plain)) {
    let from = 0;
    for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', from)) {
      extendLine(chunk.slice(from, end));
      endLine();
      // A small gzip can hold hundreds of millions of empty lines, so they must cost no more than their bytes.
      for (from = end + 1; chunk[from] === '\n'; from++) number++;
    }
    extendLine(chunk.slice(from));
    if (lines.length > 0) yield takeBatch();
  }
  endLine();
  yield takeBatch();
}
