import { SyncError } from '../base/errors.ts';
import { isLiteral } from '../base/glob.ts';
import { isCluster, type SyncConfig } from '../config/types.ts';
import { type Cluster, type Source, unlessCode } from '../kube/api.ts';
import type { Resource } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import { noteEnvironment } from '../profiles/index.ts';
import type { Profile } from '../profiles/types.ts';
import type { Checkpoint, Control } from '../state/records.ts';
import { asksForResync, isLasting } from '../state/sync-state.ts';
import { differOnlyInResources, selectionOf, surveyCopies } from './earlier-copies.ts';
import { refuseEarlyFailback } from './early-failback.ts';
import { Halt, liveTarget, newProfile, newSource, newTarget, promoted } from './halt.ts';
import { identityOf } from './identity.ts';
import { whyPodsWouldRun } from './live-target.ts';
import { isPromoted } from './promotion.ts';

/** A sync that is about to start: its clusters as they answer now, and its state. */
export interface Start {
  sync: SyncConfig;
  profile: Profile;
  source: Source;
  target: Cluster;
  sourceUid: string | undefined;
  targetUid: string | undefined;
  /** All that the target serves. */
  served: Resource[];
  /** The resources that get copies, by their id in the source. */
  copied: Array<{ id: string; source?: Resource; target: Resource }>;
  saved: Checkpoint;
  control: Control;
  /** Another worker holds the lease, so a forced promotion is looked for only once that is taken. */
  isSuccessor?: boolean;
  signal?: AbortSignal;
}

/** What the checks of a start have found. */
export interface Findings {
  /** To be said once. */
  notes: string[];
  /** To be kept in the status. */
  standingNotes: string[];
  /** What the copies say, where the state cannot. */
  copies?: Pick<Checkpoint, 'selections' | 'unproven'>;
}

/** How the clusters of a start relate to those that its state remembers. */
export interface Continuity {
  sourceId: string;
  targetId: string;
  hasNewSource: boolean;
  hasNewTarget: boolean;
  isResync: boolean;
}

/**
 * Whether a sync may start, for the engine and for `doctor`. It only reads. It throws `SyncError` to refuse the
 * clusters, and `Halt` where the sync must stop until an operator acts.
 */
export async function checkStart(start: Start): Promise<Findings> {
  const { sync, profile, source, target, sourceUid, targetUid, saved } = start;
  if (source.endpoint === target.endpoint || (sourceUid && sourceUid === targetUid)) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `the target is the same cluster as the source (${target.endpoint})`,
      remedy: 'point the target at another cluster; check both contexts',
    });
  }
  const { sourceId, targetId, isResync } = checkContinuity(start);
  const isFirstContact = targetId !== saved.targetId || (saved.profile ?? sync.profile) !== sync.profile;
  if (isFirstContact || isResync) await refusePromoted(start);
  // A forced promotion leaves no trace in the state, and may have come while no worker was watching the copies.
  // A list by label would scan etcd at every start. What the cache has yet to see, the watch on the copies will.
  // The cache ignores `limit`, but its reply is empty until the one start that finds a promotion.
  else if (profile.isPromotable && !start.isSuccessor) await refusePromoted(start, { ofCache: true });
  const needsSurvey = !saved.sourceId || saved.stopped?.reason === 'namesake';
  const copies = needsSurvey ? await checkCopies(start, sourceId, isResync) : undefined;
  const cause = await whyPodsWouldRun(start);
  if (cause && !isFirstContact) throw liveTarget(sync.name, cause);
  if (cause) {
    const remedy = 'choose a target without kubelets, use "profile: standby", or set "allowLiveTarget: true"';
    throw new SyncError({ object: `sync ${sync.name}, target ${target.endpoint}`, cause, remedy });
  }
  const read = start.copied.flatMap((each) => each.source ?? []);
  if (isFirstContact) await refuseEarlyFailback(sync, source, read, start.signal);
  const standingNotes = await noteMissingNamespaces(sync, source, read, start.signal);
  if (!isFirstContact) return { notes: [], standingNotes, copies };
  const notes = (await profile.checkTarget?.(target, start.served)) ?? [];
  if (saved.targetId && saved.targetId !== targetId)
    notes.unshift(`the target ${target.endpoint} is another cluster than the last one, so everything is copied to it`);
  return { notes: [...notes, ...noteEnvironment(sync, start.copied)], standingNotes, copies };
}

