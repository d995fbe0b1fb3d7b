import type { SyncConfig } from '../config/types.ts';
import { isGoing } from '../copy/lingering.ts';
import { readAnyStamp, type Stamp, SYNC_LABEL, shortHash, UNFINISHED } from '../copy/stamp.ts';
import { ApiError, hasCode, type Position } from '../kube/api.ts';
import { compareVersions, type KubeObject } from '../kube/objects.ts';
import { restoredSource } from '../plan/halt.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import type { CreateContext } from '../profiles/types.ts';
import { isOnShelf } from '../shelf/view.ts';
import { checkBreaks } from './broken-holds.ts';
import { type Live, observe, readLive } from './copy.ts';
import { type Creation, createCopy, prepareCreation } from './create.ts';
import { type DeleteTools, deleteCopy, stillTerminating } from './delete.ts';
import {
  Dependencies,
  type DependencyTools,
  isNamespaceTerminating,
  mayLackDependency,
  recheckDependents,
} from './dependencies.ts';
import type { Desired } from './desired.ts';
import { NeedsFreshRead, Raced } from './failures.ts';
import { byNewConfig, type Guard } from './guard.ts';
import { predatesFailover } from './leftovers.ts';
import { whenRestorable } from './obstacles.ts';
import type { Result } from './outcome.ts';
import type { NewStamp } from './ownership.ts';
import { Park } from './parking.ts';
import { awaitPrecedence } from './precedence.ts';
import { displace, mustLeaveShelf, readBehindShelf } from './shelving.ts';
import { isStranded } from './stranded.ts';
import { strayNamespaceStamp } from './stray-namespace.ts';
import { tallyDeparture } from './tally.ts';
import { countRepair, type UpdateTools, updateCopy } from './update.ts';
import type { Job } from './work.ts';

export interface ConvergeTools extends UpdateTools, DeleteTools, Omit<DependencyTools, 'target'> {
  sync: Pick<SyncConfig, 'name' | 'onConflict' | 'standby'>;
  guard: Guard;
  /** Where the source stood when its first list began. */
  baseline: Position | undefined;
  requestAudit(): void;
  note(text: string): void;
}

const STOP_IT = 'Stop that controller, or leave the object out of the sync';

/** Jobs whose POST landed before a later write failed. The retry is an update, but is reported as the create. */
const halfMade = new WeakMap<Job, 'created' | 'recreated'>();

/** One attempt to write one object. */
interface Attempt {
  tools: ConvergeTools;
  job: Job;
  desired: Desired;
  dependencies: Dependencies;
  stamp: NewStamp;
}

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
  const stamp = { uid, version, hash: desired.hash + resolved, adopted: false, standIn: false, maker };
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

function createContext({ tools, job, dependencies, stamp }: Attempt, previous?: KubeObject): CreateContext {
  const lostUid = job.work.lostUid ?? job.group.parking.get(job.key)?.lostUid;
  const { baseline } = tools;
  return Object.assign(dependencies.ruleContext(), { baseline, lost: lostUid === stamp.uid, previous });
}

async function create(attempt: Attempt, previous?: KubeObject, prepared?: Creation): Promise<Result> {
  const { tools, job, desired, stamp } = attempt;
  if (!prepared) tools.ownership.checkCreate(job.group);
  await awaitPrecedence(tools.queue, job);
  const ruleContext = createContext(attempt, previous);
  if (ruleContext.lost && !prepared) countRepair(tools, job, 'deleting it', STOP_IT);
  const creation = prepared ?? (await prepareCreation(job, desired.copy, ruleContext));
  try {
    await createCopy(tools, job, creation, stamp, ruleContext);
  } catch (error) {
    if (job.group.inventory.peek(job.key)?.uid) halfMade.set(job, prepared ? 'recreated' : 'created');
    throw error;
  }
  recheckDependents(tools, job, desired.source);
  // The new copy has a new UID and no contents, so copies that were inside it or refer to it need an audit.
  if (ruleContext.lost && (tools.profile.remapsOwners || job.group.rule.contains)) tools.requestAudit();
  return { result: 'created' };
}

