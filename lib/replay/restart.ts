import { SyncError } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { readStamp, SYNC_LABEL } from '../copy/stamp.ts';
import type { WindowOptions } from '../engine/types.ts';
import { syncWindow } from '../engine/window.ts';
import { type Source, unlessCode } from '../kube/api.ts';
import type { Resource } from '../kube/objects.ts';
import { listPages } from '../kube/pager.ts';
import { NODE_RESOURCE, POD_RESOURCE } from '../kube/well-known.ts';
import { identityOf, stampedSourceId } from '../plan/identity.ts';
import { discoverLayout } from '../plan/layout.ts';
import { profileFor } from '../profiles/index.ts';
import { checkpointKey, emptyCheckpoint, readCheckpoint, toStored } from '../state/sync-state.ts';

type Window = Omit<WindowOptions, 'task'> & { source: Source };

async function sourceIdOf({ source, signal }: Window): Promise<string> {
  return identityOf(source, await source.identity({ signal }), undefined, 'source');
}

/** Whether the target has Nodes or Pods from a replay. Only their stamps tell once the state is gone, as in a new CI job. */
export async function holdsReplay(window: Window): Promise<boolean> {
  const { sync, target, signal } = window;
  const sourceId = stampedSourceId(await sourceIdOf(window));
  const query = { labelSelector: `${SYNC_LABEL}=${sync.name}`, metadataOnly: true, signal };
  const holds = async (resource: Resource): Promise<boolean> => {
    for await (const { items } of listPages(target, resource, query)) {
      if (items.some(({ metadata }) => readStamp(sync.name, resource.id, metadata)?.sourceId === sourceId)) return true;
    }
    return false;
  };
  // If the replay needs a resource that is forbidden, it reports the refusal itself.
  return (await Promise.all([NODE_RESOURCE, POD_RESOURCE].map((each) => unlessCode(holds(each), 403)))).includes(true);
}

/** Deletes the copies that any earlier replay of this sync's name made in the target. */
export async function removeCopies(window: Window): Promise<void> {
  const saved = await readCheckpoint(window.store, window.sync.name);
  if (!saved) await standInForLostState(window);
  // Copies are deleted in the manner of the profile that made them.
  const sync = { ...window.sync, profile: (saved?.profile ?? window.sync.profile) as SyncConfig['profile'] };
  const { ended, status } = await syncWindow({ ...window, sync, profile: profileFor(sync), task: 'remove' });
  window.signal?.throwIfAborted();
  if (ended === 'caught-up' && status.parkedCount + status.heldCount === 0) return;
  const [first] = status.resources.flatMap(({ resource, parked, held }) =>
    [...parked, ...held].map((it) => `${resource} ${it.key}: ${it.cause}`),
  );
  throw new SyncError({
    object: '--restart',
    cause: `not all of the earlier replay could be deleted (${first ?? status.cause ?? ended})`,
    remedy: 'clear that up, or use a fresh target',
  });
}

/** A removal learns from the checkpoint whose copies to delete, and of which resources. */
async function standInForLostState(window: Window): Promise<void> {
  const { store, sync, signal = new AbortController().signal } = window;
  const { specs } = await discoverLayout(window, {}, signal);
  const resources = Object.fromEntries(
    [...specs].map(([id, { target }]) => [id, { copiedAs: target.id, cursors: {} }]),
  );
  const checkpoint = { ...emptyCheckpoint(), sourceId: await sourceIdOf(window), resources };
  await store.put(checkpointKey(sync.name), toStored(checkpoint), undefined);
}
