import { parsePointer } from '../../base/pointer.ts';
import type { SyncConfig } from '../../config/types.ts';
import { keepField } from '../../copy/merge.ts';
import { PREFIX, readStamp } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { managersOf } from '../common/managers.ts';
import { controllerOf } from '../common/metadata.ts';
import { isFinished as hasPodEnded } from '../common/pod-types.ts';
import type { Hold, KindRule } from '../types.ts';
import { isAuthor } from './authors.ts';
import { hasEnded } from './finished-jobs.ts';
import { isFinished, isGated } from './holds.ts';
import { stopContainers } from './stopped-pods.ts';

/** What a failback adds to a kind's rule, since its target was production once. */
export const OLD_CLUSTER_RULES: Record<string, (rule: KindRule) => KindRule> = {
  'jobs.batch': (rule) => ({
    ...rule,
    // After the CronJobs, which then make no more.
    rank: 11,
    // An old cluster's control plane makes up for its CronJobs' missed runs as soon as it is back.
    isRunUnderWay: (job) => controllerOf(job)?.kind === 'CronJob' && !hasEnded(job),
  }),
  pods: (rule) => ({
    ...rule,
    // A Pod that has started cannot wait for promotion. It goes, as those of a Deployment do, and a gated one comes.
    recreatesAdopted: true,
    mustRecreate: (desired, live) =>
      (hasPodEnded(live) && !isFinished(desired)) || !!rule.mustRecreate?.(desired, live),
  }),
};

/** A failback's source still has the forward sync's copy of whatever the promotion left out. That is not production. */
export function whyNotPromoted(
  { standby }: SyncConfig,
  resource: string,
  { metadata }: KubeObject,
): string | undefined {
  return standby.failback && readStamp(standby.failback.of, resource, metadata) && 'the promotion left it out';
}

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

/** Holds an object that already runs. */
export function holdInPlace(holds: Hold[], live: KubeObject): void {
  if (live.kind === 'Pod') {
    if (!isGated(live) && !hasPodEnded(live)) stopContainers(live);
    return;
  }
  // Holding it twice would note the held values in place of the real ones.
  for (const hold of holds) hold.release(live);
  for (const hold of holds) hold.apply(live);
}
