import { causeOf } from '../apply/failures.ts';
import { systemClock } from '../base/clock.ts';
import type { SyncConfig } from '../config/types.ts';
import { noCounts } from '../engine/reporter.ts';
import type { SyncEvent, WindowResult } from '../engine/types.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import type { Store } from '../state/store.ts';
import { checkpointKey } from '../state/sync-state.ts';
import { withStore } from './connect.ts';
import { type RunOptions, runWindow } from './window.ts';

/** What this process is doing about a sync. `waiting`: for another worker's lease, or for the next window. */
export type Activity = 'starting' | 'running' | 'waiting' | 'failing' | 'paused' | 'stopped' | 'promoted' | 'removed';

export interface RunSyncOptions extends RunOptions {
  /** The pause between the windows of a sync in catch-up mode. Default one minute. */
  scheduleMs?: number;
  /** Wait for a `resync` even if the sync is stopped at the start. */
  waitsIfStopped?: boolean;
  /** Under a supervisor an exit is only a restart, so all is waited out: from the start, and after a removal too. */
  isSupervised?: boolean;
  /** Where the outcomes are counted, for a caller that reports them after a failure too. */
  counts?: WindowResult['counts'];
  onWindow?: (result: WindowResult) => void;
  onActivity?: (activity: Activity) => void;
}

const WAITING_POLL_MS = 1000;
/** To see whether a stop has ended, a window may have to connect to both clusters. */
const STOPPED_POLL_MS = 4000;

/** Without a signal, a window is `interrupted` only because the sync's state has been removed. */
const hasToWait = ({ ended }: WindowResult): boolean => ['paused', 'stopped', 'busy', 'interrupted'].includes(ended);

function activityAfter({ ended, status }: WindowResult): Activity {
  if (status.phase === 'promoted') return 'promoted';
  if (ended === 'interrupted') return 'removed';
  return ended === 'paused' || ended === 'stopped' ? ended : 'waiting';
}

function hasState(sync: SyncConfig, state: RunOptions['state']): Promise<boolean> {
  const isIn = async (store: Store): Promise<boolean> => (await store.get(checkpointKey(sync.name))) !== undefined;
  return typeof state === 'string' ? withStore(state, sync, isIn) : isIn(state);
}

/**
 * Runs windows one after another, and returns the last result with the counts of all.
 *
 * With a `task`, it ends with the first window that a resync did not cut short, and any failure is thrown.
 * Without one, it goes on until the signal aborts or the sync is promoted or removed. Once a window has started, it waits
 * out failures, a pause, a stop and other workers. A failure that still stands when the signal aborts is thrown.
 */
export async function runSync(sync: SyncConfig, options: RunSyncOptions): Promise<WindowResult> {
  const {
    task,
    signal,
    isSupervised,
    onActivity,
    clock = systemClock,
    scheduleMs = 60_000,
    counts = noCounts(),
  } = options;
  const failures = new FailureStreak(clock);
  let hasStarted = false;
  // Once this run has seen the sync's state, its absence means a removal, which no window may undo.
  let needsState = false;
  let isFailing = false;
  let lists = 0;
  let last: WindowResult | undefined;
  const onEvent = (event: SyncEvent): void => {
    if (event.type === 'outcome') counts[event.outcome.result]++;
    if (event.type === 'list') lists++;
    if (event.type === 'started') {
      [hasStarted, needsState, isFailing] = [true, true, false];
      onActivity?.('running');
    }
    options.onEvent?.(event);
  };
  const onConnected = (): void => onActivity?.('waiting');
  const onStateLost = (): void => {
    needsState = false;
  };
  const isLast = ({ ended, status }: WindowResult): boolean => {
    if (task) return ended !== 'resync' || clock.now() >= (options.deadline ?? Number.POSITIVE_INFINITY);
    if (isSupervised) return status.phase === 'promoted';
    const cannotStart = !hasStarted && (ended === 'busy' || (ended === 'stopped' && !options.waitsIfStopped));
    return cannotStart || ended === 'interrupted' || status.phase === 'promoted';
  };

  for (;;) {
    const succeeds = last ? undefined : options.succeeds;
    let result: WindowResult;
    try {
      needsState ||= !task && (await hasState(sync, options.state));
      const window = task ? {} : { needsState, onStateLost, deadline: clock.now() + sync.window };
      result = await runWindow(sync, { ...options, ...window, succeeds, onEvent, onConnected });
    } catch (error) {
      if (task || !(hasStarted || isSupervised) || signal?.aborted) throw error;
      onActivity?.('failing');
      failures.add(error);
      isFailing = true;
      options.onEvent?.({ type: 'error', cause: causeOf(error) });
      await failures.pause(signal);
      if (signal?.aborted) throw error;
      continue;
    }
    if (result.ended === 'interrupted' && signal?.aborted && isFailing) throw failures.error;
    failures.clear();
    isFailing = false;
    const isWaiting = hasToWait(result);
    if (!signal?.aborted) onActivity?.(activityAfter(result));
    if (!isWaiting || result.ended !== last?.ended || result.lists > 0) {
      options.onWindow?.(result);
      if (isWaiting && !task && result.ended !== 'interrupted')
        options.onEvent?.({ type: 'status', status: result.status });
    }
    last = { ...result, counts, lists };
    if (isLast(result)) return last;
    const pollMs = result.ended === 'stopped' ? STOPPED_POLL_MS : WAITING_POLL_MS;
    // The window itself has waited for the lease, and a pause here would only delay a takeover.
    if (result.ended === 'busy' && options.waitForLeaseMs) continue;
    await clock.sleep(isWaiting ? pollMs : result.ended === 'caught-up' ? scheduleMs : 0, signal);
    if (signal?.aborted) return { ...last, ended: 'interrupted' };
  }
}
