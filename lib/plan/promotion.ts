import { SyncError } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { PROMOTED_LABEL, partLabel } from '../copy/stamp.ts';
import { type ListOptions, type Source, unlessCode } from '../kube/api.ts';
import type { Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import type { Control } from '../state/records.ts';

// What a cluster shows of a promotion. The marks are in the cluster, so they outlast the state.

/** Whether any object bears the mark of a whole promotion. Undefined where none does, but some could not be listed. */
export async function isPromoted(
  cluster: Source,
  sync: string,
  resources: Resource[],
  options: Pick<ListOptions, 'signal' | 'ofCache'>,
): Promise<boolean | undefined> {
  const labelSelector = `${PROMOTED_LABEL}=${sync},!${partLabel(sync)}`;
  const hasMark = async (resource: Resource): Promise<boolean> =>
    !(await listObjects(cluster, resource, { ...options, labelSelector, metadataOnly: true, limit: 1 }).next()).done;
  const answers = await Promise.all(resources.map((each) => unlessCode(hasMark(each), 403, 404, 500, 503)));
  return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
}

/** The namespaces that the target shows to be promoted ahead of the rest. */
export async function readParts(target: Source, sync: string, signal?: AbortSignal): Promise<string[]> {
  const query = { labelSelector: `${partLabel(sync)}=${sync}`, metadataOnly: true, signal };
  const names: string[] = [];
  for await (const { metadata } of listObjects(target, NAMESPACE_RESOURCE, query)) names.push(metadata.name);
  return names;
}

/** The namespaces that `promote` has asked the sync to let go of in this target. */
export function askedParts({ promotedParts }: Control, targetId: string | undefined): string[] {
  return promotedParts && promotedParts.targetId === targetId ? promotedParts.namespaces : [];
}

/** A failback stops what only its target has. Before the promotion, that would be production's newest work. */
export async function refuseEarlyFailback(sync: SyncConfig, source: Source, read: Resource[], signal?: AbortSignal) {
  const forward = sync.standby.failback?.of;
  if (forward === undefined || (await isPromoted(source, forward, read, { signal })) !== false) return;
  throw new SyncError({
    object: `sync ${sync.name}`,
    cause: `it is the failback of ${forward}, but its source ${source.endpoint} shows no promotion of all of that sync`,
    remedy: `run "kube-syncer promote --sync ${forward}" first, or check standby.failback.of and the source`,
  });
}
