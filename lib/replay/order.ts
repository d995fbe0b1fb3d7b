import { keyOf } from '../kube/objects.ts';
import { isFinished, podSpec } from '../profiles/common/pod-types.ts';
import type { RecordedEvent } from '../record/format.ts';
import { kindIdOf } from '../sources/catalog.ts';

/** Bounds what is remembered here. The engine's lanes run dry once in this many events. */
const MOST_IN_FLIGHT = 5000;

/** A Pod `arrives` and needs room. Most other events may change how much `room` there is. A Pod's other changes do neither. */
export type Effect = 'arrives' | 'room' | 'none';

/** A Pod that `wasGated` comes before the scheduler only when its last gate is lifted. */
export function effectOf({ event, resource }: RecordedEvent, wasGated: boolean): Effect {
  if (kindIdOf(resource) !== '/Pod') return 'room';
  if (event === 'Add') return 'arrives';
  // Spreading stops counting a Pod as soon as it terminates.
  if (event === 'Delete' || isFinished(resource) || resource.metadata.deletionTimestamp) return 'room';
  return wasGated && !podSpec(resource).schedulingGates?.length ? 'arrives' : 'none';
}

/** The events that the engine has in hand. It applies them in any order, and folds those of one object into one. */
export class InFlight {
  #count = 0;
  #changesRoom = false;
  readonly #added = new Set<string>();

  /** Whether this event may not overtake those in flight, or be folded into one of them. */
  mustWait(event: RecordedEvent, effect: Effect): boolean {
    if (this.#count >= MOST_IN_FLIGHT) return true;
    if (effect === 'arrives') return this.#changesRoom;
    // A short-lived Pod is still shown to the scheduler.
    return effect === 'room' && event.event !== 'Add' && this.#added.has(idOf(event));
  }

  /** A timer has no event. */
  add(event: RecordedEvent | undefined, effect: Effect): void {
    this.#count++;
    this.#changesRoom ||= effect === 'room';
    if (event?.event === 'Add') this.#added.add(idOf(event));
  }

  clear(): void {
    this.#count = 0;
    this.#changesRoom = false;
    this.#added.clear();
  }
}

function idOf({ resource }: RecordedEvent): string {
  return `${resource.kind} ${keyOf(resource.metadata)}`;
}
