import { causeOf } from '../apply/failures.ts';
import { systemClock } from '../base/clock.ts';
import { Outage, SyncError } from '../base/errors.ts';
import { ApiError, type Source, unlessCode } from '../kube/api.ts';
import { Halt, promoted } from '../plan/halt.ts';
import { readParts } from '../plan/promotion.ts';
import { checkStart, type Findings, refusePromoted, type Start, standingStop } from '../plan/start.ts';
import { closeShelf } from '../shelf/close.ts';
import { isHeld, Lease } from '../state/lease.ts';
import type { Checkpoint, Control } from '../state/records.ts';
import { statusOf } from '../state/status.ts';
import { asksForResync, deleteState, emptyCheckpoint, readCheckpoint, readControl } from '../state/sync-state.ts';
import { type Connection, connect } from './connect.ts';
import { withdrawPods } from './kubelets.ts';
import { DEFAULT_TIMING, type Mode, modeOf } from './mode.ts';
import { noCounts } from './reporter.ts';
import { resume, resumeToRemove } from './resume.ts';
import { runSession } from './run-session.ts';
import { Session } from './session.ts';
import type { WindowOptions, WindowResult } from './types.ts';

/** The state as it was read at one moment. */
type Found = Pick<Start, 'saved' | 'control' | 'signal'>;

type StateOptions = Pick<WindowOptions, 'store' | 'sync' | 'needsState' | 'isUnattended' | 'clock'>;

/** Runs one window of one sync. It throws `SyncError` where the sync cannot run at all. */
export async function syncWindow(options: WindowOptions): Promise<WindowResult> {
  const mode = modeOf(options);
  const { store, sync, clock, source } = mode;
  // In this order, a removal that has taken away the pause has taken the checkpoint too.
  const control = await readControl(store, sync.name);
  const stored = await readCheckpoint(store, sync.name);
  const saved = stored ?? emptyCheckpoint();
  const leave = (ended: WindowResult['ended']): WindowResult => notRun(mode, ended, saved, control);

  if (mode.needsState && !stored) return leave('interrupted');
  const stop = standingStop(sync, saved, control);
  if (stop && source) return leave('stopped');
  if (stop?.reason === 'promoted') return forget(mode, saved);
  if (stop?.reason === 'namesake') return forget(mode, saved, "the copies may be another sync's, so they stay");
  if (control.paused && mode.keepsInStep) return leave('paused');
  const mayWait = mode.waitForLeaseMs || (mode.succeeds && mode.succeeds === saved.lease?.holder);
  if (!mode.isRehearsal && isHeld(saved.lease, clock.now()) && !mayWait) return leave('busy');

  const connecting = new AbortController();
  const signal = AbortSignal.any([connecting.signal, ...(mode.signal ? [mode.signal] : [])]);
  const untilDeadline = (mode.deadline ?? Number.POSITIVE_INFINITY) - clock.now();
  void clock.sleep(untilDeadline, connecting.signal).then(() => connecting.abort());
  let connection: Connection | undefined;
  let session: Session | undefined;
  try {
    connection = await connect(mode, saved, signal);
    const found = { saved, control, signal };
    if (!source) await refusePromoted({ ...mode, copied: [...connection.layout.specs.values()], signal });
    const findings = source && (await checkStart(startOf(mode, source, connection, found)));
    mode.onConnected?.();
    const opened = await openSession(mode, connection, found, findings);
    if (!('session' in opened)) return opened;
    session = opened.session;
    return await runToResult(session, opened.isChanged, findings);
  } catch (error) {
    // A signal cuts connecting short with an error of its own. It ends a session without one.
    if (signal.aborted && !session) return leave(mode.signal?.aborted ? 'interrupted' : 'deadline');
    if (error instanceof Halt) return await (source ? recordStop(mode, error, saved, control) : forget(mode, saved));
    const failure = asSyncError(sync.name, error);
    if (mode.keepsInStep) await recordFailure(mode, failure);
    throw failure;
  } finally {
    connecting.abort();
    await connection?.pipeline.close();
  }
}

