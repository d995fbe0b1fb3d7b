import type { Store, Stored } from './store.ts';

/** For a sync whose target does not outlive the process. */
export class MemoryStore implements Store {
  readonly location = 'memory';
  readonly #records = new Map<string, Stored>();

  async get(key: string): Promise<Stored | undefined> {
    return this.#records.get(key);
  }

  async put(key: string, next: Stored, expected: string | undefined): Promise<boolean> {
    if (this.#records.get(key)?.token === expected) this.#records.set(key, next);
    return this.#records.get(key)?.token === next.token;
  }

  async delete(key: string, expected: string): Promise<boolean> {
    if (this.#records.get(key)?.token === expected) this.#records.delete(key);
    return !this.#records.has(key);
  }

  close(): void {}
}
