import { isJsonObject, tryParseJson } from '../base/json.ts';
import { PREFIX } from '../copy/stamp.ts';
import type { KubeObject, OwnerReference } from '../kube/objects.ts';

// A shelved owner has no UID yet, and a garbage collector deletes what names an owner that it cannot find. So a copy
// notes such owners in an annotation, for promotion to make them references again.

export const SHELVED_OWNERS = `${PREFIX}shelved-owners`;

/** Stands for the UID of a shelved object. */
export const ON_SHELF = 'on-shelf';

export type ShelvedOwner = Omit<OwnerReference, 'uid'>;

export function noteShelvedOwners({ metadata }: KubeObject, owners: OwnerReference[]): void {
  if (owners.length === 0) return;
  const note = JSON.stringify(owners.map(({ uid: _uid, ...owner }) => owner));
  metadata.annotations = { ...metadata.annotations, [SHELVED_OWNERS]: note };
}

/** Each is in the object's namespace, or in none. */
export function shelvedOwnersOf({ metadata }: Pick<KubeObject, 'metadata'>): ShelvedOwner[] {
  const note = tryParseJson(metadata.annotations?.[SHELVED_OWNERS] ?? '[]');
  return Array.isArray(note) ? (note.filter(isJsonObject) as ShelvedOwner[]) : [];
}
