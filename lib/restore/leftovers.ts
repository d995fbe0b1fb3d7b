import { equalJson, tryParseJson } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { LAST_APPLIED } from '../kube/well-known.ts';
import { managersOf } from '../profiles/common/managers.ts';
import { isAuthor } from '../profiles/standby/authors.ts';
import { type Addition, additionsTo, pathText, withRemovals } from './additions.ts';
import { type Found, isTooLargeToApply, labelOf, type Manifest, printedOf } from './manifests.ts';

const MOST_PATHS = 5;

/** What it takes, besides applying a manifest, to make an object that still exists as it was. */
export interface WayBack extends Pick<Manifest, 'steps' | 'needsReplace'> {
  notes: string[];
}

/** `latest` is the object at the recording's end, if it exists then. */
export function wayBack(manifest: Manifest, latest: Found | undefined): WayBack {
  if (!latest) return { notes: [] };
  const label = labelOf(manifest);
  if (latest.object.metadata.deletionTimestamp) {
    return { notes: [`${label} was still being deleted at the recording's end. Apply this once it has gone`] };
  }
  const present = printedOf(latest, true);
  if (!present || equalJson(present, manifest.object)) return { notes: [] };
  const isFrozen = present.immutable && !equalJson({ ...present, metadata: {} }, { ...manifest.object, metadata: {} });
  if (isFrozen) return { notes: [`${label} is immutable at the recording's end. Delete it before you apply this`] };

  const leftovers = leftByApply(manifest, present, latest.object);
  const kept = leftovers.filter((addition) => isControllers(addition, latest.object));
  const added = leftovers.filter((addition) => !kept.includes(addition));
  const notes = kept.length > 0 ? [`${label} keeps ${listed(kept)}, which a controller has added since`] : [];
  if (added.length === 0) return { notes };

  const isTooLarge = isTooLargeToApply({ ...withRemovals(manifest.object, added), metadata: manifest.object.metadata });
  if (isTooLarge || added.some(({ is }) => is === 'ambiguous')) {
    notes.push(`${label} has since changed in ${listed(added)}, which only "kubectl replace" can undo`);
    return { notes, needsReplace: true };
  }
  const how = added.every(({ is }) => is === 'key') ? '' : '. That needs an apply without --server-side';
  notes.push(`${label} has since gained ${listed(added)}, so it is printed in steps that remove that${how}`);
  return { notes, steps: stepsToRemove(manifest.object, added) };
}

/** An apply removes by itself only what the last apply set. */
function leftByApply(manifest: Manifest, present: KubeObject, { metadata }: KubeObject): Addition[] {
  const applied = tryParseJson(metadata.annotations?.[LAST_APPLIED] ?? '') as KubeObject | undefined;
  const removed = new Set(applied?.metadata ? additionsTo(manifest, applied).map(pathText) : []);
  return additionsTo(manifest, present).filter(
    (addition) => addition.is === 'ambiguous' || !removed.has(pathText(addition)),
  );
}

/** Such a field is no damage, and may be the only link to something real: a volume's claim, or a cloud resource's id. */
function isControllers({ path }: Addition, object: KubeObject): boolean {
  const owners = managersOf(object, ...path);
  return owners.length > 0 && owners.every((owner) => owner.manager?.startsWith('kube-') || !isAuthor(owner, object));
}

/**
 * What to apply before the manifest itself, which leaves kubectl a clean record and drops any empty key. The object may be
 * gone by then, so the first step must be able to create it: a create ignores a null field, but may store a null key as
 * an empty string, and refuses `$patch`. Each step must also leave the object valid: a rival goes as the old value
 * comes back, and other fields not before the items, since an added container may mount an added volume.
 */
function stepsToRemove(manifest: KubeObject, additions: Addition[]): KubeObject[] {
  const only = (...sorts: Addition['is'][]): Addition[] => additions.filter(({ is }) => sorts.includes(is));
  const [items, nulls] = [only('item'), only('rival', 'field', 'key')];
  const first = items.length > 0 ? only('rival') : only('rival', 'field');
  const steps = [first, items.length > 0 && [...first, ...items], nulls.length > first.length && nulls];
  return steps.flatMap((step) => (step ? withRemovals(manifest, step) : []));
}

function listed(additions: Addition[]): string {
  return additions.slice(0, MOST_PATHS).map(pathText).join(', ') + (additions.length > MOST_PATHS ? ' and more' : '');
}
