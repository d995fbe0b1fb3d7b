import type { Clock } from '../base/clock.ts';
import type { WindowControl } from '../engine/types.ts';
import { keyOf } from '../kube/objects.ts';
import { isFinished } from '../profiles/common/pod-types.ts';
import type { Backlog } from './backlog.ts';
import { type Effect, InFlight } from './order.ts';
import type { RecordingSource } from './recording-source.ts';
import type { Settler } from './settler.ts';
import type { Entry, Timeline } from './timeline.ts';

/** How far the saved place runs ahead. After a crash, these events are applied as one step. */
const AHEAD = { events: 500, ms: 1000 };

/** While it waits for the next event, the clock moves in steps of this much real time, and new timers are noticed. */
const STEP_MS = 20;

export interface Played {
  /** Of the last event that the source has played. */
  index: number;
  time: number;
  /** The recording's clock, by which jobs start and end. It goes on past the last event while delayed jobs run. */
  now: number;
  /** No event or timer is left. */
  isOver: boolean;
}

export interface FeederOptions {
  timeline: Timeline;
  source: RecordingSource;
  /** Infinity for as fast as the target allows. */
  speed: number;
  until: number;
  settles: boolean;
  /** Called once at most. From then on, time moves only when the scheduler has settled. */
  startSettler(): Promise<Settler>;
  backlog: Backlog;
  clock: Clock;
  played: Played;
  save(place: Omit<Played, 'isOver'>): Promise<void>;
}

/** An event, or else the end of a job's copy by the clock. */
interface Step {
  at: number;
  effect: Effect;
  entry?: Entry;
}

