import { PROMOTED_LABEL, partLabel } from '../copy/stamp.ts';
import { type Cluster, hasCode } from '../kube/api.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';

// The target itself says which namespaces were promoted ahead of the rest, so that a sync without state knows too.

const TRIES = 10;

/** Comes before any object in them is started. From then on the sync writes nothing there. */
export function markParts(target: Cluster, sync: string, namespaces: string[]): Promise<void> {
  return relabel(target, namespaces, { [partLabel(sync)]: sync });
}

/**
 * Takes off the mark of a part. It gets that of a whole promotion only where nothing else was left to bear it,
 * since a failback takes a marked namespace for one that the sync made.
 */
export function closePart(target: Cluster, sync: string, namespace: string, isMarked: boolean): Promise<void> {
  return relabel(target, [namespace], { [partLabel(sync)]: undefined, ...(!isMarked && { [PROMOTED_LABEL]: sync }) });
}

async function relabel(target: Cluster, namespaces: string[], labels: Record<string, string | undefined>) {
  for (const name of namespaces) {
    for (let tries = 1; ; tries++) {
      const live = await target.get(NAMESPACE_RESOURCE, { name });
      if (!live || Object.entries(labels).every(([key, value]) => live.metadata.labels?.[key] === value)) break;
      live.metadata.labels = Object.assign({ ...live.metadata.labels }, labels);
      try {
        await target.replace(NAMESPACE_RESOURCE, live);
        break;
      } catch (error) {
        if (!hasCode(error, 404, 409) || tries === TRIES) throw error;
      }
    }
  }
}
