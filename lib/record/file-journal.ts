import { createReadStream } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { pipeline as pipe, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGunzip, createGzip, gzip, gzipSync } from 'node:zlib';
import { SyncError } from '../base/errors.ts';
import { unwritable, writeWhole } from '../base/files.ts';
import { stringifyJson } from '../base/json.ts';
import { filePart, type Mark, type Part, type RecordedEvent } from './format.ts';
import { type Journal, Ledger } from './ledger.ts';
import { readEvents } from './reader.ts';
import { SpanLog } from './span-log.ts';

const MARK_KEY = '"mark":';
const LINE_END = '}}\n';

/**
 * A recording in one file. Each batch is a gzip member of its own, so the file is whole between batches. Other players
 * take every line for an event, so a heartbeat adds none: it overwrites the mark with which the last line ends.
 */
export class FileJournal implements Journal {
  readonly name: string;
  readonly flushMs = 1000;
  readonly heartbeatMs = 1000;
  readonly followsChanges = false;
  readonly #compressed: boolean;
  readonly #onWarning: (text: string) => void;
  #file?: FileHandle;
  #size = 0;
  /** Where the last mark begins in the file, and the length of its text. */
  #mark?: { offset: number; length: number };

  constructor(path: string, onWarning: (text: string) => void) {
    this.name = path;
    this.#compressed = /\.gz$/i.test(path);
    this.#onWarning = onWarning;
  }