/** Hands events to a running engine at their time, and fires its timers at theirs. */
export class Feeder {
  readonly #inFlight = new InFlight();
  #settler?: Settler;
  /** What the scheduler may have yet to answer. */
  #unsettled: { roomChanged: boolean; at: number } | undefined;
  #saved: { index: number; time: number };
  /** The wall clock's time when the recording's was zero. */
  #origin = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly options: FeederOptions,
    private readonly control: WindowControl,
    private readonly signal: AbortSignal,
  ) {
    this.#unsettled = { roomChanged: false, at: options.played.now };
    this.#saved = { ...options.played };
  }

  /** True at the end, and false when it is stopped. */
  async run(): Promise<boolean> {
    const { timeline, played, settles, startSettler } = this.options;
    const { timers } = this.control;
    if (settles) this.#settler = await startSettler();
    await this.#settle(played.now);
    await this.#playSteps();
    if (timeline.next || timers.count() === 0 || this.signal.aborted) return !this.signal.aborted;

    // Past the last event, only the scheduler's verdicts tell whether anything more will happen.
    this.#settler ??= await startSettler();
    this.#unsettled = { roomChanged: true, at: played.now };
    await this.#playSteps();
    if (timers.next() === Number.POSITIVE_INFINITY && !this.signal.aborted) {
      played.isOver = true;
      timers.fire(Number.POSITIVE_INFINITY);
      await this.#applied();
    }
    return !this.signal.aborted;
  }

  async #playSteps(): Promise<void> {
    const { timeline, source, played } = this.options;
    while (!this.signal.aborted) {
      // Without a settler, what comes after the last event is left to `run`.
      const step = timeline.next || this.#settler ? this.#nextStep() : undefined;
      if (!step && !this.#unsettled) return this.#applied();
      // Settling may set a timer that comes before this step.
      if (!step || this.#mustSettleBefore(step)) await this.#settle(step?.at ?? played.now);
      else if (await this.#hasReached(step.at)) {
        const { entry, effect } = step;
        await this.#makeReadyFor(step);
        if (this.signal.aborted) return;
        if (effect !== 'none' || !this.#settler || !this.#unsettled) played.now = Math.max(played.now, step.at);
        this.#inFlight.add(entry, effect);
        if (effect !== 'none') this.#unsettled = { roomChanged: this.#hasRoomChanged(step), at: played.now };
        if (entry) {
          source.play(entry);
          this.options.backlog.add(keyOf(entry.resource.metadata));
          Object.assign(played, { index: entry.index, time: entry.at });
          await timeline.advance();
        } else this.control.timers.fire(played.now);
      }
    }
  }

  /** Of what happens in one instant, a job's end comes after the source's ends, and before any arrival. */
  #nextStep(): Step | undefined {
    const { timeline, source, until } = this.options;
    const [entry, due] = [timeline.next, this.control.timers.next()];
    const event = entry && { at: entry.at, effect: source.effectOf(entry), entry };
    const isEventFirst = event && (event.at < due || (event.at === due && event.effect !== 'arrives'));
    const step: Step = isEventFirst ? event : { at: due, effect: 'room' };
    return Number.isFinite(step.at) && step.at <= until ? step : undefined;
  }

  #mustSettleBefore({ at, effect, entry }: Step): boolean {
    if (!this.#settler || !this.#unsettled || effect === 'none') return false;
    return at > this.#unsettled.at || (entry !== undefined && this.#inFlight.mustWait(entry, effect));
  }

  /** False where it has only slept part of the way. */
  async #hasReached(at: number): Promise<boolean> {
    const { timeline, clock, speed, played } = this.options;
    const wait = this.#origin + at / speed - clock.now();
    // The pace is that of the events. Delayed jobs may run for hours after the last, and only the scheduler is waited for then.
    if (wait < 1 || !timeline.next) return true;
    await clock.sleep(Math.min(wait, STEP_MS), this.signal);
    if (!this.#settler) played.now = Math.max(played.now, Math.min(at, (clock.now() - this.#origin) * speed));
    return false;
  }

  async #makeReadyFor(step: Step): Promise<void> {
    const { at, effect, entry } = step;
    const { timeline, speed, played, backlog, save } = this.options;
    if (!this.#unsettled && this.#freesRoom(step)) await this.#settler?.lineUp(this.#applied, this.signal);
    if (!entry) return timeline.next ? undefined : save({ ...played, now: Math.max(played.now, at) });
    if (entry.index > this.#saved.index || at > this.#saved.time) {
      const time = Math.min(at + AHEAD.ms * speed, Number.MAX_SAFE_INTEGER);
      this.#saved = { index: entry.index + AHEAD.events, time };
      await save({ ...this.#saved, now: played.now });
    }
    if (this.#inFlight.mustWait(entry, effect)) await this.#applied();
    else if (backlog.isFull) await backlog.room(this.#idle);
  }

  /** Since the scheduler last settled, this step included. A Pod that still waited then had no room to give up. */
  #hasRoomChanged({ effect, entry }: Step): boolean {
    if (this.#unsettled) return this.#unsettled.roomChanged || effect === 'room';
    const wasWaiting = entry?.resource.kind === 'Pod' && this.#settler?.isWaiting(keyOf(entry.resource.metadata));
    return effect === 'room' && !wasWaiting;
  }

  /** The usual ways. Other changes can free room too, but most do not, and lining up for each would be slow. */
  #freesRoom({ at, effect, entry }: Step): boolean {
    if (!entry) return true;
    const { event, resource } = entry;
    if (resource.kind !== 'Pod') return resource.kind === 'Node' && event === 'Add';
    const hadFinished = event === 'Delete' && isFinished(resource);
    const [key, { timers }] = [keyOf(resource.metadata), this.control];
    const goesOn = this.#settler?.isWaiting(key) || (timers.has(key) && timers.next() > at);
    return effect === 'room' && !hadFinished && !goesOn;
  }

  /** The time that this takes does not count against what comes at `next`. */
  async #settle(next: number): Promise<void> {
    const { clock, speed, played } = this.options;
    await this.#applied();
    await this.#settler?.settle(this.#unsettled ?? { roomChanged: false, at: played.now }, this.#applied, this.signal);
    this.#unsettled = undefined;
    this.#origin = Math.max(this.#origin, clock.now() - Math.min(next, this.control.timers.next()) / speed);
  }

  readonly #idle = (): Promise<void> =>
    unlessAborted(
      this.options.source.drained().then(() => this.control.idle()),
      this.signal,
    );

  readonly #applied = async (): Promise<void> => {
    await this.#idle();
    this.#inFlight.clear();
    this.options.backlog.clear();
  };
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
