import { cloneJson, equalJson } from '../base/json.ts';
import type { SyncConfig } from '../config/types.ts';
import { DELETED, PROMOTED_LABEL, readAnyStamp, type Stamp, UNFINISHED } from '../copy/stamp.ts';
import { unlessCode } from '../kube/api.ts';
import { groupOf, type KubeObject, nameOf, type ObjectMeta } from '../kube/objects.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import { judge } from '../plan/judge.ts';
import { plainCopy } from '../plan/place.ts';
import { annotate, controllerOf } from '../profiles/common/metadata.ts';
import type { KindRule } from '../profiles/types.ts';
import type { Pipeline } from '../rules/types.ts';
import { forShelf, isOnShelf } from '../shelf/view.ts';
import type { Channel } from './channel.ts';
import { type CopyTools, type Live, observe, readLive, stamped } from './copy.ts';
import { Dependencies, type DependencyTools } from './dependencies.ts';
import { isRefusal } from './failures.ts';
import type { Result } from './outcome.ts';
import { countRepair, type FightTools } from './update.ts';
import type { Job } from './work.ts';

// A failback's target was production once. Besides what the source has, it runs two things that no source object
// stands for: leftovers, which the source has deleted since, and what operators made for the custom objects.

export interface LeftoverTools extends CopyTools, FightTools, Omit<DependencyTools, 'target'> {
  sync: Pick<SyncConfig, 'standby' | 'onConflict'>;
  pipeline: Pipeline;
}

type HoldTools = CopyTools & FightTools;

const MOST_GENERATIONS = 8;

/** The guard's reason to hold a leftover's delete. */
export const whyLeftOver = ({ rule }: Channel, live: KubeObject): string =>
  rule.isRunUnderWay?.(live)
    ? 'because it is a run that the old cluster began'
    : 'because the source lacks it since the failover';

/** True where this list is to look at the target's own objects too. An audit does not: those are somebody's new work. */
export function seeksLeftovers(sync: LeftoverTools['sync'], { lists, planned }: Channel): boolean {
  return Boolean(sync.standby.failback && planned && lists.unfinished && !lists.unfinished.audit);
}

/** Also after a refusal, and where an operator has taken the stamp off its workload. */
export function mayBeLeftover({ sync }: LeftoverTools, { group, key, work }: Job): boolean {
  const isRetry = group.parking.get(key) !== undefined || work.lostUid === '';
  return seeksLeftovers(sync, group) || (sync.standby.failback !== undefined && isRetry);
}

export const isOperators = ({ rule }: Channel, live: KubeObject): boolean =>
  controllerOf(live) !== undefined && rule.skip?.(live) !== undefined && !rule.isRunUnderWay?.(live);

/** It was adopted with no source object behind it. */
export const isLeftover = ({ adopted, uid }: Stamp): boolean => adopted && uid === '';

/** True for a failback's source object that bears the mark of the forward sync's promotion. */
export const wentOver = ({ standby: { failback } }: Pick<SyncConfig, 'standby'>, metadata?: ObjectMeta): boolean =>
  failback !== undefined && metadata?.labels?.[PROMOTED_LABEL] === failback.of;

/** True for a source object that was there before the failover and did not come with it, such as an operator's own. */
export async function predatesFailover(
  { sync, source, target }: Pick<LeftoverTools, 'sync' | 'source' | 'target'>,
  { metadata }: KubeObject,
): Promise<boolean> {
  const since = sync.standby.failback?.since;
  // A creation time is cut to the second.
  if (!since || wentOver(sync, metadata) || !(Date.parse(metadata.creationTimestamp ?? '') + 1000 <= Date.parse(since)))
    return false;
  // `kubectl replace` and Terraform take the mark off. Two signs remain: the managers that promotion gave back have no
  // time, as a server's own entries for updates do, and a namespace that the forward sync made is marked too.
  if (metadata.managedFields?.some(({ operation, time }) => operation === 'Update' && !time)) return false;
  if (!metadata.namespace || !source) return true;
  const options = { metadataOnly: true, signal: target.signal };
  const namespace = await unlessCode(source.get(NAMESPACE_RESOURCE, { name: metadata.namespace }, options), 403);
  return !wentOver(sync, namespace?.metadata);
}

/**
 * Adopts and holds one of the target's own objects, if the forward sync would have copied it and the source lacks it,
 * or if a controller made it for a copy and would not stop it. Undefined where it is to be left alone.
 */