/** Deletes the object in the way and creates the copy. Whatever can be foreseen to stop the create comes first. */
async function replace(attempt: Attempt, live: KubeObject, needsAudit = false): Promise<Result> {
  const { tools, job, desired } = attempt;
  const isTerminating = isGoing(live.metadata);
  await attempt.dependencies.meetNeeds();
  const creation = await prepareCreation(job, desired.copy, createContext(attempt, live));
  const known = job.group.inventory.get(job.key);
  if (known.hash === attempt.stamp.hash && known.sourceUid === attempt.stamp.uid)
    countRepair(tools, job, 'spoiling it', STOP_IT);
  const because = known.sourceUid === attempt.stamp.uid ? byNewConfig(tools.profile, job) : undefined;
  if (!isTerminating && !job.group.rule.holdsNothing?.(live)) tools.guard.admit(job, live, 'recreated', because);
  // Only after the guard has agreed: an audit would find a held copy again, and ask for another audit for ever.
  if (needsAudit) tools.requestAudit();
  const isOfEarlierObject = known.sourceUid !== attempt.stamp.uid && known.hash !== undefined;
  if (!(await deleteCopy(tools, job, live))) throw stillTerminating();
  if (isOfEarlierObject) tallyDeparture(tools, job, live);
  await create(attempt, live, creation);
  return { result: 'recreated' };
}

async function update(attempt: Attempt, { object: live, stamp: present }: Live): Promise<Result> {
  const { tools, job, desired } = attempt;
  const { rule } = job.group;
  const stamp = { ...attempt.stamp, adopted: present?.adopted ?? true };
  const isSameObject = present?.uid === stamp.uid;
  if (isGoing(live.metadata) || (!stamp.adopted && isStranded(job, live.metadata.uid))) {
    if (isSameObject) job.work.lostUid = stamp.uid;
    return replace(attempt, live);
  }
  const isUnchanged = isSameObject && present.hash === stamp.hash && !rule.isStale?.(desired.copy, live);
  if (isUnchanged && !tools.profile.repairsDrift) return { result: 'unchanged' };

  // An object that returns while its delete is held takes over the copy, so that nothing is left to approve.
  const parked = job.group.parking.get(job.key);
  const hasReturned = parked?.reason === 'held' && !parked.recreate;
  const staysInPlace = hasReturned || present?.standIn || rule.onNewUid === 'update' || rule.contains;
  const isNewObject = !isSameObject && !staysInPlace;
  const mustRecreate = rule.mustRecreate?.(desired.copy, live);
  if (!stamp.adopted && (isNewObject || mustRecreate)) return replace(attempt, live);
  if (mustRecreate) {
    const cause = 'no update can make it match, and an adopted object is never recreated. Delete it in the target';
    throw new Park({ reason: 'conflict', cause });
  }
  try {
    const written = await updateCopy(tools, job, desired.copy, live, stamp, isUnchanged ? 'repair' : 'change');
    if (written) recheckDependents(tools, job, desired.source);
    return written ? { result: 'updated', ...written } : { result: 'unchanged' };
  } catch (error) {
    if (hasCode(error, 404, 409)) throw new Raced(error.message);
    if (!(error instanceof ApiError) || stamp.adopted || rule.contains) throw error;
    const causes = error.status.code === 422 ? (error.status.details?.causes ?? []) : [];
    const isImmutable = causes.length > 0 && causes.every((cause) => rule.recreatesFor?.(cause));
    if (!isImmutable && !rule.recreatesAfter?.(error, desired.copy, live)) throw error;
    // An earlier write of this update may have moved the copy on.
    const latest = await readLive(tools, job);
    if (!latest?.stamp) throw new Raced('the copy was replaced');
    // The source object is the same, so no event will tell the copy's dependents its new UID. An audit does.
    return replace(attempt, latest.object, isSameObject && tools.profile.remapsOwners);
  }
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
  if (predatesFailover(tools.sync, desired.source)) {
    const place = live.metadata.namespace ? `in ${live.metadata.namespace}` : 'cluster-wide';
    tools.note(`objects ${place} that each cluster had of its own before the failover are left alone`);
    return skip();
  }
  const otherSync = live.metadata.labels?.[SYNC_LABEL];
  const isOtherSyncs = readAnyStamp(channel.target.id, live.metadata) !== undefined;
  if (onConflict === 'adopt' && !isOtherSyncs) {
    if (live.metadata.deletionTimestamp) throw stillTerminating();
    return update(attempt, { object: live, stamp: undefined });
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
