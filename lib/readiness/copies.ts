import { DELETED, readStamp, SYNC_LABEL } from '../copy/stamp.ts';
import { promotedBody } from '../failover/release.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { stampedSourceId } from '../plan/identity.ts';
import { SHELF_LABEL, SHELF_NAMESPACE, SHELF_SECRETS } from '../shelf/entry.ts';
import { entryOf, type ShelfEntry } from '../shelf/shelf.ts';
import { type Inquiry, objectsOf } from './inquiry.ts';

/** The stamp of one of the standby's own copies. Without the state, any source's will do, as for `promote --force`. */
export function stampOf({ sync, checkpoint }: Inquiry, resource: string, { metadata }: KubeObject) {
  const stamp = readStamp(sync.name, resource, metadata);
  if (!stamp || !checkpoint?.sourceId) return stamp;
  const sources = [checkpoint.sourceId, ...(checkpoint.formerSourceIds ?? [])];
  return sources.some((id) => stampedSourceId(id) === stamp.sourceId) ? stamp : undefined;
}

/** A copy as promotion would write it. Undefined for one whose delete is held, since that stays stopped. */
export function afterPromotion({ sync }: Inquiry, resource: string, copy: KubeObject): KubeObject | undefined {
  return copy.metadata.annotations?.[DELETED] ? undefined : promotedBody(resource, copy, { sync: sync.name }).body;
}

export async function* liveCopies(inquiry: Inquiry, resource: Resource): AsyncGenerator<KubeObject> {
  const { sync, target, signal } = inquiry;
  for await (const copy of objectsOf(target, resource, { labelSelector: `${SYNC_LABEL}=${sync.name}`, signal })) {
    if (stampOf(inquiry, resource.id, copy)) yield copy;
  }
}

export async function* shelvedCopies(inquiry: Inquiry): AsyncGenerator<ShelfEntry> {
  const { sync, target, signal } = inquiry;
  const query = { namespace: SHELF_NAMESPACE, labelSelector: `${SHELF_LABEL},${SYNC_LABEL}=${sync.name}`, signal };
  for await (const secret of objectsOf(target, SHELF_SECRETS, query)) {
    const entry = await entryOf(target, secret, { signal });
    if (entry && (!entry.object || stampOf(inquiry, entry.resource, entry.object))) yield entry;
  }
}
