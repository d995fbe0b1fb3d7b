/** Lets code wait for a condition on shared state. Whoever changes that state calls `notify`. */
export class Conditions {
  private readonly waiters = new Set<() => void>();
  private scheduled = false;

  notify(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    queueMicrotask(() => {
      this.scheduled = false;
      for (const check of [...this.waiters]) check();
    });
  }

  /** Resolves once the condition holds or the signal aborts. */
  until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    if (signal.aborted || condition()) return Promise.resolve();
    return new Promise((resolve) => {
      const check = (): void => {
        if (!signal.aborted && !condition()) return;
        this.waiters.delete(check);
        signal.removeEventListener('abort', check);
        resolve();
      };
      this.waiters.add(check);
      signal.addEventListener('abort', check);
    });
  }
}

/** What to wait for before starting a piece of work. Nothing, while the gate is open. */
export type Gate = () => Promise<void> | undefined;
