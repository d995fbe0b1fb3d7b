import type { SyncConfig } from './config/types.ts';
import type { SyncEvent as EngineEvent, WindowResult } from './engine/types.ts';
import { runWindow as runAnyWindow } from './run/window.ts';

export type { Outcome } from './apply/outcome.ts';
export { SyncError } from './base/errors.ts';
export { parseConfig } from './config/schema.ts';
export type { Config, SyncConfig } from './config/types.ts';
export type { WindowResult } from './engine/types.ts';
export type { KubeObject } from './kube/objects.ts';
export type * from './plugins/types.ts';
export { loadConfig } from './run/load-config.ts';
export type { SyncStatus } from './state/status.ts';

/** Later releases may add types of event. */
export type SyncEvent = Exclude<EngineEvent, { type: 'started' }>;

export interface RunWindowOptions {
  /** A folder, `dynamodb://TABLE` or `configmap://NAMESPACE`: usually the config's `state`. */
  state: string;
  /** End as soon as the target has caught up, whatever the sync's `mode`. */
  once?: boolean;
  /** When the window must have ended, in milliseconds since the epoch. By default, the sync's `window` from now. */
  deadline?: number;
  /** Ends the window early, after a checkpoint. */
  signal?: AbortSignal;
  onEvent?: (event: SyncEvent) => void;
}

/** Runs one window of one sync. It rejects with `SyncError` where the sync cannot run at all. */
export function runWindow(sync: SyncConfig, options: RunWindowOptions): Promise<WindowResult> {
  const { state, once, deadline = Date.now() + sync.window, signal } = options;
  const onEvent = (event: EngineEvent): void => {
    if (event.type !== 'started') options.onEvent?.(event);
  };
  return runAnyWindow(sync, { state, deadline, signal, onEvent, task: once ? 'catch-up' : undefined });
}
