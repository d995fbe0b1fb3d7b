import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, SyncError } from '../base/errors.ts';
import type { Part } from '../record/format.ts';
import type { Recording } from '../record/reader.ts';

const CHUNK_BYTES = 2 ** 16;

/** A pipe has no size. */
export const isPipe = ({ parts }: Recording): boolean => parts.length === 1 && parts[0]?.size === 0;

/** A pipe can be read only once, so this copies it to a file. The file has no name, so not even a kill leaves it behind. */
export async function spooled(recording: Recording, onStart: () => void, signal?: AbortSignal): Promise<Recording> {
  const pipe = recording.parts[0] as Part;
  const path = join(tmpdir(), `kube-syncer-${randomUUID()}`);
  let file: FileHandle | undefined;
  try {
    const copy = await open(path, 'wx+', 0o600);
    file = copy;
    await rm(path);
    let size = 0;
    for await (const chunk of pipe.open()) {
      signal?.throwIfAborted();
      if (size === 0) onStart();
      await copy.appendFile(chunk);
      size += chunk.length;
    }
    const parts = [{ name: pipe.name, size, open: () => chunksOf(copy) }];
    return { ...recording, parts, close: () => void copy.close().catch(() => {}) };
  } catch (error) {
    await file?.close();
    signal?.throwIfAborted();
    throw new SyncError({
      object: recording.name,
      cause: `it cannot be copied to the temporary folder ${tmpdir()} (${messageOf(error)})`,
      remedy: 'replay it from a file, or set TMPDIR to a folder with room',
    });
  }
}

/** A stream would close the file for the other reader too. */
async function* chunksOf(file: FileHandle): AsyncGenerator<Uint8Array> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES), position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
