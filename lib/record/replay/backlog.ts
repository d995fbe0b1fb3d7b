import type { Key } from '../../kube/objects.ts';
import { burstFor } from '../../queue/queue.ts';

/**
 * Roughly the objects that the engine has yet to deal with. It sets the pace and nothing else, so it can do without
 * their kinds, and without the outcomes that never come.
 */
export class Backlog {
  readonly #keys = new Set<Key>();
  readonly #slots: () => number;
  #onRoom?: () => void;

  constructor(slots: () => number) {
    this.#slots = slots;
  }

  /** With the engine's next burst in hand. More would only wait, parsed, until the garbage collector had to move it. */
  get isFull(): boolean {
    return this.#keys.size >= this.#slotsAnd(2);
  }

  add(key: Key): void {
    this.#keys.add(key);
  }

  done(key: Key): void {
    this.#keys.delete(key);
    if (this.#keys.size <= this.#slotsAnd(1)) this.#onRoom?.();
  }

  clear(): void {
    this.#keys.clear();
    this.#onRoom?.();
  }

  room(): Promise<void> {
    return new Promise((resolve) => {
      this.#onRoom = resolve;
    });
  }

  #slotsAnd(bursts: number): number {
    const slots = this.#slots();
    return slots + bursts * burstFor(slots);
  }
}
