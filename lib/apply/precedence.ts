// Keys are applied in any order, except where one object's write changes what the target does with a later one.
import type { Key, KubeObject } from '../kube/objects.ts';
import type { Channel } from './channel.ts';
import type { Job, WorkQueue } from './work.ts';

/** For each channel, oldest first, the queued keys whose rule says `goesAhead`. */
const ahead = new WeakMap<Channel, Set<Key>>();

/** Call it once a change from the source has been queued. */
export function notePrecedence(queue: WorkQueue, channel: Channel, key: Key, object: KubeObject): void {
  if (!channel.rule.goesAhead?.(object)) return;
  const keys = ahead.get(channel) ?? new Set();
  for (const earlier of keys) {
    if (queue.has(channel, earlier)) break;
    keys.delete(earlier);
  }
  ahead.set(channel, keys.add(key));
}

/** Waits for the changes that a job's create must not overtake. */
export async function awaitPrecedence(queue: WorkQueue, job: Job): Promise<void> {
  const keys = ahead.get(job.group);
  if (!keys?.size || keys.has(job.key)) return;
  for (const key of [...keys]) {
    if (queue.has(job.group, key)) await queue.runFirst(job, job.group, key);
    if (!queue.has(job.group, key)) keys.delete(key);
  }
}
