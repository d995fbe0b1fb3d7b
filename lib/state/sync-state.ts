import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { SyncError } from '../base/errors.ts';
import { isJsonObject, tryParseJson } from '../base/json.ts';
import { type Checkpoint, type Control, checkpointSchema, controlSchema, STATE_FORMAT, type Stop } from './records.ts';
import type { Store, Stored } from './store.ts';

export const checkpointKey = (name: string): string => `${name}/checkpoint`;
export const controlKey = (name: string): string => `${name}/control`;
export const emptyCheckpoint = (): Checkpoint => ({ format: STATE_FORMAT, resources: {} });
export const emptyControl = (): Control => ({ format: STATE_FORMAT });
export const toStored = (record: object): Stored => ({ value: JSON.stringify(record), token: randomUUID() });

export class CorruptState extends SyncError {}

function decode<T>(schema: z.ZodType<T>, stored: Stored, store: Store, name: string): T {
  const object = `sync ${name}, state in ${store.location}`;
  const record = tryParseJson(stored.value);
  if (isJsonObject(record) && typeof record.format === 'number' && record.format > STATE_FORMAT) {
    throw new SyncError({
      object,
      cause: `it has format ${record.format}, and this release reads format ${STATE_FORMAT}; it was left untouched`,
      remedy: 'upgrade kube-syncer',
    });
  }
  const parsed = schema.safeParse(record);
  if (parsed.success && !stored.damage) return parsed.data;
  throw new CorruptState({
    object,
    cause: stored.damage ?? 'the record is corrupt',
    remedy: `run "kube-syncer resync --sync ${name}", which rebuilds it from the two clusters`,
  });
}

export function decodeCheckpoint(stored: Stored, store: Store, name: string): Checkpoint {
  return decode(checkpointSchema, stored, store, name);
}

export async function readCheckpoint(store: Store, name: string): Promise<Checkpoint | undefined> {
  const stored = await store.get(checkpointKey(name));
  return stored && decodeCheckpoint(stored, store, name);
}

export async function readControl(store: Store, name: string): Promise<Control> {
  const stored = await store.get(controlKey(name));
  return stored ? decode(controlSchema, stored, store, name) : emptyControl();
}

export function readState(store: Store, name: string): Promise<[Checkpoint | undefined, Control]> {
  return Promise.all([readCheckpoint(store, name), readControl(store, name)]);
}

/** Applies `edit` to the latest control record. It may change the record in place or return a new one. */
export async function updateControl(
  store: Store,
  name: string,
  edit: ((control: Control) => Control) | ((control: Control) => void),
): Promise<Control> {
  for (;;) {
    const stored = await store.get(controlKey(name));
    const current = stored ? decode(controlSchema, stored, store, name) : emptyControl();
    const before = JSON.stringify(current);
    const next = edit(current) ?? current;
    if (JSON.stringify(next) === before) return next;
    if (await store.put(controlKey(name), toStored(next), stored?.token)) return next;
  }
}

export async function deleteState(store: Store, name: string): Promise<void> {
  // The control record goes last: it may hold the pause that keeps other workers away.
  for (const key of [checkpointKey(name), controlKey(name)]) {
    for (let stored = await store.get(key); stored; stored = await store.get(key)) {
      if (await store.delete(key, stored.token)) break;
    }
  }
}

/** A removal clears the fingerprint, and only a window that copies again sets it. */
export function isBeingRemoved(checkpoint: Checkpoint | undefined): boolean {
  return checkpoint?.sourceId !== undefined && checkpoint.fingerprint === undefined;
}

export function asksForResync(
  checkpoint: Pick<Checkpoint, 'resynced'> | undefined,
  control: Control | undefined,
): boolean {
  return control?.resync !== undefined && control.resync !== checkpoint?.resynced;
}

/** Whether a stop waits for `resync`. Any other ends by itself once the config or an address is corrected. */
export function isLasting({ reason }: Stop, sync: { allowLiveTarget?: boolean }): boolean {
  // A target that has started one Node for the copied Pods will start another.
  if (reason === 'live-target') return !sync.allowLiveTarget;
  return reason !== 'new-source' && reason !== 'new-target' && reason !== 'new-profile';
}

/** Whether a tick should start a worker now, and whose lease that worker may ask for. */
export function isDue(
  checkpoint: Checkpoint | undefined,
  control: Control | undefined,
  sync: { mode: string; allowLiveTarget?: boolean; revision?: string },
  now: number,
  scheduleMs: number,
): { succeeds?: string; isOutdated?: true } | undefined {
  if (control?.paused || control?.promotedAt) return undefined;
  if (checkpoint?.stopped && isLasting(checkpoint.stopped, sync) && !asksForResync(checkpoint, control))
    return undefined;
  const lease = checkpoint?.lease;
  if (!lease || lease.expiresAt <= now) return {};
  // A worker of an earlier deployment may be copying what is now redacted or excluded. A command names its process.
  if (sync.revision && lease.revision !== sync.revision && !lease.process)
    return { succeeds: lease.holder, isOutdated: true };
  // The next tick may come a minute late, and its worker needs time to connect.
  const nextChance = now + scheduleMs + Math.min(1.5 * scheduleMs, 90_000);
  // A holder this young was started by the same tick, delivered twice.
  const isYoung = now - lease.startedAt < Math.min(scheduleMs, 60_000) / 2;
  if (sync.mode !== 'continuous' || lease.deadline > nextChance || isYoung) return undefined;
  return { succeeds: lease.holder };
}
