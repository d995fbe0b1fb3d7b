import { SYNC_LABEL } from '../copy/stamp.ts';
import { type Cluster, unlessCode } from '../kube/api.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { coreResource, NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import { partNames, SHELF_NAMESPACE, SHELF_SECRETS } from './entry.ts';
import { isOnShelf } from './view.ts';

const RBAC = 'rbac.authorization.k8s.io';
const GRANTS = ['Role', 'RoleBinding'].map((kind): Resource => {
  const resource = coreResource(kind, { namespaced: true });
  return { ...resource, id: `${resource.plural}.${RBAC}`, group: RBAC };
});

/**
 * After a sync's removal: deletes the parts that an interrupted write of it left, and the Namespace if it is known to
 * be empty. A Role there was applied from `rbac`, perhaps for a standby that has shelved nothing yet.
 */
export async function closeShelf(cluster: Cluster, sync: string): Promise<void> {
  const namespace = await unlessCode(cluster.get(NAMESPACE_RESOURCE, { name: SHELF_NAMESPACE }), 403);
  if (!namespace || namespace.metadata.deletionTimestamp) return;
  const contents = async (resource: Resource) =>
    (await unlessCode(cluster.list(resource, { namespace: SHELF_NAMESPACE, metadataOnly: true }), 403))?.items;
  const remove = (resource: Resource, { metadata }: KubeObject) =>
    unlessCode(cluster.delete(resource, metadata, { preconditions: { uid: metadata.uid } }), 403, 404);

  const secrets = (await contents(SHELF_SECRETS)) ?? [];
  const inUse = new Set(secrets.flatMap(({ metadata }) => partNames(metadata)));
  for (const secret of secrets) {
    const { metadata } = secret;
    const isLitter = metadata.labels?.[SYNC_LABEL] === sync && !isOnShelf(metadata) && !inUse.has(metadata.name);
    if (isLitter) await remove(SHELF_SECRETS, secret);
  }
  const left = await Promise.all([SHELF_SECRETS, ...GRANTS].map(contents));
  if (left.every((items) => items?.length === 0)) await remove(NAMESPACE_RESOURCE, namespace);
}
