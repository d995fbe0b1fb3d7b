import { equalJson, type JsonObject, tryParseJson } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { LAST_APPLIED } from '../kube/well-known.ts';
import { managersOf } from '../profiles/common/managers.ts';
import { isAuthor } from '../profiles/standby/authors.ts';
import { MANIFEST_RULES } from '../profiles/standby/manifests.ts';
import { type Addition, additionsTo, FOR_NEXT_APPLY, marked, pathText } from './additions.ts';
import { type Found, isTooLargeToApply, labelOf, type Manifest, printedOf } from './manifests.ts';

const MOST_PATHS = 5;

/** What it takes, besides applying a manifest, to make an object that still exists as it was. */
export interface WayBack extends Pick<Manifest, 'gained' | 'documents' | 'needsReplace'> {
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

  // The same setting may have another path in each version.
  if (present.apiVersion !== manifest.object.apiVersion) {
    return {
      notes: [`${label} is recorded as ${present.apiVersion} at the end, so a field that it has gained may stay`],
    };
  }

  const leftovers = leftByApply(manifest, present, latest.object);
  const kept = leftovers.filter((addition) => isControllers(addition, latest.object));
  const permanent = leftovers
    .map(pathText)
    .filter((path) => MANIFEST_RULES[manifest.resource.id]?.permanent?.includes(path));
  const added = leftovers.filter((addition) => !kept.includes(addition) && !permanent.includes(pathText(addition)));
  const notes =
    kept.length > 0 ? [`${label} keeps ${listed(kept.map(pathText))}, which a controller has added since`] : [];
  if (permanent.length > 0) {
    notes.push(`${label} keeps ${listed(permanent)}, which no apply can change. To undo that, delete it first`);
  }
  if (added.length === 0) return { notes };

  const gained = added.map(pathText);
  // The first apply would freeze it, whatever it had left.
  const freezes = manifest.object.immutable && added.some(({ path }) => path[0] !== 'metadata');
  if (freezes || added.some(({ is }) => is === 'ambiguous')) return { notes, gained, needsReplace: true };
  const documents = documentsToRemove(manifest, added);
  return documents.some(isTooLargeToApply) ? { notes, gained, needsReplace: true } : { notes, gained, documents };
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
 * The last document is always the object as it was, and has a null only where that means "absent" to every reader.
 * Those before it are steps. Each must be valid, and the first must be able to create the object, which may be gone.
 */
function documentsToRemove({ resource, object }: Found, additions: Addition[]): KubeObject[] {
  const only = (...sorts: Addition['is'][]): Addition[] => additions.filter(({ is }) => sorts.includes(is));
  // A step may hold a Pod template that never existed: the old one with an added item, or with an empty key.
  const pause = only('item', 'key').some(({ path }) => path[0] === 'spec') && MANIFEST_RULES[resource.id]?.pause;
  const asStep = (step: KubeObject): KubeObject =>
    pause ? { ...step, spec: { ...(step.spec as JsonObject), ...pause } } : step;

  if (only('item').length > 0) {
    // A rival goes as the old value comes back. The rest goes in one write, since an added container may mount an added
    // volume. The marks cannot come first, because a create refuses them.
    const last = marked(object, only('rival'), null);
    return [asStep(last), asStep(marked(last, only('item', 'field', 'key'), FOR_NEXT_APPLY)), last];
  }
  const last = marked(object, only('rival', 'field'), null);
  return only('key').length > 0 ? [asStep(marked(last, only('key'), null)), last] : [last];
}

export function listed(paths: string[]): string {
  return paths.slice(0, MOST_PATHS).join(', ') + (paths.length > MOST_PATHS ? ' and more' : '');
}
