import { tagOf } from '../copy/stamp.ts';
import { type Cluster, hasCode, type Scope, type Source, unlessCode, type WriteOptions } from '../kube/api.ts';
import { apiVersionOf, type KubeObject, keyOf, type ObjectMeta, type Ref, type Resource } from '../kube/objects.ts';
import { IGNORE, NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import {
  entryName,
  pack,
  partNames,
  SHELF_LABEL,
  SHELF_NAMESPACE,
  SHELF_SECRETS,
  SHELVED,
  shelvedMetadata,
  shelvedRef,
} from './entry.ts';
import { deleteEntry, deleteParts, readObject } from './shelf.ts';

// The shelf as if it were a cluster that has the objects themselves, so that the engine treats them as any copies.
// Each has the UID and the resourceVersion of its entry, and the annotation `SHELVED`.

export const isOnShelf = ({ annotations }: Pick<ObjectMeta, 'annotations' | 'name'>): boolean =>
  annotations?.[SHELVED] !== undefined;

/** Marks a body as one to be kept on the shelf. */
export function forShelf(resource: string, body: KubeObject): KubeObject {
  const annotations = { ...body.metadata.annotations, [SHELVED]: `${resource} ${keyOf(body.metadata)}` };
  return { ...body, metadata: { ...body.metadata, annotations } };
}

/** Without `object` it has only metadata, which is also how a damaged entry comes to differ from its source. */
function shown(resource: Resource, ref: Ref, entry: ObjectMeta, object?: KubeObject): KubeObject {
  const { uid, resourceVersion, creationTimestamp, deletionTimestamp } = entry;
  const managedFields = entry.managedFields?.map(({ manager, time }) => ({ manager, time }));
  const own = object?.metadata ?? shelvedMetadata(entry, ref);
  const metadata = { ...own, uid, resourceVersion, creationTimestamp, deletionTimestamp, managedFields };
  return forShelf(resource.id, { apiVersion: apiVersionOf(resource), kind: resource.kind, ...object, metadata });
}

export type ShelfView = Source & Pick<Cluster, 'create' | 'replace' | 'patch' | 'delete'>;

/** Lists and watches give metadata only. A label selector may name only the sync's label. */
export function readShelf(cluster: Source): Source {
  const query = ({ id }: Resource, { labelSelector }: Scope) => ({
    namespace: SHELF_NAMESPACE,
    labelSelector: [`${SHELF_LABEL}=${tagOf(id)}`, ...(labelSelector ? [labelSelector] : [])].join(),
    metadataOnly: true,
  });
  const indexed = (resource: Resource, { metadata }: KubeObject): KubeObject | undefined => {
    const ref = shelvedRef(metadata);
    return ref?.resource === resource.id ? shown(resource, ref, metadata) : undefined;
  };
  return {
    endpoint: cluster.endpoint,
    identity: (options) => cluster.identity(options),
    discover: (options) => cluster.discover(options),
    close: () => {},
    position: (_resource, options) => cluster.position(SHELF_SECRETS, { ...options, namespace: SHELF_NAMESPACE }),
    async list(resource, options = {}) {
      const page = await cluster.list(SHELF_SECRETS, { ...options, ...query(resource, options) });
      return { ...page, items: page.items.flatMap((secret) => indexed(resource, secret) ?? []) };
    },
    async watch(resource, options) {
      const events = await cluster.watch(SHELF_SECRETS, { ...options, ...query(resource, options) });
      return (async function* () {
        for await (const event of events) {
          const object = indexed(resource, event.object);
          yield object ? { ...event, object } : { ...event, type: 'BOOKMARK' as const };
        }
      })();
    },
    async get(resource, { namespace, name }, options) {
      const ref = { resource: resource.id, namespace, name };
      const entry = await cluster.get(SHELF_SECRETS, { namespace: SHELF_NAMESPACE, name: entryName(ref) }, options);
      if (!entry) return undefined;
      const isListed = entry.metadata.labels?.[SHELF_LABEL] === tagOf(resource.id);
      return shown(resource, ref, entry.metadata, isListed ? await readObject(cluster, entry, options) : undefined);
    },
  };
}

export function viewShelf(cluster: Cluster): ShelfView {
  const placeOf = (resource: Resource, { namespace, name }: Omit<Ref, 'resource'>) => ({
    namespace: SHELF_NAMESPACE,
    name: entryName({ resource: resource.id, namespace, name }),
  });
  const present = (resource: Resource, name: Omit<Ref, 'resource'>, { signal }: WriteOptions) =>
    cluster.get(SHELF_SECRETS, placeOf(resource, name), { metadataOnly: true, signal });

  async function createSecret(secret: KubeObject, options: WriteOptions): Promise<KubeObject> {
    const create = () => cluster.create(SHELF_SECRETS, secret, options);
    const made = await unlessCode(create(), 404);
    if (made) return made;
    await unlessCode(cluster.create(NAMESPACE_RESOURCE, shelfNamespace(), options), 409);
    return create();
  }

  async function write(resource: Resource, body: KubeObject, given: WriteOptions, isNew: boolean): Promise<KubeObject> {
    const options = { ...given, metadataOnly: true };
    const { entry, parts } = pack(resource.id, body);
    const before = isNew ? undefined : await present(resource, body.metadata, options);
    for (const part of parts) {
      await createSecret(part, options).catch((error: unknown) =>
        hasCode(error, 409) ? cluster.replace(SHELF_SECRETS, part, options) : Promise.reject(error),
      );
    }
    const { metadata } = await (isNew ? createSecret(entry, options) : cluster.replace(SHELF_SECRETS, entry, options));
    if (parts.length > 0 || (before && partNames(before.metadata).length > 0))
      await deleteParts(cluster, metadata.name, partNames(metadata), options);
    return shown(resource, { resource: resource.id, ...body.metadata }, metadata, body);
  }

  return {
    ...readShelf(cluster),
    create: (resource, body, options = {}) => write(resource, body, options, true),
    replace: (resource, body, options = {}) => write(resource, body, options, false),
    /** Only the sync's label and the stamp can be patched. */
    async patch(resource, name, patch, options) {
      const { metadata } = await cluster.patch(SHELF_SECRETS, placeOf(resource, name), patch, options);
      return shown(resource, { resource: resource.id, ...name }, metadata);
    },
    async delete(resource, name, options) {
      const secret = (await present(resource, name, options))?.metadata;
      const last = secret && (await deleteEntry(cluster, { secret }, options));
      return last && shown(resource, { resource: resource.id, ...name }, last.metadata);
    },
  };
}

/** It is no sync's copy, since all syncs to a cluster share it. */
export function shelfNamespace(): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: SHELF_NAMESPACE, annotations: { [IGNORE]: 'true' } },
  };
}

/** Whether a cluster is, or was, a standby with a shelf. Undefined where it will not say. */
export function hasShelf(cluster: Source, signal?: AbortSignal): Promise<boolean | undefined> {
  return unlessCode(
    cluster.get(NAMESPACE_RESOURCE, { name: SHELF_NAMESPACE }, { metadataOnly: true, signal }).then(Boolean),
    403,
    404,
  );
}
