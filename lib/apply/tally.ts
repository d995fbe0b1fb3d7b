import { readAnyStamp } from '../copy/stamp.ts';
import type { Position } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { judge } from '../plan/judge.ts';
import type { Pipeline } from '../rules/types.ts';
import type { Job } from './work.ts';

/** The object of this copy as it was when the source deleted it, if that was seen. */
export function lastBodyOf({ group: channel, work }: Job, copy: KubeObject): KubeObject | undefined {
  // A terminating body comes just before the DELETED event, and may be the one that finds the object gone.
  const last = work.lastBody ?? (work.body?.metadata.deletionTimestamp ? work.body : undefined);
  // Several objects of one name may have come and gone since the copy was made.
  return last?.metadata.uid === readAnyStamp(channel.id, copy.metadata)?.uid ? last : undefined;
}

/** Adds an object that has left the source to the sums that its rule keeps. `copy` is the copy as it last was, if any. */
export function tallyDeparture({ baseline }: { baseline?: Position }, job: Job, copy?: KubeObject): void {
  const channel = job.group;
  for (const [name, count] of Object.entries(channel.rule.tally?.(copy, baseline, copy && lastBodyOf(job, copy)) ?? {}))
    if (count) channel.tally[name] = (channel.tally[name] ?? 0) + count;
}

/** For an object that never had a copy: it was refused, or came and went before its turn, or was not selected at all. */
export async function tallyUncopied(tools: { baseline?: Position; pipeline: Pipeline }, job: Job): Promise<void> {
  const [{ planned }, { lastBody }] = [job.group, job.work];
  // One on which a selector fails may have been wanted.
  const judged = planned && lastBody && (await judge(tools.pipeline, planned, lastBody).catch(() => undefined));
  if (!judged || judged.is === 'selected') tallyDeparture(tools, job);
}
