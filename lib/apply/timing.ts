// A rule's `timing` lets a copy end by the clock, earlier or later than its object in the source does.
import { equalJson } from '../base/json.ts';
import { isGoing } from '../copy/lingering.ts';
import { type Key, type KubeObject, keyOf, nameOf } from '../kube/objects.ts';
import type { ConvergeTools } from './attempt.ts';
import type { Channel } from './channel.ts';
import { identify, type Live, observe, readLive } from './copy.ts';
import { createCopy, plainCreation } from './create.ts';
import { deleteCopy, stillTerminating } from './delete.ts';
import { recheckDependents } from './dependencies.ts';
import type { Result } from './outcome.ts';
import { isStranded } from './stranded.ts';
import { lastBodyOf } from './tally.ts';
import { type Job, sharedPins, type WorkQueue } from './work.ts';

/** The target's object, if it has just been read. */
export type Read = { found: Live | undefined } | undefined;

/** What the key's turn does unless its copy stays. `standIn` takes the place of the source's object. */
type GoOn = (read: Read, standIn?: KubeObject) => Promise<Result>;

/** How a turn ends whose copy `isKept`. */
export const KEPT: Result = { result: 'unchanged' };

const NEVER = Number.POSITIVE_INFINITY;

/** Gives a key its turn by its rule's clock. `source` is undefined where the source has deleted the object. */
export async function onTime(
  tools: ConvergeTools,
  job: Job,
  source: KubeObject | undefined,
  earlier: Read,
  goOn: GoOn,
): Promise<Result> {
  const { group: channel, key, work } = job;
  const { timing } = channel.rule;
  const known = channel.inventory.get(key);
  if (!timing || (known.checked && !known.uid && !work.lostCopy)) return untimed(tools, job, goOn(earlier));
  const read = earlier ?? { found: await readLive(tools, job) };
  const live = read.found?.object;
  const copy = live ?? work.lostCopy;
  const stamp = read.found ? read.found.stamp : copy && identify(tools, channel, copy.metadata)?.[1];
  if (!copy || !stamp) return untimed(tools, job, goOn(read));

  const present = source && (source.metadata.uid ?? '') === stamp.uid ? source : undefined;
  // With its object gone, nothing tells whether a new selection would still take it.
  const isOfOldSelection = stamp.maker?.selection !== tools.ownership.maker.selection;
  if (!source && isOfOldSelection && channel.lists.unfinished?.newConfig) return untimed(tools, job, goOn(read));
  const running = present && !timing.hasEnded(present) ? present : undefined;
  const ended = running ? undefined : (present ?? lastBodyOf(job, copy));
  const isLost = !live || isGoing(live.metadata) || (!stamp.adopted && isStranded(job, live.metadata.uid));
  const now = timing.now?.() ?? tools.clock.now();
  // A lost copy of an object that goes on is made anew from that object.
  const schedule = isLost && running ? undefined : timing.schedule(copy, { running, ended, now });
  // An earlier event has found the object gone. Its DELETED event is on the way, and tells how it ended.
  const isAhead = !source && !ended && !isLost && !work.evict && work.body?.metadata.uid === stamp.uid;
  if (!schedule && isAhead && timing.mayOutlast(copy)) return { result: 'unchanged' };
  if (!schedule) return untimed(tools, job, goOn(read));
  const readAs = (object: KubeObject): Read => ({ found: live && { object, stamp } });
  if (schedule.is === 'over') return untimed(tools, job, goOn(readAs(schedule.copy), schedule.source));
  // Its name is needed for another object, or its Namespace must go.
  if ((source && !present) || work.evict) return untimed(tools, job, goOn(readAs(schedule.copy)));

  const keeps = schedule.is === 'outlasting' ? timing.keeps(namedAsInSource(job, copy)) : [];
  if (isLost) {
    // Should the create fail, this is all that the next try has to go by.
    work.lostCopy = schedule.copy;
    channel.timers.set(key, { at: NEVER, keeps });
    if (live && !(await deleteCopy(tools, job, live))) throw stillTerminating();
    await createCopy(tools, job, plainCreation(job, timing.successorOf(schedule.copy)), stamp);
    recheckDependents(tools, job, copy);
    // That turn sets its timer.
    tools.queue.add(channel, key, { lane: work.lane, verify: 'copy', pins: sharedPins(job) });
    return { result: 'created' };
  }
  const hasNews = !equalJson(schedule.copy.metadata, live.metadata);
  const noted = hasNews ? observe(tools, job, await tools.target.replace(channel.target, schedule.copy)).object : live;
  channel.timers.set(key, { at: schedule.until, keeps });
  return schedule.is === 'running' ? goOn(readAs(noted)) : { result: hasNews ? 'updated' : 'unchanged' };
}

/** Once a turn has left the key with no copy that is timed, what was kept for that copy can go too. */
export async function untimed(tools: ConvergeTools, job: Job, turn: Promise<Result>): Promise<Result> {
  const result = await turn;
  if (result === KEPT) return result;
  for (const ref of job.group.timers.take(job.key)?.keeps ?? []) {
    const channel = tools.channels.get(ref.resource);
    if (!channel || !(channel.timers.has(keyOf(ref)) || tools.queue.has(channel, keyOf(ref)))) continue;
    tools.queue.add(channel, keyOf(ref), {
      lane: job.work.lane,
      verify: 'copy',
      onDemand: true,
      pins: sharedPins(job),
    });
  }
  return result;
}

/** True where the copy of a deleted object stays, because a copy that outlasts its own object needs it. */
export async function isKept(tools: ConvergeTools, job: Job, live: KubeObject): Promise<boolean> {
  const { group: channel, key } = job;
  if (!channel.rule.canBeKept || job.work.evict || isGoing(live.metadata)) return false;
  const channels = tools.channels.all();
  const name = nameOf(key);
  const namespace = channel.rule.contains === 'namespace' ? name.name : name.namespace;
  // The news of a job's end comes just before that of its claim's, but on another watch.
  for (const other of channels.filter((each) => each !== channel && (each.rule.timing || each.rule.canBeKept?.with))) {
    const queued = tools.queue.keysOf(other).filter((each) => !namespace || nameOf(each).namespace === namespace);
    await Promise.all(queued.map((each) => tools.queue.runFirst(job, other, each)));
  }
  if (!channels.some(({ timers }) => timers.keep({ resource: channel.id, ...name }))) return false;
  channel.timers.set(key, { at: NEVER, keeps: channel.rule.canBeKept.with?.(namedAsInSource(job, live)) ?? [] });
  return true;
}

function namedAsInSource({ key }: Job, copy: KubeObject): KubeObject {
  return { ...copy, metadata: { ...copy.metadata, ...nameOf(key) } };
}

export function queueTimed(queue: WorkQueue, channel: Channel, keys: Key[]): void {
  for (const key of keys) queue.add(channel, key, { lane: 'live', verify: 'copy' });
}
