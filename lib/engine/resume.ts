import { canonicalBytes } from '../base/canonical.ts';
import { SyncError } from '../base/errors.ts';
import { shortHash } from '../copy/stamp.ts';
import { unlessCode } from '../kube/api.ts';
import { selectionOf } from '../plan/earlier-copies.ts';
import { identityOf } from '../plan/identity.ts';
import { checkContinuity, type Findings, type Start } from '../plan/start.ts';
import type { Pipeline } from '../rules/types.ts';
import type { Checkpoint, Control, ResourceState } from '../state/records.ts';
import { asksForResync } from '../state/sync-state.ts';
import type { Connection } from './connect.ts';
import type { Mode } from './mode.ts';

const MOST_FORMER_SOURCES = 8;
const MOST_SELECTIONS = 100;

/** The checkpoint to go on from, given what has changed since it was saved. It throws `Halt` to stop the sync. */
export async function resume(
  mode: Pick<Mode, 'clock' | 'isRehearsal'>,
  connection: Connection,
  start: Start,
  copies: Findings['copies'],
): Promise<Checkpoint> {
  const { sync, saved, control } = start;
  const { sourceId, targetId, hasNewSource, hasNewTarget, isResync } = checkContinuity(start);
  const fingerprint = fingerprintOf(start, connection.pipeline);
  const next: Checkpoint = { ...saved, sourceId, targetId, fingerprint, stopped: undefined, error: undefined };
  next.profile = sync.profile;
  next.resynced = control.resync;
  next.beganAt ??= mode.clock.now();
  const selections = [...(saved.selections ?? []), ...(copies?.selections ?? []), selectionOf(sync)];
  next.selections = [...new Set(selections)].slice(-MOST_SELECTIONS);
  const unproven = (copies ?? saved).unproven?.filter((id) => !saved.resources[id]?.listed);
  next.unproven = unproven?.length && !isResync ? unproven : undefined;
  if (hasNewSource && saved.sourceId) {
    next.formerSourceIds = [...(saved.formerSourceIds ?? []), saved.sourceId].slice(-MOST_FORMER_SOURCES);
  }
  const startsOver = isResync || hasNewTarget;
  if (startsOver || !saved.baseline) next.baseline = await takeBaseline(start, connection);
  const lacksPods = saved.stopped?.reason === 'live-target';
  if (startsOver || lacksPods || fingerprint !== saved.fingerprint || mode.isRehearsal) {
    next.auditedAt = mode.clock.now();
    next.resources = mapStates(saved, (state) => ({
      ...listAgain(state),
      list: { verifyAfter: '0', newConfig: state.list?.newConfig || fingerprint !== saved.fingerprint || undefined },
      inactive: state.inactive,
      listed: state.listed && !startsOver,
      currentAt: state.currentAt,
      tally: startsOver ? undefined : state.tally,
      lostFields: startsOver ? undefined : state.lostFields,
      // Held deletes stay held, unless their copies went with the old target.
      ...(hasNewTarget && { parked: undefined, unlistedHeld: undefined }),
    }));
  }
  if (saved.rulesRevision !== start.profile.revision && fingerprint === saved.fingerprint) next.auditedAt = 0;
  next.rulesRevision = start.profile.revision;
  return next;
}

/** Notes where the source stands before its first list, for the rules that treat later objects differently. */
async function takeBaseline(
  { source, signal }: Start,
  { layout, pipeline }: Connection,
): Promise<Checkpoint['baseline']> {
  const resource = [...layout.specs.values()].find(({ rule }) => rule.waitsForBaseline)?.source;
  if (!resource) return undefined;
  const [scope] = pipeline.scopes(resource, false);
  // A 403 shows in that resource's own status. The first window that may list it takes the baseline.
  const position = await unlessCode(source.position(resource, { namespace: scope?.namespace, signal }), 403);
  return position && { ...position };
}

export function listAgain({ copiedAs, shelved, parked, unlistedHeld, timed }: ResourceState): ResourceState {
  const held = parked?.filter((entry) => entry.reason === 'held' || (entry.delete && entry.delete !== 'uncounted'));
  return { copiedAs, shelved, cursors: {}, list: { verifyAfter: '0' }, parked: held, unlistedHeld, timed };
}

export function mapStates(saved: Checkpoint, change: (state: ResourceState) => ResourceState): Checkpoint['resources'] {
  return Object.fromEntries(Object.entries(saved.resources).map(([id, state]) => [id, change(state)]));
}

/** Covers what decides which objects are copied and how. Pace, limits and credentials do not call for a list. */
function fingerprintOf({ sync }: Start, pipeline: Pipeline): string {
  const { profile, resources, placement, onConflict, keepFields } = sync;
  const standby = { ...sync.standby, waves: undefined };
  return shortHash(
    canonicalBytes([profile, resources, placement, onConflict, standby, keepFields, pipeline.fingerprint]),
  );
}

/** The checkpoint that a removal goes on from. It throws `SyncError` where the wrong objects could be deleted. */
export function resumeToRemove(
  { sync, target }: Pick<Mode, 'sync' | 'target'>,
  { targetUid }: Connection,
  saved: Checkpoint,
  control: Control,
): Checkpoint {
  // Only the source's identity tells this sync's stamps from those of another with the same name.
  if (!saved.sourceId && (saved.stopped || asksForResync(saved, control))) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `its state has not been rebuilt since ${saved.stopped ? 'it stopped' : 'the resync'}, so it cannot tell which copies are its own`,
      remedy: `resume it, run "kube-syncer run --once --sync ${sync.name}", and remove it then`,
    });
  }
  if (saved.profile && saved.profile !== sync.profile) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `its copies were made under the profile ${saved.profile}, not ${sync.profile}, and the two delete differently`,
      remedy: `use its config file, or pass --profile ${saved.profile}`,
    });
  }
  if (saved.targetId && saved.targetId !== identityOf(target, targetUid, saved.targetId, 'target')) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `the target ${target.endpoint} is not the cluster that holds its copies`,
      remedy: `point the target at that cluster. If it is gone, run "kube-syncer resync --sync ${sync.name}" and sync once first`,
    });
  }
  // Without a fingerprint, a sync that is run again after a partial removal lists everything.
  return {
    ...saved,
    fingerprint: undefined,
    stopped: undefined,
    error: undefined,
    resources: mapStates(saved, listAgain),
  };
}
