import { randomUUID } from 'node:crypto';
import { heldUnder } from '../apply/guard.ts';
import { systemClock } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import { tryParseJson } from '../base/json.ts';
import { Lease } from '../state/lease.ts';
import { type Checkpoint, type Control, controlSchema } from '../state/records.ts';
import type { Store } from '../state/store.ts';
import {
  CorruptState,
  checkpointKey,
  controlKey,
  emptyCheckpoint,
  emptyControl,
  readCheckpoint,
  readControl,
  toStored,
  updateControl,
} from '../state/sync-state.ts';
import { DEFAULT_TIMING } from './mode.ts';

// An operator never touches the clusters: a request goes into the control record, and the worker acts on it.

const MOST_APPROVALS = 20;

export async function requireState(store: Store, name: string): Promise<Checkpoint> {
  const checkpoint = await readCheckpoint(store, name);
  if (checkpoint) return checkpoint;
  throw new SyncError({
    object: `sync ${name}`,
    cause: `it has no state in ${store.location}`,
    remedy: 'run it first, or point --state at the state that it uses',
  });
}

export async function pause(store: Store, name: string): Promise<void> {
  await requireState(store, name);
  await updateControl(store, name, (control) => ({ ...control, paused: true }));
}

export async function resume(store: Store, name: string): Promise<void> {
  await refuseIfPromoted(store, name);
  await updateControl(store, name, (control) => ({ ...control, paused: undefined }));
}

/** Has one worker end its window, as for a handover, and leaves the lease free. */
export async function dismiss(store: Store, name: string, holder: string): Promise<void> {
  const { leaseMs } = DEFAULT_TIMING;
  const lease = await Lease.acquire({ store, name, clock: systemClock, leaseMs, succeeds: holder, needsState: true });
  await lease?.release(lease.inherited);
}

/** Has the next window accept the clusters as they are and compare everything. It replaces a corrupt record. */
export async function resync(store: Store, name: string): Promise<void> {
  // Both are read before either is written: a newer format in one leaves both untouched.
  const corrupt = await Promise.all([
    findCorrupt(store, checkpointKey(name), () => readCheckpoint(store, name), emptyCheckpoint),
    findCorrupt(store, controlKey(name), () => readControl(store, name), salvageControl),
  ]);
  for (const replace of corrupt) await replace?.();
  await refuseIfPromoted(store, name);
  await updateControl(store, name, (control) => ({ ...control, resync: randomUUID() }));
}

/** Releases the held deletes that `digest` names, and returns their number. */
export async function approve(store: Store, name: string, digest: string): Promise<number> {
  await refuseIfPromoted(store, name);
  const { resources, heldDigest } = await requireState(store, name);
  const held = Object.entries(resources).flatMap(([resource, { parked = [] }]) =>
    parked.filter(({ reason }) => reason === 'held').map((entry) => ({ resource, entry })),
  );
  const unlisted = Object.values(resources).reduce((sum, { unlistedHeld = 0 }) => sum + unlistedHeld, 0);
  const count = digest === heldDigest ? held.length + unlisted : heldUnder(digest, held)?.length;
  if (!count) {
    throw new SyncError({
      object: `sync ${name}`,
      cause: heldDigest ? `${digest} does not name the deletes that are held now` : 'no delete is held',
      remedy:
        heldDigest && `run "kube-syncer status --sync ${name}", check the list, and approve the digest that it prints`,
    });
  }
  await updateControl(store, name, (control) => {
    control.approvals = [...new Set([...(control.approvals ?? []), digest])].slice(-MOST_APPROVALS);
  });
  return count;
}

/** Keeps a pause or a promotion that a corrupt record still shows: without it, the sync would start writing. */
function salvageControl(corrupt = ''): Control {
  const { data } = controlSchema.pick({ paused: true, promotedAt: true }).strip().safeParse(tryParseJson(corrupt));
  return { ...emptyControl(), ...data };
}

async function findCorrupt(
  store: Store,
  key: string,
  read: () => Promise<unknown>,
  replacement: (corrupt?: string) => object,
): Promise<(() => Promise<unknown>) | undefined> {
  const stored = await store.get(key);
  try {
    await read();
    return undefined;
  } catch (error) {
    if (!(error instanceof CorruptState)) throw error;
    return () => store.put(key, toStored(replacement(stored?.value)), stored?.token);
  }
}

async function refuseIfPromoted(store: Store, name: string): Promise<void> {
  const [checkpoint, control] = await Promise.all([requireState(store, name), readControl(store, name)]);
  if (!control.promotedAt && checkpoint.stopped?.reason !== 'promoted') return;
  throw new SyncError({
    object: `sync ${name}`,
    cause: 'its target has been promoted, which cannot be undone',
    remedy: 'define a sync with a new name and "onConflict: adopt"',
  });
}
