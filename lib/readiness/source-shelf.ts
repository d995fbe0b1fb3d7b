import type { Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { SHELF_SCOPE } from '../plan/layout.ts';
import { asSourceObject } from '../shelf/chain.ts';
import { SHELF_LABEL, SHELF_NAMESPACE, SHELF_SECRETS, shelvedMetadata } from '../shelf/entry.ts';
import { entryOf } from '../shelf/shelf.ts';
import { hasShelf } from '../shelf/view.ts';
import { type Inquiry, objectsOf } from './inquiry.ts';

/** What a source that is a standby too has on its shelf. Of a damaged entry, only the name is known. */
export async function* shelvedInSource(
  { checkpoint, signal }: Inquiry,
  source: Source,
): AsyncGenerator<{ resource: string; object: KubeObject }> {
  const hadShelf = Object.values(checkpoint?.resources ?? {}).some(({ cursors }) => SHELF_SCOPE in cursors);
  if (!((await hasShelf(source, signal)) ?? hadShelf)) return;
  const query = { namespace: SHELF_NAMESPACE, labelSelector: SHELF_LABEL, signal };
  for await (const secret of objectsOf(source, SHELF_SECRETS, query)) {
    const entry = await entryOf(source, secret, { signal });
    if (!entry) continue;
    const object = entry.object ?? { apiVersion: '', kind: '', metadata: shelvedMetadata(entry.secret, entry) };
    yield { resource: entry.resource, object: asSourceObject(object, entry.secret) };
  }
}
