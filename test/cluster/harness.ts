import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parseSync } from '../../lib/config/schema.ts';
import { approve } from '../../lib/engine/operations.ts';
import type { SyncEvent, Timing } from '../../lib/engine/types.ts';
import { runSync } from '../../lib/run/sync.ts';
import { runWindow } from '../../lib/run/window.ts';
import { FolderStore } from '../../lib/state/folder-store.ts';
import { type SyncStatus, statusOf } from '../../lib/state/status.ts';
import type { Store } from '../../lib/state/store.ts';
import { readState } from '../../lib/state/sync-state.ts';
import { eventually, type Json, runCli, tempDir } from '../local/index.ts';

interface Surroundings {
  store?: Store;
  /** By default, the product's own. */
  timing?: Partial<Timing>;
}

/**
 * One sync with state of its own, to run in this process or from the command line. `source` and `target` are planes or
 * proxies, and `source` may be `{ file }`. `keys` are the sync's other config keys.
 */
export function syncBetween(source: Json, target: Json, keys: Json = {}, surroundings: Surroundings = {}) {
  const { store = new FolderStore(tempDir('state')), timing } = surroundings;
  const sideOf = ({ file, kubeconfig }: Json) => (file ? { file } : { kubeconfig });
  const input = { name: 'test', source: sideOf(source), target: sideOf(target), ...keys };
  const events: SyncEvent[] = [];
  const options = { state: store, timing, onEvent: (event) => void events.push(event) };
  const once = (extra = {}) => runWindow(parseSync(input), { ...options, task: 'catch-up', ...extra });
  const outcomes = (...results: string[]) =>
    events.flatMap((event) =>
      event.type === 'outcome' && results.includes(event.outcome.result) ? [event.outcome] : [],
    );

  /** Resolves once the first window has started. */
  async function inBackground(run, extra, stopsWithTest = true) {
    const stopping = new AbortController();
    let control;
    const onEvent = (event) => {
      events.push(event);
      if (event.type === 'started') control = event.control;
    };
    const done = run(parseSync(input), { ...options, onEvent, signal: stopping.signal, ...extra });
    const stop = () => {
      stopping.abort();
      return done;
    };
    let ended = false;
    done
      .catch(() => {})
      .then(() => {
        ended = true;
      });
    if (stopsWithTest) onTestFinished(async () => void (await stop().catch(() => {})));
    await eventually(() => Boolean(control || ended), { everyMs: 5 });
    if (!control) await done;
    return { done, stop, idle: () => control.idle(), status: () => control.status() };
  }

  const window = (extra = {}) => inBackground(runWindow, { task: 'follow', ...extra });

  async function follow() {
    const running = await window();
    await running.idle();
    return running;
  }

  return {
    get sync() {
      return parseSync(input);
    },
    state: store.location,
    store,
    events,
    options,
    outcomes,
    /** The same sync and state, after a change to its config. */
    with: (changed: Json) => syncBetween(source, target, { ...keys, ...changed }, { store, timing }),
    /** One catch-up window. */
    once,
    /** One window in the background, until it ends or is stopped. */
    window,
    /** The same, resolving once the first lists are in. */
    follow,
    /** Windows back to back in the background, as `run` makes them. */
    run: (extra = {}) => inBackground(runSync, extra),
    status: () => readStatus(store, input.name),
    approve: (digest?: string) => approve(store, input.name, digest as string),

    /** Catches up, and fails the test unless everything is then in step. */
    async inStep() {
      const result = await once();
      expect(problems(result.status)).toEqual([]);
      expect(result.status.inStep).toBe(true);
      return result;
    },

    /**
     * Runs `work` inside one window, once the first lists are in. It also works in a hook. A change that `work` did not
     * wait for, such as a Pod's binding in the source, may not have arrived: follow it with `inStep` if that matters.
     */
    async during(work: () => Promise<unknown>) {
      const running = await inBackground(runWindow, { task: 'follow' }, false);
      await running.idle().then(work).finally(running.stop);
    },

    /** What a full comparison would write or park. */
    async diff() {
      const found: Json[] = [];
      const onEvent = ({ outcome }: Json) => {
        if (outcome && !['unchanged', 'skipped'].includes(outcome.result)) found.push(outcome);
      };
      await once({ task: 'diff', onEvent });
      return found;
    },

    /** Runs a command in a folder whose kube-syncer.yaml holds this sync. */
    cli(...args: string[]) {
      const cwd = tempDir('sync');
      const config = { state: store.location, syncs: [input] };
      writeFileSync(join(cwd, 'kube-syncer.yaml'), JSON.stringify(config, undefined, 2));
      return runCli(args, { cwd });
    },
  };
}

/** One line for each thing that is parked, held or failing. */
export function problems(status: Json): string[] {
  return status.resources.flatMap(({ resource, error, parked, held }: Json) => [
    ...(error ? [`${resource}: ${error}`] : []),
    ...[...parked, ...held].map(({ key, reason, cause }) => `${resource} ${key} ${reason}: ${cause}`),
  ]);
}

export async function readStatus(store: Store, name: string, now = Date.now()): Promise<SyncStatus | undefined> {
  const [checkpoint, control] = await readState(store, name);
  return checkpoint && statusOf(name, checkpoint, control, now);
}
