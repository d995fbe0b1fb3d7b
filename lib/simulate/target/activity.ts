import { setMaxListeners } from 'node:events';
import { Conditions } from '../../base/conditions.ts';
import { SyncError } from '../../base/errors.ts';
import type { Cluster, WatchEvent } from '../../kube/api.ts';
import type { Resource } from '../../kube/objects.ts';

/** How long the scheduler and the API server may both be silent before they are given up on. */
export const PATIENCE_MS = 30_000;
const TICK_MS = 250;
const WATCH_SECONDS = 3600;

/** What one run waits with. Every wait ends: with its condition, with the run's failure, or when all has gone quiet. */
export class Activity {
  readonly signal: AbortSignal;
  readonly #over = new AbortController();
  readonly #conditions = new Conditions();
  readonly #timer: NodeJS.Timeout;
  /** Ticks are counted, not the time, so that a laptop which slept does not give up on waking. */
  #ticks = 0;
  #lastNews = 0;

  constructor(signals: AbortSignal[]) {
    this.signal = AbortSignal.any([this.#over.signal, ...signals]);
    // Each wait listens to it.
    setMaxListeners(0, this.signal);
    this.#timer = setInterval(() => {
      this.#ticks++;
      this.#conditions.notify();
    }, TICK_MS);
  }

  /** Something that a wait may depend on has changed. */
  notify(): void {
    this.#lastNews = this.#ticks;
    this.#conditions.notify();
  }

  /** False if nothing at all has happened for as long as the patience lasts. */
  async until(condition: () => boolean, patienceMs = PATIENCE_MS): Promise<boolean> {
    const since = this.#ticks;
    const isQuiet = (): boolean => (this.#ticks - Math.max(since, this.#lastNews)) * TICK_MS > patienceMs;
    await this.#conditions.until(() => condition() || isQuiet(), this.signal);
    this.signal.throwIfAborted();
    return condition();
  }

  /** Waits for the scheduler to log that it has taken in a change. */
  async heard(what: string, condition: () => boolean): Promise<void> {
    if (await this.until(condition)) return;
    throw new SyncError({
      object: 'the scheduler',
      cause: `in ${PATIENCE_MS / 1000} s it did not log that it saw ${what}, so the clock cannot move on`,
      remedy: 'check that it is kube-scheduler or built on it, and that the machine is not overloaded',
    });
  }

  /** The first failure of work in the background ends the run. */
  readonly fail = (error: unknown): void => this.#over.abort(error);

  /** Hands over every change to a resource from now on. */
  async follow(cluster: Cluster, resource: Resource, onEvent: (event: WatchEvent) => void): Promise<void> {
    const { signal } = this;
    let { version } = await cluster.position(resource, { signal });
    const watch = async (): Promise<void> => {
      while (!signal.aborted) {
        for await (const event of await cluster.watch(resource, { version, timeoutSeconds: WATCH_SECONDS, signal })) {
          version = event.object.metadata.resourceVersion ?? version;
          if (event.type === 'BOOKMARK') continue;
          onEvent(event);
          this.notify();
        }
      }
    };
    watch().catch(this.fail);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#over.abort();
  }
}
