import type { Clock } from '../base/clock.ts';
import { messageOf, SyncError } from '../base/errors.ts';
import type { Cluster } from '../kube/api.ts';
import { identityOf, stampedSourceId } from '../plan/identity.ts';
import { askedParts } from '../plan/promotion.ts';
import { isHeld } from '../state/lease.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Store } from '../state/store.ts';
import { readCheckpoint, readState, updateControl } from '../state/sync-state.ts';

export interface KnownState {
  checkpoint: Checkpoint;
  promotedAt: number | undefined;
  /** As they appear in the stamps of this sync's copies. */
  sourceIds: string[];
}

/** The sync's state, if it describes this very target. It throws `SyncError` otherwise. */
export async function readKnownState(store: Store, name: string, target: Cluster): Promise<KnownState> {
  const unusable = (cause: string, remedy: string): SyncError =>
    new SyncError({ object: `sync ${name}`, cause, remedy: `${remedy}pass --force to promote from the target alone` });
  const [checkpoint, control] = await readState(store, name).catch((error: unknown) => {
    const cause = error instanceof SyncError ? error.problem.cause : messageOf(error);
    throw unusable(`its state in ${store.location} cannot be read: ${cause}`, '');
  });
  if (!checkpoint?.sourceId) throw unusable(`it has no state in ${store.location}`, 'point --state at its state, or ');
  if (identityOf(target, await target.identity(), checkpoint.targetId, 'target') !== checkpoint.targetId) {
    throw unusable(`${target.endpoint} is not the cluster that it last wrote to`, 'check the target, or ');
  }
  const sourceIds = [checkpoint.sourceId, ...(checkpoint.formerSourceIds ?? [])].map(stampedSourceId);
  return { checkpoint, promotedAt: control.promotedAt, sourceIds };
}

/** A store whose calls fail after `ms`. A region that is down may accept connections and never answer. */
export function impatient(store: Store, clock: Clock, ms: number): Store {
  async function bounded<T>(call: Promise<T>): Promise<T> {
    const settled = new AbortController();
    const late = clock.sleep(ms, settled.signal).then(() => Promise.reject(new Error(`no answer in ${ms / 1000} s`)));
    return Promise.race([call, late]).finally(() => settled.abort());
  }
  return {
    location: store.location,
    get: (key) => bounded(store.get(key)),
    put: (key, next, expected) => bounded(store.put(key, next, expected)),
    delete: (key, expected) => bounded(store.delete(key, expected)),
    close: () => store.close(),
  };
}

const POLL_MS = 100;
/** As long as several leases: a worker that still renews its own by then is not reading the request. */
const LONGEST_WAIT_MS = 60_000;

export interface StoppedSync {
  promotedAt: number;
  /** As the worker left it. */
  checkpoint: Checkpoint | undefined;
}

/** Stops a sync for good, in `namespaces` or else everywhere, and returns once no worker can write there any more. */
export async function stopSync(
  store: Store,
  name: string,
  { targetId = '', namespaces }: { targetId?: string; namespaces?: string[] },
  { clock, onWait }: { clock: Clock; onWait(): void },
): Promise<StoppedSync> {
  const began = clock.now();
  const { promotedAt = began } = await updateControl(store, name, (control) => {
    const earlier = askedParts(control, targetId);
    const since = (earlier.length > 0 && control.promotedParts?.since) || began;
    if (namespaces) control.promotedParts = { targetId, namespaces: [...new Set([...earlier, ...namespaces])], since };
    else control.promotedAt ??= began;
  });
  for (let polls = 0; ; polls++) {
    const checkpoint = await readCheckpoint(store, name);
    const hasLetGo = namespaces?.every((namespace) => checkpoint?.promotedNamespaces?.includes(namespace));
    if (hasLetGo || !isHeld(checkpoint?.lease, clock.now())) return { promotedAt, checkpoint };
    if (polls === 0) onWait();
    if (clock.now() - began > LONGEST_WAIT_MS) {
      throw new SyncError({
        object: `sync ${name}`,
        cause: 'a worker has gone on for a minute after it was told to stop, so nothing was started',
        remedy: 'stop that worker and promote again, or pass --force',
      });
    }
    await clock.sleep(POLL_MS);
  }
}
