import type { SyncConfig } from '../config/types.ts';
import type { WindowOptions, WindowResult } from '../engine/types.ts';
import { recordFailure, restingResult, syncWindow } from '../engine/window.ts';
import { profileFor } from '../profiles/index.ts';
import { pipelineFor } from '../rules/pipeline.ts';
import type { Store } from '../state/store.ts';
import { connectLambda, openCluster, openSource, openStore, withOpened } from './connect.ts';

/** What `runWindow` opens or builds from the config. */
type Opened = 'sync' | 'source' | 'target' | 'store' | 'profile' | 'pipeline' | 'companion' | 'assess';

export interface RunOptions extends Omit<WindowOptions, Opened | 'task'> {
  /** As the config's `state`, or an open store, which stays open. */
  state: string | Store;
  /** By default, what the sync's `mode` calls for. */
  task?: WindowOptions['task'];
}

/** Opens what a sync's config names, runs one window, and closes it all again. */
export function runWindow(sync: SyncConfig, { state, ...options }: RunOptions): Promise<WindowResult> {
  const task = options.task ?? (sync.mode === 'continuous' ? 'follow' : 'catch-up');
  const keepsInStep = task === 'follow' || task === 'catch-up';
  return withOpened(async (own) => {
    const store = typeof state === 'string' ? own(await openStore(state, sync)) : state;
    // A run that polls a paused or promoted sync must not sign in each time, nor fail because the source is gone.
    const isPolled = keepsInStep && options.needsState !== undefined;
    const resting = isPolled && (await restingResult({ ...options, store, sync }));
    if (resting) return resting;
    const recorded = <T>(opening: Promise<T>): Promise<T> =>
      opening.catch(async (error: unknown) => {
        if (keepsInStep) await recordFailure({ ...options, store, sync }, error);
        throw error;
      });
    const target = own(await recorded(openCluster(sync.target, { side: 'target', limits: sync.limits.target })));
    // A removal never reads the source, whose credentials may be long gone.
    const source =
      task === 'remove'
        ? undefined
        : own(await recorded(openSource(sync.source, { limits: sync.limits.source, target })));
    const profile = profileFor(sync);
    const records = source && sync.record && keepsInStep;
    const companion = records
      ? (await import('./companion.ts')).recordingCompanion(sync, source, {
          connectLambda,
          once: task === 'catch-up',
          onWarning: (text) => options.onEvent?.({ type: 'note', text }),
        })
      : undefined;
    const checksItself = source && keepsInStep && profile.isPromotable && sync.readiness?.atAudit !== false;
    const stages = {
      profile,
      assess: checksItself ? (await import('./readiness.ts')).assessor(sync, source, target) : undefined,
      pipeline: pipelineFor(source ? sync : { ...sync, plugins: [] }, connectLambda),
      companion,
    };
    return syncWindow({ ...options, ...stages, sync, task, store, source, target });
  });
}
