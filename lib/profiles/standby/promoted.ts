import { cloneJson } from '../../base/json.ts';
import { LEFT_OUT_LABEL, PREFIX, SYNC_LABEL } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { dropAnchor } from './anchor.ts';
import { restoreFinalizers } from './authors.ts';
import { FINISHED, HOLDS } from './holds.ts';

/** Undoes, in place, what holds a copy back, and says what that restores. */
export function releaseHolds(resource: string, copy: KubeObject): string[] {
  return (HOLDS.get(resource) ?? []).flatMap((hold) => hold.release(copy) ?? []);
}

/** Makes a copy, in place, what its author wrote, with no trace of the sync. It says what that restores. */
export function restoreCopy(resource: string, copy: KubeObject): string[] {
  const restored = releaseHolds(resource, copy);
  if (restoreFinalizers(copy)) restored.push('finalizers');
  dropAnchor(copy);
  const { labels, annotations = {} } = copy.metadata;
  delete labels?.[SYNC_LABEL];
  delete labels?.[LEFT_OUT_LABEL];
  for (const key of Object.keys(annotations)) if (key.startsWith(PREFIX) && key !== FINISHED) delete annotations[key];
  return restored;
}

/** A standby's copy as it would be after promotion. */
export function asPromoted(resource: string, copy: KubeObject): KubeObject {
  const promoted = cloneJson(copy);
  restoreCopy(resource, promoted);
  return promoted;
}
