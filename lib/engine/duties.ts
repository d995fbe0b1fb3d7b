import { causeOf } from '../apply/failures.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import { diagnoseCopies } from '../plan/diagnose.ts';
import { promoted } from '../plan/halt.ts';
import { discoverLayout } from '../plan/layout.ts';
import { LeaseLost } from '../state/lease.ts';
import { asksForResync, readControl } from '../state/sync-state.ts';
import { isFailing } from './health.ts';
import { checkpointBudget } from './renewal.ts';
import type { Session } from './session.ts';

// What a window does at intervals while its channels run. Each duty returns once the window is ending.

export const TICK_MS = 200;
const SOONEST_CHECKPOINT_MS = 1000;

/** What every duty has, and the other parts that this one needs. */
export type Duty<Parts extends keyof Session> = Pick<Session, 'mode' | 'ending' | 'reporter' | Parts>;

/** Checkpoints at the lease's pace, and sooner when there is news for `status` and the budget allows. */
export async function keepLease(session: Duty<'channels' | 'guard' | 'lease' | 'parts' | 'save'>): Promise<void> {
  const { mode, ending, reporter, channels, guard } = session;
  const { clock, timing } = mode;
  const summary = (): string =>
    channels
      .all()
      .map((channel) => `${channel.id} ${channel.lists.isBusy} ${channel.parking.size} ${isFailing(channel)}`)
      .concat(JSON.stringify(guard.recentDeletes), String(reporter.counts.held), String(session.parts.all))
      .join();
  const isAffordable = checkpointBudget(mode);
  let savedAt = session.lease?.renewedAt ?? clock.now();
  let saved = summary();
  while (!ending.signal.aborted) {
    const wait = Math.min(SOONEST_CHECKPOINT_MS, timing.checkpointMs, savedAt + timing.checkpointMs - clock.now());
    await clock.sleep(wait > 0 ? wait : Math.min(TICK_MS, timing.checkpointMs), ending.signal);
    const [now, present] = [clock.now(), summary()];
    const isDue = now - savedAt >= timing.checkpointMs || (present !== saved && isAffordable());
    if (ending.signal.aborted || !isDue) continue;
    try {
      await session.save();
      [savedAt, saved] = [now, present];
    } catch (error) {
      if (!ending.endsWindow(error)) reporter.emit({ type: 'error', cause: causeOf(error) });
    }
  }
}

/** Cuts off every request when the lease lapses, even if the store never answers. */
export async function enforceLease({ mode, ending, lease }: Duty<'lease'>, signal: AbortSignal): Promise<void> {
  while (lease && !signal.aborted) {
    const left = lease.usableUntil - mode.clock.now();
    if (left <= 0) return void ending.endsWindow(new LeaseLost());
    await mode.clock.sleep(Math.min(left, 1000), signal);
  }
}

/** Looks for the requests of operators and successors. */
export async function obeyControl(session: Duty<'lease' | 'control'>): Promise<void> {
  const { mode, ending, lease } = session;
  const { clock, timing, store, sync } = mode;
  // The window began by carrying out any resync that had been asked for until then.
  const resynced = session.control.resync;
  // A worker that cannot see a pause must not write for longer than one that cannot renew its lease.
  const failures = new FailureStreak(clock, timing.leaseMs);
  while (lease && !ending.signal.aborted) {
    await clock.sleep(timing.controlMs, ending.signal);
    if (ending.signal.aborted) return;
    try {
      session.control = await readControl(store, sync.name);
      failures.clear();
    } catch (error) {
      if (!failures.error) session.reporter.emit({ type: 'error', cause: causeOf(error) });
      failures.add(error);
      if (failures.isLasting) throw error;
    }
    const { promotedAt, paused, handover } = session.control;
    if (promotedAt) ending.endsWindow(promoted());
    else if (!mode.keepsInStep) continue;
    else if (paused) ending.end('paused');
    else if (asksForResync({ resynced }, session.control)) ending.end('resync');
    else if (handover?.from === lease.holder && clock.now() - handover.at < timing.leaseMs) ending.end('handover');
  }
}

/** Follows resources that appear, change version or go away. */
export async function followDiscovery(
  session: Duty<'channels' | 'runner' | 'conditions' | 'rediscovery' | 'identities' | 'snapshot'>,
): Promise<void> {
  const { mode, ending, reporter, channels, runner, conditions, rediscovery } = session;
  const { clock, timing } = mode;
  const { signal } = ending;
  while (!signal.aborted) {
    const dueAt = clock.now() + (channels.layout.awaiting.length > 0 ? 500 : timing.discoveryMs);
    await conditions.until(() => rediscovery.isRequested || clock.now() >= dueAt, signal);
    if (signal.aborted) return;
    await rediscovery.during(async () => {
      try {
        const layout = await discoverLayout(mode, session.snapshot().resources, signal);
        await session.identities.source.confirm();
        await runner.follow(layout, signal);
        for (const note of layout.notes) reporter.note(note);
      } catch (error) {
        if (!signal.aborted && !ending.endsWindow(error)) reporter.emit({ type: 'error', cause: causeOf(error) });
      }
    });
    await clock.sleep(TICK_MS, signal);
  }
}

/** Looks whether the target has made the copies useless. A list that fails shows in its resource's own health. */
export async function diagnose(session: Duty<'channels' | 'diagnosis'>, signal: AbortSignal): Promise<void> {
  const { mode, channels } = session;
  const finding = diagnoseCopies(mode.sync.name, mode.target, channels.layout.specs.values(), signal);
  session.diagnosis = await finding.catch(() => session.diagnosis);
}

export async function keepDiagnosing(session: Duty<'channels' | 'diagnosis'>): Promise<void> {
  const { mode, ending } = session;
  while (!ending.signal.aborted) {
    await diagnose(session, ending.signal);
    await mode.clock.sleep(mode.timing.discoveryMs, ending.signal);
  }
}

/** Says what redaction dropped, once the lists of a new or changed sync have met every object. */
export async function noteRedaction(session: Duty<'channels' | 'conditions' | 'pipeline'>): Promise<void> {
  const { channels, conditions, ending, pipeline, reporter } = session;
  await conditions.until(() => channels.all().every(({ lists }) => !lists.isBusy), ending.signal);
  const note = pipeline.redactionNote();
  if (note) reporter.note(note);
}
