import type { Channel } from '../apply/channel.ts';
import { WRITES } from '../apply/outcome.ts';
import { messageOf, SyncError } from '../base/errors.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import type { Duty } from './duties.ts';
import { isUnreadable, streaksOf } from './health.ts';
import type { Housekeeping } from './housekeeping.ts';

/** No list or discovery is under way, and every event received so far is applied or parked. */
export function isIdle(session: Duty<'queue' | 'channels' | 'rediscovery'>): boolean {
  if (session.queue.size > 0 || !session.rediscovery.isSettled) return false;
  const { channels } = session;
  if (channels.layout.awaiting.some((id) => channels.isAboutToBeServed(id))) return false;
  return channels.all().every((channel) => !channel.lists.isBusy || isUnreadable(channel));
}

/** Ends the window once the target has all that the source had at its start, or no more can be done. */
export async function endWhenCaughtUp(
  session: Duty<'queue' | 'channels' | 'rediscovery' | 'conditions' | 'runner' | 'identities'>,
  housekeeping: Housekeeping,
  beforeEnd: () => Promise<void>,
): Promise<void> {
  const { mode, ending, reporter, conditions, channels, runner } = session;
  const isDone = (): boolean => {
    let allRead = true;
    for (const channel of channels.all()) {
      // A channel that is given up on must stop: its retries could keep the queue from ever running empty.
      if (channel.lists.state.is !== 'running' && isOverdue(channel)) runner.stop(channel);
      if (channel.lists.isForbidden || isUnreadable(channel)) continue;
      const isRead = !channel.lists.isBusy && hasNoBacklog(channel);
      if (isRead) runner.closeIntake(channel);
      allRead &&= isRead;
    }
    return allRead && isIdle(session);
  };
  // Writes that fail hold up the lists and keys behind them, so these are given up on together.
  const writes = new FailureStreak(mode.clock, mode.timing.outageMs);
  const isStuck = (): boolean => {
    if (channels.all().some(({ failing }) => failing.size > 0)) writes.add('a write fails');
    else writes.clear();
    return writes.isOverdue && mode.clock.now() - reporter.progressAt > mode.timing.outageMs;
  };

  let progress = -1;
  while (!ending.signal.aborted) {
    await conditions.until(() => isDone() || isStuck(), ending.signal);
    if (ending.signal.aborted) return;
    if (!isDone()) return giveUp(session);
    // What waited may be free by now: try it again for as long as that gets anywhere.
    const written = WRITES.reduce((sum, result) => sum + reporter.counts[result], 0);
    if (written > progress) retryWaiting(channels.all(), progress < 0);
    progress = written;
    housekeeping.step();
    conditions.notify();
    if (!isDone()) continue;
    if (channels.all().some(isOverdue)) return giveUp(session);
    await beforeEnd();
    ending.end('caught-up');
  }
}

function isOverdue(channel: Channel): boolean {
  return streaksOf(channel).some((streak) => streak.isOverdue);
}

function hasNoBacklog({ reflectors, copyReflectors }: Channel): boolean {
  // A failure is cleared only when a watch works again. Ending before that would leave it in the status.
  const all = [...reflectors.values(), ...copyReflectors.values()];
  return all.every(({ isCaughtUp, failure }) => isCaughtUp && failure === undefined);
}

/** Keys that an earlier window parked get one try too, however long their backoff: someone may have mended the cause. */
function retryWaiting(channels: Channel[], isFirstRound: boolean): void {
  for (const { parking } of channels) {
    for (const entry of parking.all()) {
      const isUntried = isFirstRound && parking.isInherited(entry);
      if (isUntried || entry.reason === 'waiting' || (entry.reason === 'conflict' && parking.size < 1000))
        entry.retryAt = 0;
    }
  }
}

/** Resources that stay down are reported in the status; a cluster that cannot be used at all is an error. */
async function giveUp({ mode, ending, identities }: Duty<'identities'>): Promise<void> {
  try {
    await Promise.all([identities.source.confirm(), identities.target.confirm()]);
    ending.end('caught-up');
  } catch (error) {
    if (ending.endsWindow(error)) return;
    const remedy = 'run it again when the cluster is back';
    ending.fail(new SyncError({ object: `sync ${mode.sync.name}`, cause: messageOf(error), remedy }));
  }
}
