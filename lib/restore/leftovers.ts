import { equalJson, tryParseJson } from '../base/json.ts';
import { fieldChanges } from '../copy/changes.ts';
import type { KubeObject } from '../kube/objects.ts';
import { LAST_APPLIED } from '../kube/well-known.ts';
import { type Found, labelOf, type Manifest, manifestOf } from './manifests.ts';

const MOST_PATHS = 5;

/** What will keep `kubectl apply` from making an object as it was, given how it is at the recording's end. */
export function obstacleTo(manifest: Manifest, latest: Found): string | undefined {
  const label = labelOf(manifest);
  if (latest.object.metadata.deletionTimestamp) {
    return `${label} was still being deleted at the recording's end. Apply this once it has gone`;
  }
  const present = manifestOf(latest, true);
  if ('reason' in present || equalJson(present.object, manifest.object)) return undefined;
  if (present.object.immutable) return `${label} is immutable at the recording's end. Delete it before you apply this`;
  // An apply removes only the fields that an earlier apply set.
  const applied = tryParseJson(latest.object.metadata.annotations?.[LAST_APPLIED] ?? '') as KubeObject | undefined;
  const removed = applied?.metadata ? addedPaths(manifest.object, applied) : [];
  const paths = addedPaths(manifest.object, present.object).filter((path) => !removed.includes(path));
  if (paths.length === 0) return undefined;
  const named = paths.slice(0, MOST_PATHS).join(', ') + (paths.length > MOST_PATHS ? ' and more' : '');
  return `${label} has since gained ${named}, which "kubectl apply" leaves in place. To remove them, export this object alone into "kubectl replace -f -"`;
}

function addedPaths(before: KubeObject, after: KubeObject): string[] {
  return fieldChanges(before, after, false).flatMap(({ path, from }) => (from === undefined ? path : []));
}