/** The result of a window that its state alone keeps from copying, for a caller that has yet to open the clusters. */
export async function restingResult(options: StateOptions): Promise<WindowResult | undefined> {
  const { store, sync, needsState, clock = systemClock } = options;
  const control = await readControl(store, sync.name);
  const stored = await readCheckpoint(store, sync.name);
  const saved = stored ?? emptyCheckpoint();
  const leave = (ended: WindowResult['ended']): WindowResult => notRun({ sync, clock }, ended, saved, control);
  if (needsState && !stored) return leave('interrupted');
  if (standingStop(sync, saved, control)) return leave('stopped');
  return control.paused ? leave('paused') : undefined;
}

function startOf(mode: Mode, source: Source, { sourceUid, targetUid, layout }: Connection, found: Found): Start {
  const { sync, profile, target, clock } = mode;
  const isSuccessor = isHeld(found.saved.lease, clock.now());
  const resources = { served: layout.target.resources, copied: [...layout.specs.values()] };
  return { sync, profile, source, target, sourceUid, targetUid, ...resources, ...found, isSuccessor };
}

/** Takes the lease, or gives the result of a window that is not to run after all. */
async function openSession(
  mode: Mode,
  connection: Connection,
  found: Found,
  findings?: Findings,
): Promise<{ session: Session; isChanged: boolean } | WindowResult> {
  const { store, sync, source } = mode;
  const lease = mode.isRehearsal ? undefined : await takeLease(mode, found.signal);
  const saved = lease?.inherited ?? found.saved;
  let control: Control;
  let checkpoint: Checkpoint;
  let parts: string[] | undefined;
  try {
    // A deadline that comes during the wait for another worker leaves the sync busy.
    (lease || mode.isRehearsal ? found : mode).signal?.throwIfAborted();
    // An operator may have acted while this worker connected or waited.
    control = await readControl(store, sync.name);
    if (!mode.isRehearsal && !lease) {
      const present = await readCheckpoint(store, sync.name);
      return notRun(mode, present || !mode.needsState ? 'busy' : 'interrupted', present ?? emptyCheckpoint(), control);
    }
    if (control.promotedAt) throw promoted();
    // So may another worker, and then the checks of first contact were made against an old checkpoint.
    const isOutdated = found.saved.targetId !== undefined && saved.targetId !== found.saved.targetId;
    if (lease && ((control.paused && mode.keepsInStep) || isOutdated)) {
      await lease.release(saved);
      return notRun(mode, isOutdated ? 'resync' : 'paused', saved, control);
    }
    const start = source && startOf(mode, source, connection, { ...found, saved, control });
    checkpoint = start
      ? await resume(mode, connection, start, findings?.copies)
      : resumeToRemove(mode, connection, saved, control);
    // Watching for a forced promotion was left to the lease's holder, which may have been dead all along.
    if (start?.profile.isPromotable && found.saved.lease && lease && !lease.wasHandedOver)
      await refusePromoted(start, { ofCache: true });
    if (mode.profile.isPromotable) parts = await unlessCode(readParts(mode.target, sync.name, found.signal), 403);
  } catch (error) {
    await lease?.release(saved).catch(() => {});
    throw error;
  }

  const isChanged = checkpoint.resources !== saved.resources || checkpoint.baseline !== saved.baseline;
  return { session: new Session(mode, connection, { checkpoint, control, lease, parts }), isChanged };
}

async function runToResult(session: Session, isChanged: boolean, findings?: Findings): Promise<WindowResult> {
  const { ending, reporter } = session;
  const { store, sync, source } = session.mode;
  for (const text of findings?.notes ?? []) reporter.emit({ type: 'note', text });
  for (const text of findings?.standingNotes ?? []) reporter.note(text);
  const last = await runSession(session, isChanged);
  if (session.lease?.hasLostState) session.mode.onStateLost?.();
  if (ending.stop?.reason === 'live-target') await withdrawPods(session.mode, last);
  if (ending.failure) throw ending.failure;
  const status = session.status(last);
  const isClear = status.parkedCount + status.heldCount === 0 && !status.resources.some(({ error }) => error);
  if (!source && ending.reason === 'caught-up' && isClear) {
    if (session.mode.profile.isPromotable) await closeShelf(session.mode.target, sync.name);
    await deleteState(store, sync.name);
  }
  session.mode.onEvent?.({ type: 'status', status });
  const { counts, lists } = reporter;
  return { sync: sync.name, ended: ending.reason ?? 'interrupted', counts, lists, status };
}

