import { randomUUID } from 'node:crypto';
import { link, mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unreadablePath, unwritable } from '../base/files.ts';
import { filePart, type Part, type SegmentStore, segmentName, segmentNumber } from './format.ts';

/** A year's folder holds millions of names, so later segments are asked for by number. This many absent ones end it. */
const PROBES = 64;

/** The segments of one recording in a folder. They hold production's objects, so they are their owner's alone. */
export class SegmentFolder implements SegmentStore {
  readonly flushMs = 5000;
  readonly heartbeatMs = 5000;

  constructor(readonly name: string) {}

  async segments(after = 0, through?: number): Promise<Map<number, Part>> {
    const found = new Map<number, Part>();
    const take = async (numbers: number[]): Promise<void> => {
      const parts = await Promise.all(numbers.map((number) => this.#part(segmentName(number))));
      for (const [index, part] of parts.entries()) if (part) found.set(numbers[index] as number, part);
    };
    const last = through ?? Number.POSITIVE_INFINITY;
    if (after === 0) {
      const numbers = (await this.#names('')).flatMap((name) => segmentNumber(name) || []);
      await take(numbers.filter((number) => number <= last).sort((a, b) => a - b));
      return found;
    }
    for (let next = after + 1; next <= last; next += PROBES) {
      const before = found.size;
      await take(Array.from({ length: Math.min(PROBES, last - next + 1) }, (_, index) => next + index));
      if (found.size === before && through === undefined) break;
    }
    return found;
  }

  async has(segment: number): Promise<boolean> {
    return (await this.#part(segmentName(segment))) !== undefined;
  }

  async list(folder: string): Promise<Map<string, Part>> {
    const names = await this.#names(folder);
    const parts = await Promise.all(names.map((name) => this.#part(join(folder, name))));
    return new Map(parts.flatMap((part, index) => (part ? [[names[index] as string, part]] : [])));
  }

  async file(): Promise<undefined> {
    return undefined;
  }

  async add(number: number, bytes: Uint8Array): Promise<boolean> {
    // Unlike a rename, a link fails where the name is taken.
    return this.#store(segmentName(number), bytes, (draft, path) =>
      link(draft, path).then(
        () => true,
        (error: NodeJS.ErrnoException) => (error.code === 'EEXIST' ? false : Promise.reject(error)),
      ),
    );
  }

  read(name: string): Promise<Uint8Array | undefined> {
    return this.#unlessMissing(name, (path) => readFile(path));
  }

  write(name: string, bytes: Uint8Array): Promise<void> {
    return this.#store(name, bytes, rename);
  }

  async remove(name: string): Promise<void> {
    const path = join(this.name, name);
    await rm(path, { force: true }).catch((error: unknown) => Promise.reject(unwritable(path, error)));
  }

  close(): void {}

  /** The name appears only once its bytes are on disk, and is itself on disk before anything builds on it. */
  async #store<T>(name: string, bytes: Uint8Array, publish: (draft: string, path: string) => Promise<T>): Promise<T> {
    const path = join(this.name, name);
    const draft = join(dirname(path), `.${randomUUID()}.draft`);
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await writeFile(draft, bytes, { mode: 0o600, flush: true });
      const result = await publish(draft, path);
      const folder = await open(dirname(path));
      await folder.sync().finally(() => folder.close());
      return result;
    } catch (error) {
      throw unwritable(path, error);
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
  }

  async #names(folder: string): Promise<string[]> {
    return (await this.#unlessMissing(folder, (path) => readdir(path))) ?? [];
  }

  #part(name: string): Promise<Part | undefined> {
    return this.#unlessMissing(name, async (path) => filePart(path, (await stat(path)).size));
  }

  #unlessMissing<T>(name: string, read: (path: string) => Promise<T>): Promise<T | undefined> {
    const path = join(this.name, name);
    return read(path).catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? undefined : Promise.reject(unreadablePath(path, error)),
    );
  }
}
