import { cloneJson } from '../base/json.ts';
import type { SyncConfig } from '../config/types.ts';
import { isGoing } from '../copy/lingering.ts';
import { HELPER_PREFIX } from '../copy/stamp.ts';
import { hasCode, type Source } from '../kube/api.ts';
import { compareVersions, type KubeObject, nameOf } from '../kube/objects.ts';
import { readShelvedSource } from '../shelf/chain.ts';
import { isStray } from '../state/stray-key.ts';
import type { ConvergeTools } from './attempt.ts';
import { converge } from './converge.ts';
import { type Live, readLive } from './copy.ts';
import { createCopy, plainCreation } from './create.ts';
import { deleteCopy, stillTerminating, unstamp } from './delete.ts';
import { deletedParent, type ParentTools } from './deleted-parent.ts';
import { type Desired, type DesireTools, desire, type Excluded, HASH_LENGTH, place } from './desired.ts';
import { NeedsFreshRead } from './failures.ts';
import { byNewConfig } from './guard.ts';
import type { InventoryEntry } from './inventory.ts';
import {
  adoptLeftover,
  isLeftover,
  isOperators,
  keepHeld,
  markDeleted,
  mayBeLeftover,
  whyLeftOver,
} from './leftovers.ts';
import type { Result } from './outcome.ts';
import { queueStranded } from './stranded.ts';
import { handOverNamespace, strayNamespaceStamp } from './stray-namespace.ts';
import { tallyDeparture, tallyUncopied } from './tally.ts';
import { isKept, KEPT, onTime, type Read, untimed } from './timing.ts';
import { updateCopy } from './update.ts';
import type { Job } from './work.ts';

export interface ReconcileTools extends ConvergeTools, Omit<DesireTools, 'target'>, Pick<ParentTools, 'channels'> {
  sync: Pick<SyncConfig, 'name' | 'source' | 'onConflict' | 'namespaceMap' | 'standby' | 'redact'>;
  /** A removal has none. Then everything of ours goes, stand-ins too, and what was adopted is given back. */
  source: Source | undefined;
}

/** How far the source object in hand can be believed. */
type Trust = 'fresh' | 'latest-event' | 'doubtful';

const STAND_IN_HASH = 'stand-in';

/**
 * Brings one key's copy in step with the source. Undefined where there was nothing to look at.
 * `seen` collects the bodies involved, so that an error's text can be cleaned of a Secret's values.
 */
export async function reconcile(tools: ReconcileTools, job: Job, seen: KubeObject[]): Promise<Result | undefined> {
  const { group: channel, key, work } = job;
  if (belongsToPart(tools, job)) return { result: 'skipped' };
  if (work.copyVersion && compareVersions(channel.inventory.peek(key)?.version, work.copyVersion) >= 0)
    return undefined;
  if (tools.identities.target.isInDoubt) await tools.identities.target.confirm();
  const known = channel.inventory.get(key);
  if (work.body) {
    const isBehind = known.gone || compareVersions(work.body.metadata.resourceVersion, known.seen) < 0;
    seen.push(work.body);
    try {
      return await settle(tools, job, work.body, work.replayed || isBehind ? 'doubtful' : 'latest-event');
    } catch (error) {
      if (!(error instanceof NeedsFreshRead)) throw error;
    }
  }
  const source = await readSource(tools, job);
  if (source === 'forbidden') return standInFor(tools, job, await readLive(tools, job));
  if (source) seen.push(source);
  const result = await settle(tools, job, source, 'fresh');
  // The key can be forgotten once its DELETED event is handled, since no older body can arrive after that.
  const isOver = work.deletedAt ? !(compareVersions(known.seen, work.deletedAt) > 0) : known.seen === undefined;
  if (!source && !known.uid && isOver && channel.lists.state.is !== 'running') channel.inventory.forget(key);
  return result;
}

/** A removal also leaves what a promoted part may need. */
function belongsToPart(tools: ReconcileTools, job: Job): boolean {
  const { parts } = tools.ownership;
  if (parts.isEmpty) return false;
  return (!tools.source && mayServeParts(job)) || parts.covers(job.group.target, job.group.placeOf(job.key));
}

/** It is live and cluster-wide, such as a role that a promoted part runs under. */
function mayServeParts({ group: channel, key }: Job): boolean {
  return !channel.target.namespaced && channel.rule.contains !== 'namespace' && !channel.inventory.peek(key)?.isShelved;
}

