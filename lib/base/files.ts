import { createReadStream, type Stats } from 'node:fs';
import { realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, SyncError } from './errors.ts';

const CAUSES: Record<string, string> = {
  ENOSPC: 'the disk is full',
  EDQUOT: 'the disk quota is used up',
  EFBIG: 'it has reached the largest size allowed',
};

export function unwritable(object: string, error: unknown): SyncError {
  if (error instanceof SyncError) return error;
  const { code = '', message } = error as NodeJS.ErrnoException;
  const remedy = CAUSES[code] ? 'make room and run the same command again' : 'check the folder and its permissions';
  return new SyncError({ object, cause: `it cannot be written (${CAUSES[code] ?? message})`, remedy });
}

/** Makes or replaces a file in one step, so that a failure leaves it as it was. */
export async function writeWhole(path: string, content: Parameters<typeof writeFile>[1]): Promise<void> {
  const old = await stat(path).catch(() => undefined);
  const real = old?.isFile() ? await realpath(path) : path;
  const draft = `${real}.${process.pid}.draft`;
  try {
    // A pipe or a device, such as /dev/stdout, cannot be replaced.
    if (old && !old.isFile()) return await writeFile(path, content);
    await writeFile(draft, content, { mode: old?.mode, flush: true });
    await rename(draft, real);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw unwritable(path, error);
  }
}

/** A pipe, as in `--source <(helm template .)`, can be read only once, and every window asks again. */
const pipes = new Map<string, Promise<Buffer>>();

export const STDIN = '/dev/stdin';

/** A parent that is not a shell, such as Node, may give its child a socket for standard input. */
export function isPipe(path: string, stats: Stats): boolean {
  return stats.isFIFO() || (stats.isSocket() && path === STDIN);
}

/** Reads at most one byte past `limit`, which shows a file that is too large. A pipe has no size to ask for. */
export async function readUpTo(path: string, limit: number): Promise<Buffer> {
  const stats = await stat(path);
  const read = async (): Promise<Buffer> => {
    const chunks: Buffer[] = [];
    let size = 0;
    // A socket cannot be opened by its name.
    for await (const chunk of stats.isSocket() && path === STDIN
      ? process.stdin
      : createReadStream(path, { end: limit })) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit) break;
    }
    return Buffer.concat(chunks, Math.min(size, limit + 1));
  };
  if (isPipe(path, stats) && !pipes.has(resolve(path))) pipes.set(resolve(path), read());
  return pipes.get(resolve(path)) ?? read();
}

export function isGzip(start: Uint8Array): boolean {
  return start[0] === 0x1f && start[1] === 0x8b;
}

export function unreadablePath(path: string, error: unknown): SyncError {
  if (error instanceof SyncError) return error;
  return new SyncError({ object: path, cause: `it cannot be read (${messageOf(error)})`, remedy: 'check the path' });
}
