import { readStamp, type Stamp, SYNC_LABEL } from '../copy/stamp.ts';
import {
  type Cluster,
  type DeleteOptions,
  type RequestOptions,
  type Source,
  unlessCode,
  type WriteOptions,
} from '../kube/api.ts';
import type { KubeObject, ObjectMeta, Ref } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import {
  entryName,
  PART_OF,
  partNames,
  SHELF_LABEL,
  SHELF_NAMESPACE,
  SHELF_SECRETS,
  shelvedMetadata,
  shelvedRef,
  unpack,
} from './entry.ts';

/** One shelved object. It is named as it will be in the target. */
export interface ShelfEntry extends Ref {
  /** The sync that shelved it. */
  sync: string;
  stamp: Stamp;
  /** As its copy would be created, with the sync's label and the stamp. Undefined where the entry is damaged. */
  object: KubeObject | undefined;
  /** Of the Secret that holds it. */
  secret: ObjectMeta;
}

export const DAMAGED_ENTRY = 'its entry on the shelf is damaged';

/** The shelved objects of one sync, or of all. A cluster without a shelf has none. */
export async function listShelf(
  cluster: Source,
  sync?: string,
  { signal }: RequestOptions = {},
): Promise<ShelfEntry[]> {
  const labelSelector = sync ? `${SHELF_LABEL},${SYNC_LABEL}=${sync}` : SHELF_LABEL;
  const entries: ShelfEntry[] = [];
  for await (const secret of listObjects(cluster, SHELF_SECRETS, {
    namespace: SHELF_NAMESPACE,
    labelSelector,
    signal,
  })) {
    const entry = await entryOf(cluster, secret, { signal });
    if (entry) entries.push(entry);
  }
  return entries;
}

export async function getEntry(cluster: Source, ref: Ref, options?: RequestOptions): Promise<ShelfEntry | undefined> {
  const secret = await cluster.get(SHELF_SECRETS, { namespace: SHELF_NAMESPACE, name: entryName(ref) }, options);
  return secret && entryOf(cluster, secret, options);
}

/** Undefined for a Secret that is no entry, or has no valid stamp. */
export async function entryOf(
  cluster: Source,
  secret: KubeObject,
  options?: RequestOptions,
): Promise<ShelfEntry | undefined> {
  const ref = shelvedRef(secret.metadata);
  const sync = secret.metadata.labels?.[SYNC_LABEL];
  const stamp = ref && sync && readStamp(sync, ref.resource, shelvedMetadata(secret.metadata, ref));
  if (!stamp) return undefined;
  return { ...ref, sync, stamp, object: await readObject(cluster, secret, options), secret: secret.metadata };
}

/** The object in an entry, whose further parts it fetches. Undefined where it is damaged. */
export async function readObject(
  cluster: Source,
  entry: KubeObject,
  { signal }: RequestOptions = {},
): Promise<KubeObject | undefined> {
  const parts = partNames(entry.metadata).map((name) =>
    cluster.get(SHELF_SECRETS, { namespace: SHELF_NAMESPACE, name }, { signal }),
  );
  return unpack(entry, await Promise.all(parts));
}

/** Takes an entry off the shelf. It fails with a 409 if that has changed since it was read, and a 404 if it is gone. */
export async function deleteEntry(
  cluster: Cluster,
  { secret }: Pick<ShelfEntry, 'secret'>,
  options?: Partial<DeleteOptions>,
): Promise<KubeObject | undefined> {
  const preconditions = { uid: secret.uid, resourceVersion: secret.resourceVersion };
  const last = await cluster.delete(SHELF_SECRETS, secret, { preconditions, ...options });
  if (partNames(secret).length > 0) await deleteParts(cluster, secret.name, [], options);
  return last;
}

/** Deletes the parts of an entry's earlier contents, and those of a write that was cut short. */
export async function deleteParts(
  cluster: Cluster,
  entry: string,
  except: string[],
  options: WriteOptions = {},
): Promise<void> {
  const query = { namespace: SHELF_NAMESPACE, labelSelector: `${PART_OF}=${entry}`, metadataOnly: true };
  for await (const { metadata } of listObjects(cluster, SHELF_SECRETS, { ...query, signal: options.signal })) {
    if (except.includes(metadata.name)) continue;
    await unlessCode(
      cluster.delete(SHELF_SECRETS, metadata, { ...options, preconditions: { uid: metadata.uid } }),
      404,
    );
  }
}
