import { equalJson } from '../../base/json.ts';
import { fieldChanges } from '../../copy/changes.ts';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { LAST_APPLIED } from '../../kube/well-known.ts';

/** Bookkeeping, and the lists that a shared ServiceAccount gains without being adopted. */
const isIncidental = (path: string): boolean =>
  path.includes(PREFIX) ||
  path.includes(LAST_APPLIED) ||
  /^(imagePullSecrets|secrets|metadata\.ownerReferences)\b/.test(path);

/** The fields that the source sets on an object, and that the target's own object of that name does not have. */
export function lackingFields(desired: KubeObject, live: KubeObject): string[] {
  const isSet = (value: unknown): boolean => value !== undefined && !equalJson(value, {});
  return fieldChanges(live, desired, false).flatMap(({ path, to }) => (isSet(to) && !isIncidental(path) ? [path] : []));
}
