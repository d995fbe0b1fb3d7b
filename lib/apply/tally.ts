import type { Position } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Job } from './work.ts';

/** Adds an object that has left the source to the sums that its rule keeps. `copy` is the copy as it last was, if any. */
export function tallyDeparture(
  { baseline }: { baseline?: Position },
  { group: channel }: Job,
  copy?: KubeObject,
): void {
  for (const [name, count] of Object.entries(channel.rule.tally?.(copy, baseline?.version) ?? {}))
    if (count) channel.tally[name] = (channel.tally[name] ?? 0) + count;
}
