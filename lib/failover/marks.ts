import { LEFT_OUT_LABEL, PROMOTED_LABEL, partLabel } from '../copy/stamp.ts';
import { type Cluster, hasCode } from '../kube/api.ts';
import type { ObjectName, Resource } from '../kube/objects.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import { SHELF_SECRETS } from '../shelf/entry.ts';
import type { Copy } from './survey.ts';

// The target itself says how far a promotion has got, so that a sync without state, or a failback, knows too.

const TRIES = 10;

/** Comes before any object in them is started. From then on the sync writes nothing there. */
export async function markParts(target: Cluster, sync: string, namespaces: string[]): Promise<void> {
  for (const name of namespaces) await relabel(target, NAMESPACE_RESOURCE, { name }, { [partLabel(sync)]: sync });
}

/**
 * Takes off the mark of a part. It gets that of a whole promotion only where nothing else was left to bear it,
 * since a failback takes a marked namespace for one that the sync made.
 */
export function closePart(target: Cluster, sync: string, name: string, isMarked: boolean): Promise<void> {
  const labels = { [partLabel(sync)]: undefined, ...(!isMarked && { [PROMOTED_LABEL]: sync }) };
  return relabel(target, NAMESPACE_RESOURCE, { name }, labels);
}

/** A failback waits for every copy that lacks this mark. */
export function markLeftOut(target: Cluster, { resource, name, entry }: Copy, reason: string): Promise<void> {
  return relabel(target, entry ? SHELF_SECRETS : resource, entry?.secret ?? name, { [LEFT_OUT_LABEL]: reason });
}

async function relabel(
  target: Cluster,
  resource: Resource,
  name: ObjectName,
  labels: Record<string, string | undefined>,
) {
  for (let tries = 1; ; tries++) {
    const live = await target.get(resource, name);
    if (!live || Object.entries(labels).every(([key, value]) => live.metadata.labels?.[key] === value)) return;
    live.metadata.labels = Object.assign({ ...live.metadata.labels }, labels);
    try {
      await target.replace(resource, live, { metadataOnly: true });
      return;
    } catch (error) {
      if (!hasCode(error, 404, 409) || tries === TRIES) throw error;
    }
  }
}
