import { readAnyStamp, type Stamp, SYNC_LABEL, shortHash, UNFINISHED } from '../copy/stamp.ts';
import { compareVersions, type KubeObject } from '../kube/objects.ts';
import { restoredSource } from '../plan/halt.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import { isOnShelf } from '../shelf/view.ts';
import { type Attempt, type ConvergeTools, create, halfMade, update } from './attempt.ts';
import { checkBreaks } from './broken-holds.ts';
import { type Live, observe, readLive } from './copy.ts';
import { stillTerminating } from './delete.ts';
import { Dependencies, isNamespaceTerminating, mayLackDependency } from './dependencies.ts';
import type { Desired } from './desired.ts';
import { isRefusal, NeedsFreshRead, Raced } from './failures.ts';
import { holdUnadopted, predatesFailover, wentOver } from './leftovers.ts';
import { whenRestorable } from './obstacles.ts';
import type { Result } from './outcome.ts';
import { Park } from './parking.ts';
import { displace, mustLeaveShelf, readBehindShelf } from './shelving.ts';
import { strayNamespaceStamp } from './stray-namespace.ts';
import { updateCopy } from './update.ts';
import type { Job } from './work.ts';

/** Creates, updates or replaces the copy of a selected object. `read` is the target's object, if just read. */
export async function converge(
  tools: ConvergeTools,
  job: Job,
  desired: Desired,
  isFresh: boolean,
  read: { found: Live | undefined } | undefined,
): Promise<Result> {
  const { group: channel, key, work } = job;
  const { uid = '', resourceVersion: version = '' } = desired.source.metadata;
  await whenRestorable(job);
  const dependencies = new Dependencies(tools, job, desired.source, isFresh);
  if (channel.rule.needsNothingMore && channel.inventory.get(key).sourceUid === uid) {
    read ??= { found: await readLive(tools, job) };
  }
  const present = read?.found?.stamp?.uid === uid ? read.found.object : undefined;
  if (!present || !channel.rule.needsNothingMore?.(present)) await dependencies.meetNeeds();
  await channel.rule.resolve?.(desired.copy, dependencies.ruleContext());
  const resolved = dependencies.answers.length > 0 ? shortHash(dependencies.answers.join(), 8) : '';
  const maker = { ...tools.ownership.maker, via: desired.via };
  const { altered } = desired;
  const stamp = { uid, version, hash: desired.hash + resolved, adopted: false, standIn: false, altered, maker };
  const attempt = { tools, job, desired, dependencies, stamp };

  const mustRead = channel.inventory.get(key).uid !== undefined || work.verify === 'copy';
  const live = read ? read.found : mustRead ? await readLive(tools, job) : undefined;
  if (live?.stamp && compareVersions(live.stamp.version, version) > 0) {
    if (!isFresh) throw new NeedsFreshRead();
    // A restore that raised the cluster's version shows only here, in an object that is older than its copy.
    // A resync accepts that: its list is a first list, and what it could not write is parked.
    const isOlder = live.stamp.uid === uid && !live.stamp.hash.startsWith(desired.hash);
    const isNews = work.fromList && channel.lists.hasFirst && !channel.parking.get(key);
    if (isOlder && isNews && tools.profile.stopsOnDiscontinuity) throw restoredSource(tools.sync.name);
  }
  try {
    const done = await write(attempt, live);
    checkBreaks(tools, job);
    const made = halfMade.get(job);
    halfMade.delete(job);
    return made && done.result === 'updated' ? { result: made } : done;
  } catch (error) {
    if (job.failures === 0 && mayLackDependency(error) && dependencies.doubtNeeds())
      throw new Raced('a need is missing');
    if (isNamespaceTerminating(error)) {
      dependencies.doubtNeeds();
      throw new Raced(error.message);
    }
    throw error;
  }
}

function write(attempt: Attempt, live: Live | undefined): Promise<Result> {
  const { job } = attempt;
  if (!live) return create(attempt, job.work.lostCopy);
  if (live.stamp && mustLeaveShelf(job, live.object)) return makeLive(attempt, live.object);
  const isShelved = isOnShelf(live.object.metadata);
  const isBesideForeign = job.group.rule.shelf?.besideForeign && (live.stamp ? isShelved : !isShelved);
  if (isBesideForeign) return shelveBeside(attempt, live);
  return live.stamp ? update(attempt, live) : meetUnowned(attempt, live.object);
}

/** The entry goes last, so that a refusal of the object loses nothing. */
async function makeLive(attempt: Attempt, shelved: KubeObject): Promise<Result> {
  const { tools, job } = attempt;
  const isTaken = (await readBehindShelf(tools, job)) !== undefined;
  if (!isTaken) await create(attempt);
  const { uid, resourceVersion } = shelved.metadata;
  await tools.target.delete(job.group.target, shelved.metadata, { preconditions: { uid, resourceVersion } });
  // What it owns can now name its UID.
  tools.requestAudit();
  return isTaken ? write(attempt, await readLive(tools, job)) : { result: 'created' };
}

/** Keeps a copy on the shelf although the target has, or may have, its own object of that name. */
async function shelveBeside(attempt: Attempt, live: Live): Promise<Result> {
  const { tools, job, dependencies } = attempt;
  const result = await (live.stamp ? update(attempt, live) : create(attempt));
  if (!(await displace(tools, job, dependencies.ruleContext()))) return result;
  tools.emit({
    type: 'note',
    text: `${job.group.id} ${job.key} is shelved until promotion, since its backend is held`,
  });
  // The entry is now all that is left of the target's own object, so a removal must leave it.
  const shelved = await readLive(tools, job);
  const stamp = { ...attempt.stamp, adopted: true };
  if (shelved?.stamp) await updateCopy(tools, job, attempt.desired.copy, shelved.object, stamp, 'change');
  return result.result === 'unchanged' ? { result: 'updated' } : result;
}

