import { cloneJson } from '../../base/json.ts';
import type { KubeObject, OwnerReference } from '../../kube/objects.ts';
import { LAST_APPLIED } from '../../kube/well-known.ts';
import { noteShelvedOwners, ON_SHELF } from '../../shelf/owners.ts';
import type { RuleContext } from '../types.ts';

const ANNOTATIONS_LIMIT = 256 * 1024;
const ROOM_FOR_STAMP = 1024;

export function annotate({ metadata }: KubeObject, key: string, value: string): void {
  metadata.annotations = { ...metadata.annotations, [key]: value };
}

export function dropAnnotations({ metadata }: KubeObject, ...keys: string[]): void {
  for (const key of keys) delete metadata.annotations?.[key];
}

export function takeAnnotation({ metadata }: KubeObject, key: string): string | undefined {
  const note = metadata.annotations?.[key];
  delete metadata.annotations?.[key];
  return note;
}

export function dropLabels({ metadata }: KubeObject, ...keys: string[]): void {
  for (const key of keys) delete metadata.labels?.[key];
}

/** How many bytes of annotations a copy can still take, with room left for its stamp. */
export function roomForNotes({ metadata }: KubeObject): number {
  let bytes = 0;
  for (const [key, value] of Object.entries(metadata.annotations ?? {})) bytes += key.length + Buffer.byteLength(value);
  return ANNOTATIONS_LIMIT - ROOM_FOR_STAMP - bytes;
}

/** kubectl's record of the last apply only repeats the body, so it gives way where the stamp would not fit. */
export function makeRoomForStamp(copy: KubeObject): void {
  if (copy.metadata.annotations?.[LAST_APPLIED] && roomForNotes(copy) < 0) dropAnnotations(copy, LAST_APPLIED);
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

export function copyOwners(copy: KubeObject, { metadata }: KubeObject): void {
  if (metadata.ownerReferences?.length) copy.metadata.ownerReferences = cloneJson(metadata.ownerReferences);
}

/** The target's garbage collector deletes an object whose owner it does not know, so such an owner is dropped. */
export async function remapOwners(copy: KubeObject, context: RuleContext): Promise<void> {
  const { metadata } = copy;
  if (!metadata.ownerReferences) return;
  const owners: OwnerReference[] = [];
  const shelved: OwnerReference[] = [];
  for (const owner of metadata.ownerReferences) {
    const remapped = await context.remapOwner(owner);
    if (remapped) (remapped.uid === ON_SHELF ? shelved : owners).push(remapped);
  }
  noteShelvedOwners(copy, shelved);
  if (owners.length > 0) metadata.ownerReferences = owners;
  else delete metadata.ownerReferences;
}
