import { createHash } from 'node:crypto';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { systemClock } from '../base/clock.ts';
import { Outage, SyncError } from '../base/errors.ts';
import { isPipe, readUpTo, unreadablePath } from '../base/files.ts';
import { authorizationOf, parseUrl } from '../base/url.ts';
import { download } from '../kube/http-client.ts';
import { TooLarge } from '../kube/limits.ts';
import { MAX_SNAPSHOT_BYTES, tooLarge } from './limits.ts';
import type { SnapshotFile } from './snapshot.ts';

/** Where a snapshot's bytes come from. */
export interface Origin {
  /** Without credentials. */
  name: string;
  pollMs: number;
  /** Undefined where it is still what `known`, the tag of an earlier read, names. */
  read(known: string | undefined, signal: AbortSignal): Promise<{ tag: string; files: SnapshotFile[] } | undefined>;
}

/** Half of a YAML file is valid YAML, so a file is read only once its writer has been still for this long. */
const STILL_MS = 500;
const MOST_TRIES = 20;

interface Entry {
  path: string;
  size: number;
  changedAt: number;
}

export function fileOrigin(path: string): Origin {
  const look = async (): Promise<{ entries: Entry[]; tag: string }> => {
    const entries = await entriesUnder(path, new Set(), true);
    return { entries, tag: JSON.stringify(entries) };
  };
  const read: Origin['read'] = async (known, signal) => {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const { entries, tag } = await look();
      if (tag === known) return undefined;
      if (entries.reduce((sum, { size }) => sum + size, 0) > MAX_SNAPSHOT_BYTES) throw tooLarge(path);
      const changedAt = entries.reduce((latest, entry) => Math.max(latest, entry.changedAt), 0);
      await systemClock.sleep(Math.min(STILL_MS, changedAt + STILL_MS - Date.now()), signal);
      signal.throwIfAborted();
      const files: SnapshotFile[] = [];
      for (const { path: name } of entries) files.push({ name, bytes: await readUpTo(name, MAX_SNAPSHOT_BYTES) });
      if ((await look()).tag === tag) return { tag, files };
    }
    throw new Outage(`${path}: it keeps changing while it is read. Write it under another name, then rename it`);
  };
  return {
    name: path,
    pollMs: 1000,
    read: (known, signal) =>
      read(known, signal).catch((error: unknown) => {
        throw error instanceof Outage || signal.aborted ? error : unreadablePath(path, error);
      }),
  };
}

async function entriesUnder(path: string, visited: Set<string>, named: boolean): Promise<Entry[]> {
  const stats = await stat(path);
  if (named && isPipe(path, stats)) return [{ path, size: 0, changedAt: 0 }];
  if (!stats.isDirectory()) {
    if (!named && !/\.(json|ya?ml)(\.gz)?$/i.test(path)) return [];
    if (!stats.isFile())
      throw new SyncError({ object: path, cause: 'it is not a regular file', remedy: 'save it to one' });
    return [{ path, size: stats.size, changedAt: stats.ctimeMs }];
  }
  const real = await realpath(path);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries: Entry[] = [];
  for (const name of (await readdir(path)).sort()) {
    if (name.startsWith('.')) continue;
    for (const entry of await entriesUnder(join(path, name), visited, false)) entries.push(entry);
  }
  return entries;
}

export function urlOrigin(address: string): Origin {
  const url = parseUrl(address);
  if (!url) throw new SyncError({ object: 'source.url', cause: 'it is not a valid URL', remedy: 'correct it' });
  const name = `${url.origin}${url.pathname}`;
  const authorization = authorizationOf(url);

  const read: Origin['read'] = async (known, signal) => {
    const etag = known?.startsWith('etag ') ? { 'if-none-match': known.slice('etag '.length) } : undefined;
    const options = { headers: { ...(authorization && { authorization }), ...etag }, maxBytes: MAX_SNAPSHOT_BYTES };
    const { status, headers, body } = await download(url, { ...options, signal }).catch((error: unknown) => {
      throw error instanceof TooLarge ? tooLarge(name) : error;
    });
    if (status === 304 && etag) return undefined;
    const cause = `the server answered ${status}`;
    if (status >= 500 || status === 429) throw new Outage(`${name}: ${cause}`);
    if (status !== 200) throw new SyncError({ object: name, cause, remedy: 'check the URL and its credentials' });
    const tag = headers.etag ? `etag ${headers.etag}` : createHash('sha256').update(body).digest('hex');
    return tag === known ? undefined : { tag, files: [{ name, bytes: body }] };
  };
  return { name, pollMs: 10_000, read };
}
