import { equalJson, getField, isJsonObject, tryParseJson } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { LAST_APPLIED } from '../kube/well-known.ts';
import { MERGED_LISTS } from '../profiles/standby/manifests.ts';
import { type Found, labelOf, type Manifest, manifestOf } from './manifests.ts';

const MOST_PATHS = 5;

export interface Obstacle {
  note: string;
  needsReplace?: true;
}

/**
 * What will keep `kubectl apply` from making an object as it was, given how it is at the recording's end. A null in the
 * manifest would remove a field, but a server-side apply and `kubectl create` store one in a map as an empty string.
 */
export function obstacleTo(manifest: Manifest, latest: Found): Obstacle | undefined {
  const label = labelOf(manifest);
  if (latest.object.metadata.deletionTimestamp) {
    return { note: `${label} was still being deleted at the recording's end. Apply this once it has gone` };
  }
  const present = manifestOf(latest, true);
  if ('reason' in present || equalJson(present.object, manifest.object)) return undefined;
  if (present.object.immutable)
    return { note: `${label} is immutable at the recording's end. Delete it before you apply this` };
  // An apply removes only the fields that an earlier apply set.
  const applied = tryParseJson(latest.object.metadata.annotations?.[LAST_APPLIED] ?? '') as KubeObject | undefined;
  const removed = applied?.metadata ? addedPaths(manifest, applied) : [];
  const paths = addedPaths(manifest, present.object).filter((path) => !removed.includes(path));
  if (paths.length === 0) return undefined;
  const named = paths.slice(0, MOST_PATHS).join(', ') + (paths.length > MOST_PATHS ? ' and more' : '');
  const note = `${label} has since gained ${named}, which "kubectl apply" leaves in place and "kubectl replace" removes`;
  return { note, needsReplace: true };
}

function addedPaths({ resource, object }: Manifest, later: KubeObject): string[] {
  function* added(before: unknown, after: unknown, path: string, field: string): Generator<string> {
    if (before === undefined) yield path;
    else if (isJsonObject(before) && isJsonObject(after)) {
      for (const [key, value] of Object.entries(after))
        yield* added(getField(before, key), value, path ? `${path}.${key}` : key, key);
    } else if (Array.isArray(before) && Array.isArray(after) && isBuiltInGroup(resource.group)) {
      const idOf = (item: unknown): unknown =>
        isJsonObject(item)
          ? MERGED_LISTS.get(field)
              ?.map((key) => item[key])
              .find(Boolean)
          : undefined;
      for (const item of after.filter(idOf)) {
        const old = before.find((each) => idOf(each) === idOf(item));
        yield* added(old, item, `${path}[${idOf(item)}]`, '');
      }
    }
  }
  // kubectl adds an annotation of its own, so it never removes them all at once.
  return [...added({ ...object, metadata: { annotations: {}, ...object.metadata } }, later, '', '')];
}