type RecordOptions = Pick<
  Mode,
  'store' | 'sync' | 'clock' | 'timing' | 'deadline' | 'succeeds' | 'revision' | 'waitForLeaseMs' | 'needsState'
>;

function takeLease(mode: RecordOptions, signal?: AbortSignal): Promise<Lease | undefined> {
  const { store, sync, clock, timing, deadline, succeeds, revision, needsState, waitForLeaseMs: waitMs } = mode;
  const terms = { leaseMs: timing.leaseMs, deadline, succeeds, revision, needsState, waitMs };
  return Lease.acquire({ store, name: sync.name, clock, signal, ...terms });
}

/** Adds to the checkpoint without running a window, unless a worker is running. */
async function record(mode: RecordOptions, news: Partial<Checkpoint>): Promise<Checkpoint | undefined> {
  const lease = await takeLease({ ...mode, succeeds: undefined, waitForLeaseMs: 0 });
  const checkpoint = lease && { ...lease.inherited, ...news };
  if (checkpoint) await lease.release(checkpoint);
  return checkpoint;
}

/** Shows in `status` why a window could not start. A sync that never ran gets no state, unless `isUnattended`. */
export async function recordFailure(
  { store, sync, needsState, isUnattended, clock = systemClock }: StateOptions,
  failure: unknown,
): Promise<void> {
  try {
    const saved = await readCheckpoint(store, sync.name);
    const error = causeOf(failure);
    // Staleness counts from here until the first copy is in, however often the cause changes.
    const beganAt = saved?.beganAt ?? clock.now();
    if (saved?.error === error) return;
    const options = { store, sync, clock, timing: DEFAULT_TIMING, needsState: needsState || !isUnattended };
    await record(options, { error, beganAt });
  } catch {
    // The caller reports the failure itself, which matters more than one to store it.
  }
}

async function recordStop(
  mode: Mode,
  { reason, message }: Halt,
  saved: Checkpoint,
  control: Control,
): Promise<WindowResult> {
  // A stop that ends by itself is met again at each try.
  if (saved.stopped?.cause === message && !asksForResync(saved, control))
    return notRun(mode, 'stopped', saved, control);
  const news = { stopped: { reason, cause: message, at: mode.clock.now() }, resynced: control.resync };
  const checkpoint = mode.isRehearsal ? undefined : await record(mode, news);
  if (checkpoint && reason === 'live-target') await withdrawPods(mode, checkpoint);
  return notRun(mode, 'stopped', checkpoint ?? { ...emptyCheckpoint(), ...news }, control);
}

/** Removes a sync whose objects in the target are not its own to delete. */
async function forget(
  mode: Mode,
  saved: Checkpoint,
  why = 'the target has been promoted, so its objects stay',
): Promise<WindowResult> {
  mode.onEvent?.({ type: 'note', text: `${why}; only the state is deleted` });
  await deleteState(mode.store, mode.sync.name);
  return notRun(mode, 'caught-up', { ...emptyCheckpoint(), sourceId: saved.sourceId }, { format: saved.format });
}

function notRun(
  mode: Pick<Mode, 'sync' | 'clock'>,
  ended: WindowResult['ended'],
  saved: Checkpoint,
  control: Control,
): WindowResult {
  const { name } = mode.sync;
  return {
    sync: name,
    ended,
    counts: noCounts(),
    lists: 0,
    status: statusOf(name, saved, control, mode.clock.now()),
  };
}

function asSyncError(name: string, error: unknown): unknown {
  if (!(error instanceof ApiError || error instanceof Outage)) return error;
  return new SyncError({
    object: `sync ${name}`,
    cause: causeOf(error),
    remedy: `run "kube-syncer doctor --sync ${name}"`,
  });
}