export async function adoptLeftover(
  tools: LeftoverTools,
  job: Job,
  live: KubeObject,
  inSource: KubeObject | undefined,
): Promise<Live | undefined> {
  const { group: channel, key } = job;
  const { rule, planned } = channel;
  if (!planned || live.metadata.deletionTimestamp || isOnShelf(live.metadata)) return undefined;
  if (rule.isShared?.(live) || readAnyStamp(channel.target.id, live.metadata)) return undefined;
  const held = cloneJson(live);
  rule.hold?.(held);
  const stamp = { uid: '', version: '', hash: UNFINISHED, adopted: true, standIn: false, maker: tools.ownership.maker };
  const adopt = async (): Promise<Live> =>
    observe(tools, job, await tools.target.replace(channel.target, stamped(tools, job, held, stamp)));

  if (rule.isRunUnderWay?.(live)) {
    if (!(await findCopiedAncestor(tools, live, ({ hold }) => hold))) return undefined;
    annotate(held, DELETED, 'true');
    return adopt();
  }
  if (isOperators(channel, live)) {
    const copy = !equalJson(held.spec, live.spec) && (await findCopiedAncestor(tools, live, ({ shelf }) => shelf));
    if (!copy) return undefined;
    if (copy.metadata.annotations?.[DELETED]) annotate(held, DELETED, 'true');
    if (job.work.lostUid === '') countFight(tools, job);
    return adopt();
  }
  const asInSource = { ...live, metadata: { ...live.metadata, ...nameOf(key) } };
  if (inSource && !rule.skip?.(inSource)) return undefined;
  if ((await judge(tools.pipeline, planned, asInSource)).is !== 'selected') return undefined;
  const context = new Dependencies(tools, job, live, true).ruleContext();
  // The source may have it as a copy that promotion left out. Then it goes if that was deleted, or if its backend stops.
  const mustGo =
    !inSource || inSource.metadata.annotations?.[DELETED] || (await rule.shelf?.displaces?.(live, context));
  if (!mustGo || (await rule.shelf?.servesTarget?.(live, context))) return undefined;
  annotate(held, DELETED, 'true');
  if (!rule.shelf?.besideForeign) return adopt();

  // It would outlive its backend, and refuse the very writes that hold the rest.
  const body = forShelf(channel.target.id, plainCopy(live));
  annotate(body, DELETED, 'true');
  const shelved = observe(tools, job, await tools.target.create(channel.target, stamped(tools, job, body, stamp)));
  await unlessCode(
    tools.target.delete(channel.target, live.metadata, { preconditions: { uid: live.metadata.uid } }),
    404,
  );
  return shelved;
}

/** The sync's copy that `made` descends from, through kinds that `counts`, if there is one. */
async function findCopiedAncestor(
  tools: LeftoverTools,
  made: KubeObject,
  counts: (rule: KindRule) => unknown,
): Promise<KubeObject | undefined> {
  let object: KubeObject | undefined = made;
  for (let depth = 0; object && depth < MOST_GENERATIONS; depth++) {
    const owner = controllerOf(object);
    const isOwners = ({ target }: Channel): boolean =>
      target.kind === owner?.kind && target.group === groupOf(owner.apiVersion);
    const channel = tools.channels.all().find((each) => counts(each.rule) && isOwners(each));
    if (!owner || !channel) return undefined;
    const namespace = channel.target.namespaced ? made.metadata.namespace : undefined;
    object = await tools.target.get(channel.target, { namespace, name: owner.name });
    if (object && tools.ownership.stampOf(channel.target, object.metadata)) return object;
  }
  return undefined;
}

/** Keeps an operator's workload held. It is never deleted here: it goes when its owner does. */
export async function keepHeld(tools: HoldTools, job: Job, live: KubeObject): Promise<Result> {
  const held = cloneJson(live);
  job.group.rule.hold?.(held);
  if (equalJson(held.spec, live.spec)) return { result: 'unchanged' };
  countFight(tools, job);
  observe(tools, job, await tools.target.replace(job.group.target, held));
  return { result: 'updated' };
}

/** In a failback, a workload that cannot be adopted must not go on running in both clusters. */
export async function holdUnadopted(tools: HoldTools, job: Job): Promise<void> {
  const live = job.group.rule.hold && (await readLive(tools, job));
  if (!live || live.object.metadata.deletionTimestamp) return;
  // The refusal that parks the key says more.
  await keepHeld(tools, job, live.object).catch((error: unknown) => isRefusal(error) || Promise.reject(error));
}

function countFight(tools: FightTools, job: Job): void {
  countRepair(
    tools,
    job,
    'starting it',
    "Stop the operator that made it, or delete the operator's object in the target",
  );
}

/** Notes on a copy that its delete is held, so that a promotion does not start it even without the state. */
export async function markDeleted(tools: HoldTools, job: Job, { object, stamp }: Live): Promise<void> {
  const { rule, target } = job.group;
  if (!stamp || !(rule.hold || rule.shelf) || object.metadata.annotations?.[DELETED]) return;
  const metadata = { ...object.metadata, managedFields: undefined };
  // With no hash, it is written again if the source's object returns, and that takes the note off.
  tools.ownership.stamp(target, metadata, { ...stamp, hash: UNFINISHED }, stamp.origin);
  const body = { ...object, metadata };
  annotate(body, DELETED, 'true');
  try {
    observe(tools, job, await tools.target.replace(target, body));
  } catch (error) {
    // The delete is held all the same, and its next turn tries again.
    if (!isRefusal(error)) throw error;
  }
}
