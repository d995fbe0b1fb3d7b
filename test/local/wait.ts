import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it neither throws nor returns `false`, and returns what it returned. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 30_000, everyMs = 50 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (result !== false) return result as Exclude<Awaited<T>, false>;
      throw new Error(`still false after ${timeoutMs} ms: ${check}`);
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(everyMs);
  }
}

/** Runs `work` on every item, `width` at a time. */
export async function inParallel<T>(items: Iterable<T>, width: number, work: (item: T) => Promise<unknown>) {
  const shared = items[Symbol.iterator]();
  const lane = async () => {
    for (let next = shared.next(); !next.done; next = shared.next()) await work(next.value);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

/** Starts each piece of work at once, unless earlier work of the same key has yet to end. */
export function inOrderByKey() {
  const last = new Map<string, Promise<unknown>>();
  return (key: string, work: () => Promise<unknown>) => {
    const done = (last.get(key) ?? Promise.resolve()).then(work);
    last.set(key, done);
    return done;
  };
}
