import { groupBy } from '../base/collections.ts';
import { tryParseJson } from '../base/json.ts';
import { shortHash } from '../copy/stamp.ts';
import type { Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NODE_RESOURCE } from '../kube/well-known.ts';
import type { Store } from '../state/store.ts';
import { toStored } from '../state/sync-state.ts';

// What `replay` keeps in the state, and `compare` reads.

/**
 * A replay's own corner of the state: one for each target. It shares its name with the live sync in the same config,
 * whose checkpoint it must not touch.
 */
export function replayStore(store: Store, targetId: string): Store {
  const prefix = `replay.${Buffer.from(shortHash(targetId, 8), 'base64url').toString('hex')}.`;
  return {
    location: store.location,
    get: (key) => store.get(prefix + key),
    put: (key, next, expected) => store.put(prefix + key, next, expected),
    delete: (key, expected) => store.delete(prefix + key, expected),
    close: () => store.close(),
  };
}

const nodesKey = (sync: string): string => `${sync}.nodes`;

/** Notes the zone and size of the recording's Nodes, since `select` may keep some from the target. No source: forgets them. */
export async function noteSourceNodes(store: Store, sync: string, source: Source | undefined): Promise<void> {
  const earlier = await store.get(nodesKey(sync));
  if (!source) {
    if (earlier) await store.delete(nodesKey(sync), earlier.token);
    return;
  }
  const nodes = [];
  for await (const { metadata, status } of listObjects(source, NODE_RESOURCE, {})) {
    const labels = Object.fromEntries(
      Object.entries(metadata.labels ?? {}).filter(([key]) => key.endsWith('kubernetes.io/zone')),
    );
    const { allocatable } = (status ?? {}) as { allocatable?: object };
    if (allocatable) nodes.push({ name: metadata.name, kind: { labels, allocatable } });
  }
  // Most Nodes are alike, and a record has little room.
  const groups = [...groupBy(nodes, ({ kind }) => JSON.stringify(kind)).values()];
  const record = groups.map((alike) => ({ ...alike[0].kind, names: alike.map(({ name }) => name) }));
  await store.put(nodesKey(sync), toStored(record), earlier?.token);
}

export async function readSourceNodes(store: Store, sync: string): Promise<KubeObject[]> {
  const groups = tryParseJson((await store.get(nodesKey(sync)))?.value ?? '');
  return (
    (Array.isArray(groups) ? groups : []) as { labels: Record<string, string>; allocatable: object; names: string[] }[]
  ).flatMap(({ labels, allocatable, names }) =>
    names.map((name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, status: { allocatable } })),
  );
}
