import { randomBytes } from 'node:crypto';
import { readdir, rm, stat, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { SyncError } from '../../base/errors.ts';
import { unwritable } from '../../base/files.ts';
import { readText } from '../../base/text.ts';
import { isS3 } from '../format.ts';

const VARIABLE = 'KUBE_SYNCER_ANONYMIZE_KEY';
/** Whoever can guess the key can test guesses at every name. */
const SHORTEST = 16;

/** Beside a folder and not in it, since the folder is what is shared. */
const keyPath = (recording: string): string => `${/(^|\/)\.*$/.test(recording) ? resolve(recording) : recording}.key`;

/** The key from the environment, or else the one beside the recording. */
export async function findKey(recording: string): Promise<string | undefined> {
  return process.env[VARIABLE] ?? (await readText(keyPath(recording)).catch(() => undefined))?.trim();
}

/** The key that `findKey` gives, or else a new one, kept beside the recording. */
export async function anonymizeKey(recording: string, onNote: (text: string) => void): Promise<string> {
  const path = keyPath(recording);
  const found = await findKey(recording);
  if (found !== undefined) return checked(found, VARIABLE in process.env ? VARIABLE : path);
  if (isS3(recording)) {
    throw new SyncError({ object: '--anonymize', cause: 'it needs a key', remedy: `set ${VARIABLE}` });
  }
  const stats = await stat(recording).catch(() => undefined);
  if (stats?.isDirectory() ? (await readdir(recording)).length : stats?.size) {
    const cause = `it exists, but ${path} cannot be read, so it cannot be resumed with --anonymize`;
    throw new SyncError({
      object: recording,
      cause,
      remedy: `restore that file, set ${VARIABLE}, or record to a new file`,
    });
  }
  const key = randomBytes(32).toString('hex');
  await writeFile(path, `${key}\n`, { flag: 'wx', mode: 0o600 }).catch(async (error: NodeJS.ErrnoException) => {
    // A part of a key would be taken for the key.
    if (error.syscall === 'write') await rm(path, { force: true });
    throw unwritable(path, error);
  });
  onNote(`the key is in ${path}. Resuming needs it; do not share it with the recording`);
  return key;
}

function checked(key: string, object: string): string {
  if (key.length >= SHORTEST) return key;
  throw new SyncError({
    object,
    cause: `the key is shorter than ${SHORTEST} characters`,
    remedy: 'use a long random one',
  });
}
