import { parsePointer } from '../../base/pointer.ts';
import { keepField } from '../../copy/merge.ts';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { managersOf } from '../common/managers.ts';
import { controllerOf } from '../common/metadata.ts';
import type { Hold, KindRule } from '../types.ts';
import { isAuthor } from './authors.ts';
import { hasEnded } from './finished-jobs.ts';

/** An old cluster's control plane makes up for its CronJobs' missed runs as soon as it is back. */
export const oldClusterJobRule: KindRule = {
  // After the CronJobs, which then make no more.
  rank: 11,
  isRunUnderWay: (job) => controllerOf(job)?.kind === 'CronJob' && !hasEnded(job),
};

/**
 * Takes off `next` the labels and annotations that people once wrote in this cluster, and have removed in the source
 * since. Any other sync keeps them, as the target's own. Those of the target's controllers stay, as do `kept` fields.
 */
export function dropRemovedMetadata(next: KubeObject, live: KubeObject, desired: KubeObject, kept: string[]): void {
  for (const field of ['labels', 'annotations'] as const) {
    const present = next.metadata[field] ?? {};
    for (const key of Object.keys(present)) {
      if (desired.metadata[field]?.[key] !== undefined || key.startsWith(PREFIX)) continue;
      const managers = managersOf(live, 'metadata', field, key);
      if (managers.length > 0 && managers.every((entry) => isAuthor(entry, live))) delete present[key];
    }
  }
  for (const pointer of kept) if (pointer.startsWith('/metadata/')) keepField(next, live, parsePointer(pointer));
}

/** Holds an object that already runs. A Pod cannot be: no gate may be added to one. */
export function holdInPlace(holds: Hold[], live: KubeObject): void {
  if (live.kind === 'Pod') return;
  // Holding it twice would note the held values in place of the real ones.
  for (const hold of holds) hold.release(live);
  for (const hold of holds) hold.apply(live);
}
