import type { ConfigInput } from '../config/schema.ts';

// What the construct and the functions agree on. It imports no SDK, so that both can read it.

export const ENV = {
  /** The table's name, or its ARN where it lies in another region or account. */
  table: 'KUBE_SYNCER_TABLE',
  worker: 'KUBE_SYNCER_WORKER',
  eventBus: 'KUBE_SYNCER_EVENT_BUS',
  /** Another path for `CONFIG_FILE`. */
  config: 'KUBE_SYNCER_CONFIG',
  /** The deferred values as JSON, or the ARN of a secret that holds it. */
  values: 'KUBE_SYNCER_VALUES',
} as const;

/** It lies beside each function's code, because the environment holds only 4 KB. */
export const CONFIG_FILE = 'config.json';

export type ValuePath = (string | number)[];

export interface DeployedConfig extends ConfigInput {
  /** Values that were CDK tokens, each as a sync's name and a path within it. `syncs` holds stand-ins for them. */
  deferred?: ValuePath[];
  /** The syncs whose alarms are switched off. */
  unwatched?: string[];
}

/** By name rather than position: during a deployment, the code and the environment can be of different releases. */
export function valueKey(path: ValuePath): string {
  return path.join('/');
}

/** How long a worker's invocation outlasts its window, to close connections and publish metrics. */
export const WORKER_MARGIN_MS = 5000;

export const METRIC_NAMESPACE = 'KubeSyncer';

/** Each has the dimensions `service`, which is the table's name, and `sync`. */
export const METRIC_UNITS = {
  Staleness: 'Seconds',
  Parked: 'Count',
  Held: 'Count',
  ReadinessProblems: 'Count',
  Lag: 'Milliseconds',
  Applied: 'Count',
  Relists: 'Count',
  Errors: 'Count',
} as const;

export type MetricName = keyof typeof METRIC_UNITS;

/** Past this many syncs, alarms watch the worst of them, since a stack holds only 500 resources. */
export const MOST_SYNCS_ALARMED_SINGLY = 25;

export const EVENT_SOURCE = 'kube-syncer';
