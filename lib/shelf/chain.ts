import { Refusal } from '../base/errors.ts';
import type { RequestOptions, Source } from '../kube/api.ts';
import type { KubeObject, ObjectMeta, ObjectName, Resource } from '../kube/objects.ts';
import { DAMAGED_ENTRY, getEntry } from './shelf.ts';

/** The object that a source, being a standby itself, has on its shelf. It has the UID and the version of its entry. */
export async function readShelvedSource(
  source: Source,
  { id }: Resource,
  name: ObjectName,
  options?: RequestOptions,
): Promise<KubeObject | undefined> {
  const entry = await getEntry(source, { resource: id, ...name }, options);
  if (!entry) return undefined;
  if (!entry.object) throw new Refusal(`in the source, ${DAMAGED_ENTRY}`);
  return asSourceObject(entry.object, entry.secret);
}

export function asSourceObject(
  object: KubeObject,
  { uid, resourceVersion, creationTimestamp }: ObjectMeta,
): KubeObject {
  return { ...object, metadata: { ...object.metadata, uid, resourceVersion, creationTimestamp } };
}
