import type { V1CronJobStatus } from '@kubernetes/client-node';
import { cloneJson } from '../base/json.ts';
import { MANAGERS, PROMOTED_LABEL, partLabel, readStamp, STARTED, SYNC_LABEL } from '../copy/stamp.ts';
import { type Cluster, hasCode, unlessCode } from '../kube/api.ts';
import { groupOf, type KubeObject, type OwnerReference, type Resource, type Wire } from '../kube/objects.ts';
import { isStarted, startedNote } from '../plan/promotion.ts';
import { annotate, dropAnnotations, dropLabels } from '../profiles/common/metadata.ts';
import { restoredManagers } from '../profiles/standby/authors.ts';
import { moveRelease } from '../profiles/standby/helm.ts';
import { restoreCopy } from '../profiles/standby/promoted.ts';
import { READY_WHEN } from '../profiles/standby/started.ts';
import { shelvedOwnersOf } from '../shelf/owners.ts';
import { deleteEntry, type ShelfEntry } from '../shelf/shelf.ts';
import type { Copy } from './survey.ts';

// A server gives each field that a write changes to the writer, whatever the write's managedFields say. So a copy that
// has something to restore takes two writes: one starts it, and the next gives its fields back to their managers.

const TRIES = 10;

export interface Marking {
  sync: string;
  /** Only some namespaces are promoted, so the mark must not stop the sync. */
  isPart?: boolean;
  /** The target's name for each source namespace that is renamed. */
  renamed?: Map<string, string>;
}

/** A live or shelved copy as promotion writes it, and what that restores. It throws `Refusal` at a damaged note. */
export function promotedBody(
  resource: string,
  copy: KubeObject,
  { sync, isPart, renamed }: Marking,
): { body: KubeObject; restores: string[] } {
  const { managedFields, ...metadata } = copy.metadata;
  const body: KubeObject = cloneJson({ ...copy, metadata });
  body.metadata.managedFields = managedFields;
  const restores = restoreCopy(resource, body);
  // It stays, because a later run with `--wait` must still know what to wait for.
  const readyWhen = metadata.annotations?.[READY_WHEN];
  if (readyWhen) annotate(body, READY_WHEN, readyWhen);
  if (renamed?.size) moveRelease(body, (namespace) => renamed.get(namespace) ?? namespace);
  body.metadata.labels = { ...body.metadata.labels, [PROMOTED_LABEL]: sync };
  if (isPart) body.metadata.labels[partLabel(sync)] = sync;
  return { body, restores };
}

export interface ReleaseOptions extends Marking {
  target: Cluster;
  served: Map<string, Resource>;
  /** The source has started every scheduled run up to this time. */
  ranUntil: number;
}

/**
 * Starts one copy, and puts the mark in place of its stamp in the same write, so that no sync can hold it again.
 * Returns what was restored, or undefined where there was nothing left to start.
 */
export async function promoteCopy(copy: Copy, options: ReleaseOptions): Promise<string[] | undefined> {
  const { target, sync } = options;
  const { resource, name } = copy;
  let live = copy.body;
  let restored: string[] | undefined;
  for (let tries = 1; ; tries++) {
    try {
      if (copy.entry && !restored) live = await unshelve(copy, copy.entry, options);
      if (copy.entry && live) restored = copy.restores;
      live ??= await target.get(resource, name);
      const stamp = live && readStamp(sync, resource.id, live.metadata);
      if (live && stamp && stamp.sourceId === copy.sourceId) [live, restored] = await start(resource, live, options);
      if (live && isStarted(sync, live)) await target.replace(resource, handedBack(live), { metadataOnly: true });
      // Where the target has an object of its own, the entry stays, and the next survey reports that.
      const isThere = restored || live?.metadata.labels?.[PROMOTED_LABEL] === sync;
      if (copy.entry && isThere) await unlessCode(deleteEntry(target, copy.entry), 404, 409);
      return restored;
    } catch (error) {
      if (!hasCode(error, 404, 409) || tries === TRIES || (copy.entry && !restored && hasCode(error, 404))) throw error;
      live = undefined;
    }
  }
}

async function start(resource: Resource, held: KubeObject, options: ReleaseOptions): Promise<[KubeObject, string[]]> {
  const live = resource.id === 'cronjobs.batch' ? await skipPastRuns(resource, held, options) : held;
  const { body, restores } = promotedBody(resource.id, live, options);
  const hasNewOwners = await restoreOwners(body, live, options);
  const isEdited = restores.length > 0 || hasNewOwners || Boolean(options.renamed?.size);
  const next = isEdited ? markedAsStarted(body, live, options.sync) : handedBack(body, live);
  return [await options.target.replace(resource, next, { metadataOnly: !isEdited }), restores];
}

/** Undefined where an object of that name is there already. */
async function unshelve({ resource }: Copy, entry: ShelfEntry, options: ReleaseOptions) {
  const shelved = entry.object as KubeObject;
  const { body } = promotedBody(resource.id, shelved, options);
  await restoreOwners(body, shelved, options);
  return unlessCode(options.target.create(resource, markedAsStarted(body, shelved, options.sync)), 409);
}

/** Keeps on `body` what a later run needs, should this one end before the second write. */
function markedAsStarted(body: KubeObject, copy: KubeObject, sync: string): KubeObject {
  annotate(body, MANAGERS, copy.metadata.annotations?.[MANAGERS] ?? '[]');
  annotate(body, STARTED, startedNote(body));
  const labels = { ...body.metadata.labels, [SYNC_LABEL]: sync };
  return { ...body, metadata: { ...body.metadata, labels, managedFields: undefined } };
}

/** Edits `body` so that its fields are their managers' again, as the note on `copy` has them. */
function handedBack(body: KubeObject, copy = body): KubeObject {
  const note = copy.metadata.annotations?.[MANAGERS];
  dropAnnotations(body, MANAGERS, STARTED);
  dropLabels(body, SYNC_LABEL);
  body.metadata.managedFields = restoredManagers(body, note);
  return body;
}

/** Points `body` at the owners that were shelved, and says whether it had any. One that is not there is dropped. */
async function restoreOwners(body: KubeObject, copy: KubeObject, { target, served }: ReleaseOptions): Promise<boolean> {
  const owners: OwnerReference[] = [];
  for (const owner of shelvedOwnersOf(copy)) {
    const group = groupOf(owner.apiVersion);
    const resource = [...served.values()].find((each) => each.group === group && each.kind === owner.kind);
    const name = { namespace: resource?.namespaced ? body.metadata.namespace : undefined, name: owner.name };
    const uid = resource && (await target.get(resource, name, { metadataOnly: true }))?.metadata.uid;
    if (uid) owners.push({ ...owner, uid });
  }
  if (owners.length > 0) body.metadata.ownerReferences = [...(body.metadata.ownerReferences ?? []), ...owners];
  return owners.length > 0;
}

// A CronJob that is resumed makes up for its latest missed run, which the source may well have made.
function skipPastRuns(resource: Resource, live: KubeObject, { target, ranUntil }: ReleaseOptions): Promise<KubeObject> {
  const status = live.status as Wire<V1CronJobStatus> | undefined;
  if (Date.parse(status?.lastScheduleTime ?? '') >= ranUntil) return Promise.resolve(live);
  const lastScheduleTime = new Date(ranUntil).toISOString().replace(/\.\d+/, '');
  return target.replace(resource, { ...live, status: { ...status, lastScheduleTime } }, { subresource: 'status' });
}
