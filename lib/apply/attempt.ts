import type { SyncConfig } from '../config/types.ts';
import { isGoing } from '../copy/lingering.ts';
import { ApiError, hasCode, type Position } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { CreateContext } from '../profiles/types.ts';
import { type Live, readLive } from './copy.ts';
import { type Creation, createCopy, prepareCreation } from './create.ts';
import { type DeleteTools, deleteCopy, stillTerminating } from './delete.ts';
import { type Dependencies, type DependencyTools, recheckDependents } from './dependencies.ts';
import type { Desired } from './desired.ts';
import { Raced } from './failures.ts';
import { byNewConfig, type Guard } from './guard.ts';
import type { Result } from './outcome.ts';
import type { NewStamp } from './ownership.ts';
import { Park } from './parking.ts';
import { awaitPrecedence } from './precedence.ts';
import { isStranded } from './stranded.ts';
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
export const halfMade = new WeakMap<Job, 'created' | 'recreated'>();

/** One attempt to write one object. */
export interface Attempt {
  tools: ConvergeTools;
  job: Job;
  desired: Desired;
  dependencies: Dependencies;
  stamp: NewStamp;
}

function createContext({ tools, job, dependencies, stamp }: Attempt, previous?: KubeObject): CreateContext {
  const lostUid = job.work.lostUid ?? job.group.parking.get(job.key)?.lostUid;
  const { baseline } = tools;
  return Object.assign(dependencies.ruleContext(), { baseline, lost: lostUid === stamp.uid, previous });
}

export async function create(attempt: Attempt, previous?: KubeObject, prepared?: Creation): Promise<Result> {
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

export async function update(attempt: Attempt, { object: live, stamp: present }: Live): Promise<Result> {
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
  if (stamp.adopted ? mustRecreate && rule.recreatesAdopted : isNewObject || mustRecreate)
    return replace(attempt, live);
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