/** The guard's reason to hold such a delete, which comes when a part that has moved is uninstalled in the source. */
function forParts({ ownership }: ReconcileTools, job: Job): string | undefined {
  return !ownership.parts.isEmpty && mayServeParts(job) ? 'although a promoted namespace may need it' : undefined;
}

async function readSource(tools: ReconcileTools, job: Job): Promise<KubeObject | 'forbidden' | undefined> {
  const { group: channel, key, work } = job;
  if (!tools.source || !channel.spec.source || isStray(key)) return undefined;
  if (channel.lists.isForbidden && work.onDemand) return 'forbidden';
  try {
    const args = [channel.spec.source, nameOf(key), { signal: tools.target.signal }] as const;
    const shelved = channel.spec.readsShelf ? await readShelvedSource(tools.source, ...args) : undefined;
    const object = shelved ?? (await tools.source.get(...args));
    if (tools.identities.source.isInDoubt) await tools.identities.source.confirm();
    return object;
  } catch (error) {
    if (work.onDemand && hasCode(error, 403)) return 'forbidden';
    throw error;
  }
}

async function settle(tools: ReconcileTools, job: Job, object: KubeObject | undefined, trust: Trust): Promise<Result> {
  const { group: channel, key } = job;
  const known = channel.inventory.get(key);
  const hasJustLeft = !object && job.work.deletedAt !== undefined && !known.gone && !known.leftOut;
  if (trust !== 'doubtful') {
    known.gone = !object;
    known.seen = object?.metadata.resourceVersion ?? known.seen;
  }
  const hasCopy = async (): Promise<boolean> => {
    if (!known.checked) await readLive(tools, job);
    if (known.hash !== undefined || !known.uid || tools.sync.onConflict !== 'adopt') return known.hash !== undefined;
    // A copy under the sync's old name counts. Nothing would pull it in, as it is there already.
    const live = await readLive(tools, job);
    return Boolean(live && tools.ownership.stampBeforeRename(channel.target, live.object.metadata));
  };
  const desired = await desire(tools, channel, object, hasCopy);
  if (trust !== 'doubtful') known.leftOut = 'leftOut' in desired && desired.leftOut;
  if ('leftOut' in desired) {
    if (known.uid && mayBeLeftover(tools, job)) {
      if (trust !== 'fresh') throw new NeedsFreshRead();
      const own = await readLive(tools, job);
      if (own && !own.stamp) await adoptLeftover(tools, job, own.object, object);
    }
    const leave = (read?: Read): Promise<Result> => withoutSource(tools, job, known, trust, desired, read);
    const isDeleted = !object && followsSource(tools, job);
    const result = await (isDeleted ? onTime(tools, job, undefined, undefined, leave) : untimed(tools, job, leave()));
    if (hasJustLeft && result.result === 'skipped') await tallyUncopied(tools, job);
    return result;
  }

  // Reading the copy is needed anyway, and may show that a replayed body calls for nothing.
  const live = known.checked ? undefined : { found: await readLive(tools, job) };
  if (isInStep(tools, job, known, desired)) return { result: known.hash ? 'unchanged' : 'skipped' };
  if (trust === 'doubtful') throw new NeedsFreshRead();
  return onTime(tools, job, object, live, async (read, standIn) => {
    const wanted = standIn && (await desire(tools, channel, standIn, hasCopy));
    return converge(tools, job, wanted && 'copy' in wanted ? wanted : desired, trust === 'fresh', read);
  });
}

/** False for a copy that goes whatever the source has: in a removal, or after a change of the config. */
function followsSource({ source }: ReconcileTools, { group: channel, key }: Job): boolean {
  return source !== undefined && channel.spec.source !== undefined && !isStray(key);
}

function isInStep(
  { profile }: ReconcileTools,
  { group: channel, key, work }: Job,
  known: InventoryEntry,
  desired: Desired,
): boolean {
  if (!known.uid || known.terminating || work.verify === 'copy' || channel.parking.get(key)) return false;
  if (known.hash === undefined) return known.servesHash === desired.hash && !work.verify;
  if (work.verify && channel.rule.timing?.isForeseen(desired.source)) return false;
  if (work.verify && (profile.repairsDrift || known.hash.length > HASH_LENGTH)) return false;
  return known.hash.startsWith(desired.hash) && known.sourceUid === (desired.source.metadata.uid ?? '');
}