/** Compares the config with the copies that are in the target already. A resync takes them over, whoever made them. */
async function checkCopies(start: Start, sourceId: string, isResync: boolean): Promise<Findings['copies']> {
  const { sync, copied } = start;
  const { resources, profiles, selections } = await surveyCopies(start, sourceId);
  const [before] = profiles;
  if (before && !profiles.has(sync.profile) && !isResync) throw newProfile(sync.name, before, sync.profile);
  const own = selectionOf(sync);
  if (isResync || resources.size === 0 || selections.has(own)) return { selections: [...selections] };
  // To copy more resources by the same rules takes nothing from another sync.
  const hasSameRules = selections.size > 0 && [...selections].every((other) => differOnlyInResources(own, other));
  return { selections: [...selections], unproven: hasSameRules ? [...resources] : copied.map(({ id }) => id) };
}

/** The part of `checkStart` that needs no request. A window repeats it once it holds the lease. */
export function checkContinuity(start: Start): Continuity {
  const { sync, profile, saved, control } = start;
  const stop = standingStop(sync, saved, control);
  if (stop) throw stop;
  const isResync = asksForResync(saved, control);
  const idOf = (side: 'source' | 'target'): string => {
    const uid = start[`${side}Uid`];
    // After a resync, a cluster that will not give its UID is taken as it is.
    return identityOf(start[side], uid, isResync && !uid ? undefined : saved[`${side}Id`], side);
  };
  const [sourceId, targetId] = [idOf('source'), idOf('target')];
  const hasNewSource = saved.sourceId !== undefined && saved.sourceId !== sourceId;
  const hasNewTarget = saved.targetId !== undefined && saved.targetId !== targetId;
  if (hasNewSource && !isResync) throw newSource(sync.name);
  if (hasNewTarget && !isResync && profile.stopsOnDiscontinuity) throw newTarget(sync.name);
  if (saved.profile && saved.profile !== sync.profile && !isResync)
    throw newProfile(sync.name, saved.profile, sync.profile);
  return { sourceId, targetId, hasNewSource, hasNewTarget, isResync };
}

/** The stop that the state alone shows, unless a resync has been asked for that lifts it. */
export function standingStop(sync: SyncConfig, saved: Checkpoint, control: Control): Halt | undefined {
  if (control.promotedAt || saved.stopped?.reason === 'promoted') return promoted();
  return saved.stopped && isLasting(saved.stopped, sync) && !asksForResync(saved, control)
    ? new Halt(saved.stopped.reason, saved.stopped.cause)
    : undefined;
}

/** Throws `Halt` where any object in the target bears the mark of this sync's whole promotion. */
export async function refusePromoted(
  start: Pick<Start, 'sync' | 'target' | 'copied' | 'signal'>,
  { ofCache = false } = {},
): Promise<void> {
  const { sync, target, copied, signal } = start;
  // A resource that cannot be listed reports its own failure, and nothing is written to it.
  const resources = copied.map((each) => each.target);
  if (await isPromoted(target, sync.name, resources, { ofCache, signal })) throw promoted();
}

/** A note for each namespace that `select` or a wave names and the source lacks, which is most likely a typo. */
async function noteMissingNamespaces(
  sync: SyncConfig,
  source: Source,
  read: Resource[],
  signal?: AbortSignal,
): Promise<string[]> {
  const namespaces = read.find(({ id }) => id === NAMESPACES);
  const hasObjects = async (namespace?: string): Promise<boolean> => {
    const lists = read.filter((each) => each.namespaced).map((each) => source.list(each, { namespace, limit: 1 }));
    return (await Promise.all(lists)).some(({ items }) => items.length > 0);
  };
  const isMissing = async (name: string): Promise<boolean> => {
    if (namespaces && (await source.get(namespaces, { name }, { metadataOnly: true, signal }))) return false;
    // A file need not define the namespaces that its objects are in.
    return isCluster(sync.source) ? namespaces !== undefined : (await hasObjects()) && !(await hasObjects(name));
  };
  const { resources = {}, ...top } = sync.select;
  const selected = new Set([top, ...Object.values(resources)].flatMap((each) => each.namespaces ?? []));
  const names = [...new Set([...selected, ...(sync.standby.waves ?? []).flatMap((wave) => wave.namespaces)])];
  const notes = names.filter(isLiteral).map(async (name) => {
    const key = selected.has(name) ? 'select.namespaces' : 'standby.waves';
    const lacks = await unlessCode(isMissing(name), 403, 404, 500, 503);
    return lacks ? [`${key} names ${name}, but the source has no such namespace`] : [];
  });
  return (await Promise.all(notes)).flat();
}
