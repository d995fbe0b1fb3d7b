import type { Clock } from '../base/clock.ts';
import type { WindowControl } from '../engine/types.ts';
import { keyOf } from '../kube/objects.ts';
import type { Backlog } from './backlog.ts';
import { effectOf, InFlight } from './order.ts';
import type { RecordingSource } from './recording-source.ts';
import type { Settler } from './settler.ts';
import type { Timeline } from './timeline.ts';

/** How far the saved place runs ahead. After a crash, these events are applied as one step. */
const AHEAD = { events: 500, ms: 1000 };

export interface FeederOptions {
  timeline: Timeline;
  source: RecordingSource;
  /** Infinity for as fast as the target allows. */
  speed: number;
  until: number;
  settler?: Settler;
  backlog: Backlog;
  clock: Clock;
  /** The last event that the source has played. */
  played: { index: number; time: number };
  save(place: { index: number; time: number }): Promise<void>;
}

/** Hands events to a running engine at their time. It returns true at the end, and false when it is stopped. */
export async function feed(options: FeederOptions, control: WindowControl, signal: AbortSignal): Promise<boolean> {
  const { timeline, source, speed, until, settler, backlog, clock, played } = options;
  const inFlight = new InFlight();
  let unsettled: { roomChanged: boolean; at: number } | undefined = { roomChanged: false, at: played.time };

  const idle = (): Promise<void> =>
    unlessAborted(
      source.drained().then(() => control.idle()),
      signal,
    );
  const applied = async (): Promise<void> => {
    await idle();
    inFlight.clear();
    backlog.clear();
  };
  const settle = async (): Promise<void> => {
    await applied();
    await settler?.settle(unsettled ?? { roomChanged: false, at: played.time }, applied, signal);
    unsettled = undefined;
  };

  await settle();
  let saved = { ...played };
  // The wall clock's time when the recording's was zero.
  let origin = clock.now() - played.time / speed;
  for (let entry = timeline.next; entry && entry.at <= until; entry = timeline.next) {
    const effect = effectOf(entry);
    if (settler && unsettled && effect !== 'none' && (entry.at > unsettled.at || inFlight.mustWait(entry))) {
      await settle();
      origin = Math.max(origin, clock.now() - entry.at / speed);
    }
    const wait = origin + entry.at / speed - clock.now();
    if (wait >= 1) await clock.sleep(wait, signal);
    if (entry.index > saved.index || entry.at > saved.time) {
      saved = {
        index: entry.index + AHEAD.events,
        time: Math.min(entry.at + AHEAD.ms * speed, Number.MAX_SAFE_INTEGER),
      };
      if (!signal.aborted) await options.save(saved);
    }
    if (inFlight.mustWait(entry)) await applied();
    else if (backlog.isFull) await backlog.room(idle);
    if (signal.aborted) return false;
    source.play(entry);
    inFlight.add(entry);
    backlog.add(keyOf(entry.resource.metadata));
    if (effect !== 'none')
      unsettled = { roomChanged: effect === 'room' || unsettled?.roomChanged === true, at: entry.at };
    Object.assign(played, { index: entry.index, time: entry.at });
    await timeline.advance();
  }
  await settle();
  return !signal.aborted;
}

/** A race with a promise that outlives the call would leak a callback for each event. */
function unlessAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const stop = (): void => resolve();
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
