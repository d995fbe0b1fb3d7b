import type { Key, Ref } from '../kube/objects.ts';

export interface Timer {
  /** When the key needs another turn, on its rule's clock. Infinity where only an event can call for one. */
  at: number;
  /** The objects whose copies stay for as long as this one does, although the source has deleted them. */
  keeps: Ref[];
}

/** One resource's copies that end by the clock, or with another copy, and not when their objects do. */
export class Timers {
  readonly #timers = new Map<Key, Timer>();
  #next: number | undefined;

  /** An earlier window's keys. Their times are on the copies, and are known after each key's first turn. */
  constructor(keys: Key[] = []) {
    for (const key of keys) this.#timers.set(key, { at: Number.POSITIVE_INFINITY, keeps: [] });
  }

  /** The earliest time. */
  get next(): number {
    if (this.#next !== undefined) return this.#next;
    let next = Number.POSITIVE_INFINITY;
    for (const { at } of this.#timers.values()) next = Math.min(next, at);
    this.#next = next;
    return next;
  }

  get size(): number {
    return this.#timers.size;
  }

  keys(): Key[] {
    return [...this.#timers.keys()];
  }

  has(key: Key): boolean {
    return this.#timers.has(key);
  }

  set(key: Key, timer: Timer): void {
    this.take(key);
    this.#timers.set(key, timer);
    if (this.#next !== undefined) this.#next = Math.min(this.#next, timer.at);
  }

  take(key: Key): Timer | undefined {
    const timer = this.#timers.get(key);
    this.#timers.delete(key);
    if (timer && Number.isFinite(timer.at) && timer.at === this.#next) this.#next = undefined;
    return timer;
  }

  /** Each is not due again until its turn has set a new time. */
  takeDue(now: number): Key[] {
    if (now < this.next) return [];
    this.#next = undefined;
    const due = [...this.#timers].filter(([, { at }]) => at <= now);
    for (const [, timer] of due) timer.at = Number.POSITIVE_INFINITY;
    return due.map(([key]) => key);
  }

  keep({ resource, namespace, name }: Ref): boolean {
    const isIt = (ref: Ref): boolean => ref.name === name && ref.resource === resource && ref.namespace === namespace;
    for (const { keeps } of this.#timers.values()) if (keeps.some(isIt)) return true;
    return false;
  }
}