  async load(signal: AbortSignal): Promise<Ledger> {
    const ledger = new Ledger();
    const file = await this.#open();
    const stats = await file.stat();
    const { size } = stats;
    this.#size = size;
    // An empty file that was made beforehand, as by `touch`, has the usual mode. Only its owner can change that.
    if (size === 0 && stats.isFile()) await file.chmod(0o600).catch(() => {});
    if (size === 0) return ledger;

    const parts = [filePart(this.name, size)];
    const log = new SpanLog();
    let [last, cut] = [undefined as RecordedEvent | undefined, false];
    const onWarning = (text: string): void => {
      cut = true;
      this.#onWarning(text);
    };
    for await (const event of readEvents(parts, { onWarning })) {
      signal.throwIfAborted();
      ledger.enter(event);
      if (!ledger.header) break;
      log.enter(event);
      last = event;
    }
    if (!ledger.header || !last) {
      throw new SyncError({
        object: this.name,
        cause: 'it exists, and is not a recording that kube-syncer can go on with',
        remedy: 'record to a new file',
      });
    }
    // A watch from the last cursors would repeat the events of a batch that was written in part.
    if (!last.kubeSyncer?.cursors) ledger.cursors = {};
    ledger.mark ??= { spans: log.spans };
    // An earlier release's lines stay as they are. Its file has heartbeats from the next event on.
    const isUnmarked = !ledger.header.marks && !last.kubeSyncer?.mark;
    const isAsWritten = !cut && (await this.#canAppend()) && (isUnmarked || (await this.#findMark(last)));
    if (!isAsWritten) await this.#rewrite(parts, { spans: ledger.mark.spans });
    return ledger;
  }

  async append(lines: string): Promise<void> {
    const markAt = lines.lastIndexOf(MARK_KEY) + MARK_KEY.length;
    const [events, mark] = [lines.slice(0, markAt), lines.slice(markAt, -LINE_END.length)];
    const head = this.#compressed ? await promisify(gzip)(events) : Buffer.from(events);
    const bytes = Buffer.concat([head, this.#tail(mark)]);
    const file = await this.#openUntouched();
    try {
      await file.appendFile(bytes);
      await file.datasync();
    } catch (error) {
      // Without the part of the batch that was written, the file is whole, and resumes from its cursors.
      await file.truncate(this.#size).catch(() => {});
      throw unwritable(this.name, error);
    }
    this.#mark = { offset: this.#size + head.length, length: mark.length };
    this.#size += bytes.length;
  }

  async heartbeat(mark: Mark): Promise<void> {
    if (!this.#mark) return;
    await this.#openUntouched();
    const { offset, length } = this.#mark;
    const text = JSON.stringify(mark).padEnd(length);
    const tail = this.#tail(text);
    try {
      // A handle that appends cannot write elsewhere.
      const file = await open(this.name, 'r+');
      await file.write(tail, 0, tail.length, offset).finally(() => file.close());
    } catch (error) {
      throw unwritable(this.name, error);
    }
    [this.#mark, this.#size] = [{ offset, length: text.length }, offset + tail.length];
  }

  async close(): Promise<void> {
    await this.#file?.close();
    this.#file = undefined;
  }

  async #open(): Promise<FileHandle> {
    // It holds production's objects, so it is its owner's alone until they share it.
    this.#file ??= await open(this.name, 'a+', 0o600).catch((error: unknown) => {
      throw unwritable(this.name, error);
    });
    return this.#file;
  }

  async #openUntouched(): Promise<FileHandle> {
    const file = await this.#open();
    const [held, named] = await Promise.all([file.stat(), stat(this.name).catch(() => undefined)]);
    if (held.size === this.#size && named?.ino === held.ino) return file;
    throw new SyncError({
      object: this.name,
      cause: 'another process has written to it, moved it or deleted it',
      remedy: 'run one recorder for each file',
    });
  }

  /** A mark and the end of its line. It is stored uncompressed, so that one no shorter always covers it. */
  #tail(mark: string): Buffer {
    return this.#compressed ? gzipSync(mark + LINE_END, { level: 0 }) : Buffer.from(mark + LINE_END);
  }

  /** False where the file does not end with the tail that this class would write. */
  async #findMark({ kubeSyncer }: RecordedEvent): Promise<boolean> {
    if (!kubeSyncer?.mark) return false;
    const text = JSON.stringify(kubeSyncer.mark);
    const tail = this.#tail(text);
    const offset = Math.max(0, this.#size - tail.length);
    const { buffer } = await (await this.#open()).read(Buffer.alloc(tail.length), 0, tail.length, offset);
    this.#mark = { offset, length: text.length };
    return buffer.equals(tail);
  }

  /** False where the file breaks off, or has been saved again in another encoding. */
  async #canAppend(): Promise<boolean> {
    let [first, last]: (number | undefined)[] = [];
    const ends = new Writable({
      write(chunk: Buffer, _, done) {
        [first, last] = [first ?? chunk[0], chunk.at(-1)];
        done();
      },
    });
    const raw = createReadStream(this.name);
    try {
      await (this.#compressed ? pipeline(raw, createGunzip(), ends) : pipeline(raw, ends));
    } catch {
      return false;
    }
    return String.fromCharCode(first ?? 0, last ?? 0) === '{\n';
  }

  async #rewrite(parts: Part[], mark: Mark): Promise<void> {
    async function* upToMark(): AsyncGenerator<string> {
      let last: RecordedEvent | undefined;
      for await (const event of readEvents(parts)) {
        if (last) yield `${stringifyJson(last)}\n`;
        last = event;
      }
      const { kubeSyncer: { mark: _, ...extras } = {}, ...event } = last as RecordedEvent;
      yield stringifyJson({ ...event, kubeSyncer: { ...extras, mark: 0 } }).slice(0, -'0}}'.length);
    }
    const [text, compressed] = [JSON.stringify(mark), this.#compressed];
    const tail = this.#tail(text);
    async function* whole(): AsyncGenerator<string | Buffer> {
      // A failure of the pipeline also reaches whoever reads its end.
      yield* compressed ? pipe(upToMark(), createGzip(), () => {}) : upToMark();
      yield tail;
    }
    await writeWhole(this.name, whole());
    await this.close();
    this.#size = (await (await this.#open()).stat()).size;
    this.#mark = { offset: this.#size - tail.length, length: text.length };
  }
}
