import { PROMOTED_LABEL, partLabel, STARTED } from '../copy/stamp.ts';
import { type ListOptions, type Source, unlessCode } from '../kube/api.ts';
import { type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import type { Control } from '../state/records.ts';

// What a cluster shows of a promotion. The marks are in the cluster, so they outlast the state.

/** Whether any object that can be listed bears the mark of a whole promotion. */
export async function isPromoted(
  cluster: Source,
  sync: string,
  resources: Resource[],
  options: Pick<ListOptions, 'signal' | 'ofCache'>,
): Promise<boolean> {
  const labelSelector = `${PROMOTED_LABEL}=${sync},!${partLabel(sync)}`;
  const hasMark = async (resource: Resource): Promise<boolean> =>
    !(await listObjects(cluster, resource, { ...options, labelSelector, metadataOnly: true, limit: 1 }).next()).done;
  const answers = await Promise.all(resources.map((each) => unlessCode(hasMark(each), 403, 404, 500, 503)));
  return answers.includes(true);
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

export const startedNote = ({ kind, metadata }: KubeObject): string => `${kind} ${keyOf(metadata)}`;

/** True between the two writes that promote a workload. */
export function isStarted(sync: string, object: KubeObject): boolean {
  const { labels, annotations } = object.metadata;
  return labels?.[PROMOTED_LABEL] === sync && annotations?.[STARTED] === startedNote(object);
}