/** The source lacks the object, or it is not selected: a copy goes, and a stand-in may come. */
async function withoutSource(
  tools: ReconcileTools,
  job: Job,
  known: InventoryEntry,
  trust: Trust,
  { unwanted, isUnneeded }: Excluded,
  read: Read,
): Promise<Result> {
  const { group: channel, key, work } = job;
  known.deferred = false;
  const hasNoCopy = known.checked && (!known.uid || known.hash === undefined) && work.verify !== 'copy';
  const live = read ? read.found : hasNoCopy && !work.standIn ? undefined : await readLive(tools, job);
  // An earlier attempt may have deleted the copy and got no further.
  if (!known.uid && (work.deletedAt || job.failures > 0)) await queueStranded(tools, job);
  if (!live?.stamp) return standInFor(tools, job, live);
  if (trust !== 'fresh') throw new NeedsFreshRead();

  if (!unwanted && followsSource(tools, job) && (await isKept(tools, job, live.object))) return KEPT;
  const isLeft = tools.source !== undefined && isLeftover(live.stamp);
  if (isLeft && isOperators(channel, live.object)) return keepHeld(tools, job, live.object);
  if (await handOverNamespace(tools, job, live.object)) return { result: 'skipped' };
  if (live.stamp.standIn && !(await standInMustGo(tools, job, live))) return { result: 'skipped' };
  // What the target had, and could have gone on using as it was, is given back.
  if (live.stamp.adopted && (!tools.source || isUnneeded || channel.rule.isShared?.(live.object))) {
    await unstamp(tools, job, live.object);
    return { result: 'updated' };
  }
  const wasTerminating = isGoing(live.object.metadata);
  if (!wasTerminating) {
    const isDeselected = tools.source && (unwanted || live.stamp.standIn || isStray(key) || !channel.spec.source);
    if (isDeselected) tools.ownership.checkDeselect(channel, live.stamp, live.object.metadata, unwanted);
    const parent = await deletedParent(tools, job, live);
    const withParent = parent && `with the ${parent}, which the guard protects`;
    const because = withParent ?? (isDeselected ? byNewConfig(tools.profile, job) : undefined);
    try {
      tools.guard.admit(
        job,
        live.object,
        'deleted',
        isLeft ? whyLeftOver(channel, live.object) : (because ?? forParts(tools, job)),
      );
    } catch (held) {
      if (tools.source) await markDeleted(tools, job, live);
      throw held;
    }
  }
  // Events up to the copy's version may still be on their way, and must not bring it back.
  if (!(compareVersions(known.seen, live.stamp.version) >= 0)) known.seen = live.stamp.version || '0';
  const isGone = await deleteCopy(tools, job, live.object);
  if (!isGone && tools.profile.finishesDeletes) throw stillTerminating();
  if (tools.source && !unwanted) tallyDeparture(tools, job, live.object);
  await queueStranded(tools, job);
  if (work.standIn && !channel.inventory.get(key).uid) await standInFor(tools, job, undefined);
  return { result: wasTerminating && !isGone ? 'unchanged' : 'deleted' };
}

async function standInMustGo(tools: ReconcileTools, { group: channel, key, work }: Job, live: Live): Promise<boolean> {
  if (!tools.source || work.evict || isStray(key) || live.object.metadata.deletionTimestamp) return true;
  if (work.standIn || nameOf(key).name.startsWith(HELPER_PREFIX)) return false;
  const isPruning = work.fromList || channel.parking.get(key) !== undefined;
  return isPruning && !(await tools.needed.has(channel.id, key, () => true));
}

async function standInFor(tools: ReconcileTools, job: Job, live: Live | undefined): Promise<Result> {
  const { group: channel, key, work } = job;
  if (!work.standIn) return { result: 'skipped' };
  const stray = live && !live.object.metadata.deletionTimestamp && strayNamespaceStamp(tools, job, live.object);
  if (live && !stray) return { result: 'skipped' };
  const copy = place(channel, key, cloneJson(work.standIn()));
  const stamp = {
    uid: '',
    version: '',
    hash: STAND_IN_HASH,
    adopted: false,
    standIn: true,
    maker: tools.ownership.maker,
  };
  if (stray) {
    await updateCopy(tools, job, copy, live.object, { ...stamp, adopted: stray.adopted }, 'change');
    return { result: 'updated' };
  }
  await createCopy(tools, job, plainCreation(job, copy), stamp);
  return { result: 'created' };
}
