import type { Channel } from '../apply/channel.ts';
import { queueTimed } from '../apply/timing.ts';
import { LeaseLost } from '../state/lease.ts';
import type { Checkpoint } from '../state/records.ts';
import { assess, keepAssessing } from './assessment.ts';
import { endWhenCaughtUp, isIdle } from './catch-up.ts';
import {
  type Duty,
  diagnose,
  enforceLease,
  followDiscovery,
  keepDiagnosing,
  keepLease,
  noteRedaction,
  obeyControl,
} from './duties.ts';
import { Housekeeping } from './housekeeping.ts';
import { watchForKubelets } from './kubelets.ts';
import type { Mode } from './mode.ts';
import type { Session } from './session.ts';
import type { WindowControl } from './types.ts';

/** How long a write whose answer never came is given to land before a successor may start. */
const LANDING_MS = 2000;
const FINAL_SAVE_TRIES = 3;

/**
 * Runs a window's channels and duties until it ends, then drains, checkpoints and gives up the lease.
 * `savesFirst`: the first writes depend on something that is not stored yet, such as the identities or the baseline.
 */
export async function runSession(session: Session, savesFirst: boolean): Promise<Checkpoint> {
  const { mode, ending, reporter, channels, runner, conditions } = session;
  const over = new AbortController();
  const interrupt = (): void => ending.end('interrupted');
  mode.signal?.addEventListener('abort', interrupt);
  if (mode.signal?.aborted) interrupt();
  const duties: Array<Promise<unknown>> = [];
  const start = (duty: Promise<unknown>): void => {
    duties.push(
      duty.catch((error: unknown) => ending.endsWindow(error) || ending.signal.aborted || ending.fail(error)),
    );
  };

  start(enforceLease(session, over.signal));
  start(endAtDeadline(session));
  start(begin());
  await conditions.until(() => false, ending.signal);
  mode.signal?.removeEventListener('abort', interrupt);
  if (ending.reason === 'caught-up' && mode.keepsInStep)
    await diagnose(session, AbortSignal.timeout(mode.timing.drainMs));

  const drained = new AbortController();
  const stopped = Promise.all([runner.close(), session.queue.close()]).then(() => drained.abort());
  await mode.clock.sleep(Math.min(mode.timing.drainMs, timeLeft(mode) / 2), drained.signal);
  ending.abortRequests();
  await stopped;
  over.abort();
  // `begin` may have added duties while the first were awaited.
  for (const duty of duties) await duty;
  return finalSave(session);

  async function begin(): Promise<void> {
    for (const note of channels.layout.notes) reporter.note(note);
    await runner.follow(channels.layout, ending.signal, savesFirst ? () => session.save() : undefined);
    if (ending.signal.aborted) return;
    const housekeeping = new Housekeeping(session);
    for (const duty of [keepLease, obeyControl, followDiscovery, watchForKubelets]) start(duty(session));
    start(housekeeping.run());
    if (savesFirst) start(noteRedaction(session));
    if (!mode.endsWhenCaughtUp) for (const duty of [keepDiagnosing, keepAssessing]) start(duty(session));
    const companion = Promise.resolve(mode.companion?.(ending.signal)).catch((error: unknown) => ending.fail(error));
    duties.push(companion);
    if (mode.endsWhenCaughtUp)
      start(companion.then(() => endWhenCaughtUp(session, housekeeping, () => assess(session))));
    const idle = (): Promise<void> =>
      conditions.until(() => isIdle(session) && channels.all().every(isPositioned), ending.signal);
    reporter.emit({ type: 'started', control: { status: () => session.status(), idle, timers: timersOf(session) } });
  }
}

function timersOf({ channels, queue }: Session): WindowControl['timers'] {
  return {
    count: () => channels.all().reduce((sum, { timers }) => sum + timers.size, 0),
    has: (key) => channels.all().some(({ rule, timers }) => rule.timing && timers.has(key)),
    next: () => Math.min(...channels.all().map(({ timers }) => timers.next)),
    fire(until) {
      for (const channel of channels.all()) queueTimed(queue, channel, channel.timers.takeDue(until));
    },
  };
}

function isPositioned({ reflectors }: Channel): boolean {
  return [...reflectors.values()].every((reflector) => reflector.isPositioned || reflector.failure !== undefined);
}

function timeLeft({ deadline = Number.POSITIVE_INFINITY, clock }: Mode): number {
  return Math.max(0, deadline - clock.now());
}

async function endAtDeadline({ mode, ending }: Duty<never>): Promise<void> {
  const toWindDown = Math.min(mode.timing.drainMs * 2, timeLeft(mode) / 4);
  while (!ending.signal.aborted && timeLeft(mode) > toWindDown) {
    await mode.clock.sleep(Math.min(timeLeft(mode) - toWindDown, 60_000), ending.signal);
  }
  ending.end('deadline');
}

async function finalSave(session: Duty<'lease' | 'target' | 'snapshot'>): Promise<Checkpoint> {
  const { mode, ending, lease, target } = session;
  const checkpoint = session.snapshot();
  for (let tries = 1; lease; tries++) {
    try {
      await lease.release(checkpoint, Math.max(0, target.unansweredAt + LANDING_MS - mode.clock.now()));
      break;
    } catch (error) {
      if (error instanceof LeaseLost) ending.endsWindow(error);
      else if (tries < FINAL_SAVE_TRIES && timeLeft(mode) > 0 && ending.reason !== 'lease-lost') continue;
      else ending.fail(error);
      break;
    }
  }
  return checkpoint;
}