/** The target has an object of that name which is not this key's copy. */
async function meetUnowned(attempt: Attempt, live: KubeObject): Promise<Result> {
  const { tools, job, desired } = attempt;
  const { group: channel, key } = job;
  const { rule } = channel;
  const { onConflict, name: sync } = tools.sync;
  const skip = (): Result => {
    channel.inventory.get(key).servesHash = desired.hash;
    return { result: 'skipped' };
  };

  const ours = tools.ownership.stampOf(channel.target, live.metadata);
  // A controller in the target made it for one of our copies, just before we did, and would again if it were deleted.
  const owners = new Set(desired.copy.metadata.ownerReferences?.map(({ uid }) => uid));
  const descends = live.metadata.ownerReferences?.some(({ uid }) => owners.has(uid));
  const isUnclaimed = !ours && live.metadata.labels?.[SYNC_LABEL] === undefined;
  if (
    (descends && !ours && tools.profile.finishesDeletes) ||
    (isUnclaimed && (await rule.wasMadeForCopy?.(live, attempt.dependencies.ruleContext())))
  ) {
    const origin = { resource: channel.id, key };
    return update(attempt, { object: live, stamp: { ...attempt.stamp, hash: UNFINISHED, sourceId: '', origin } });
  }
  if (strayNamespaceStamp(tools, job, live)) return update(attempt, { object: live, stamp: ours });
  const renamed = onConflict === 'adopt' && !ours ? stampBeforeRename(attempt, live) : undefined;
  if (renamed) return update(attempt, { object: live, stamp: renamed });
  if ((rule.isShared?.(live) || desired.pulled) && !adoptsAnyway(attempt, live)) {
    if (live.metadata.deletionTimestamp) throw stillTerminating();
    const amended = rule.amendShared?.(desired.copy, live);
    if (amended) observe(tools, job, await tools.target.replace(channel.target, amended));
    const result = skip();
    return amended ? { result: 'updated' } : result;
  }
  if (ours) {
    const cause = `its place in the target is taken by the copy of ${ours.origin.resource} ${ours.origin.key}`;
    throw new Park({ reason: 'conflict', cause });
  }

  if (onConflict === 'skip') return skip();
  if (await predatesFailover(tools, desired.source)) {
    const place = live.metadata.namespace ? `in ${live.metadata.namespace}` : 'cluster-wide';
    tools.note(`objects ${place} that each cluster had of its own before the failover are left alone`);
    return skip();
  }
  const otherSync = live.metadata.labels?.[SYNC_LABEL];
  const isOtherSyncs = readAnyStamp(channel.target.id, live.metadata) !== undefined;
  if (onConflict === 'adopt' && !isOtherSyncs) {
    if (live.metadata.deletionTimestamp) throw stillTerminating();
    return update(attempt, { object: live, stamp: undefined }).catch(async (error: unknown) => {
      if (tools.sync.standby.failback && (error instanceof Park || isRefusal(error))) await holdUnadopted(tools, job);
      throw error;
    });
  }
  const cause = isOtherSyncs
    ? `the target's object of that name is a copy made by ${otherSync === sync ? 'a sync of the same name from another source' : `the sync ${otherSync}`}`
    : 'the target already has an object of that name, which this sync did not create. Delete it, or set onConflict to skip or adopt';
  throw new Park({ reason: 'conflict', cause });
}

/** Whether to adopt an object that could be used as it is. If not, it notes what the standby goes without. */
function adoptsAnyway({ tools, job: { group: channel, key }, desired }: Attempt, live: KubeObject): boolean {
  const isAdopting = tools.sync.onConflict === 'adopt';
  const mayAdopt = isAdopting && !readAnyStamp(channel.target.id, live.metadata) && !controllerOf(live);
  const standsIn = (why: string): false => {
    tools.note(`${channel.id} ${key}: the target's own is used as it is, ${why}`);
    return false;
  };
  if (channel.rule.isShared?.(live)) {
    // It may lack nothing, and yet have a label that was removed since the failover.
    if (mayAdopt && channel.rule.lacking && wentOver(tools.sync, desired.source.metadata)) return true;
    const lacking = channel.rule.lacking?.(desired.copy, live) ?? [];
    if (lacking.length === 0 || mayAdopt) return lacking.length > 0;
    return standsIn(
      `and lacks the source's ${lacking.slice(0, 3).join(', ')}${isAdopting ? '' : '. Set them there, or set "onConflict: adopt"'}`,
    );
  }
  // What is cluster-wide, such as a class or a definition, serves more than this sync's copies.
  if (mayAdopt && channel.target.namespaced) return true;
  return isAdopting && standsIn('since copies only depend on it and it serves others too');
}

/** The stamp of this key's copy under the sync's old name, if it may be taken over now. */
function stampBeforeRename({ tools, job: { group: channel, key } }: Attempt, live: KubeObject): Stamp | undefined {
  // Only at a start, a changed config or a resync. Otherwise two syncs that both adopt would take it in turns for ever.
  const list = channel.lists.unfinished;
  const isStarting = (list?.verifyAfter === '0' && !list.audit) || channel.parking.get(key)?.reason === 'waiting';
  const stamp = isStarting ? tools.ownership.stampBeforeRename(channel.target, live.metadata) : undefined;
  return stamp?.origin.resource === channel.id && stamp.origin.key === key ? stamp : undefined;
}
