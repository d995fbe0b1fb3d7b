import { causeOf } from '../apply/failures.ts';
import type { Duty } from './duties.ts';
import { isFailing } from './health.ts';

export type Assessing = Duty<'channels' | 'control' | 'pipeline' | 'snapshot' | 'readiness'>;

/** Has the standby's readiness checked, if that is due. Nothing that goes wrong in the check reaches the sync. */
export async function assess(session: Assessing): Promise<void> {
  const { mode, ending, reporter, control, pipeline } = session;
  if (!mode.assess) return;
  const { signal } = ending;
  try {
    const summary = await mode.assess({
      checkpoint: session.snapshot(),
      control,
      pipeline,
      now: mode.clock.now(),
      isLast: mode.endsWhenCaughtUp,
      signal,
    });
    session.readiness = summary ?? session.readiness;
  } catch (error) {
    if (!signal.aborted) reporter.emit({ type: 'error', cause: `readiness was not checked: ${causeOf(error)}` });
  }
}

/** Lists go first: they are the sync's own work, and until they are in the standby is known to be behind. */
export async function keepAssessing(session: Assessing): Promise<void> {
  const { mode, ending, channels } = session;
  let wasQuiet = false;
  while (mode.assess && !ending.signal.aborted) {
    const isQuiet = channels.all().every((channel) => !channel.lists.isBusy || isFailing(channel));
    // A round's pause lets the keys that only waited for another object get their turn.
    if (isQuiet && wasQuiet) await assess(session);
    wasQuiet ||= isQuiet;
    await mode.clock.sleep(mode.timing.checkpointMs / 2, ending.signal);
  }
}
