import type { JobEvent, Outcome } from '../apply/outcome.ts';
import type { Clock } from '../base/clock.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Cluster, Source } from '../kube/api.ts';
import type { Key } from '../kube/objects.ts';
import type { Profile } from '../profiles/types.ts';
import type { Pipeline, PipelineFactory } from '../rules/types.ts';
import type { Checkpoint, Control, ReadinessSummary } from '../state/records.ts';
import type { SyncStatus } from '../state/status.ts';
import type { Store } from '../state/store.ts';

export type SyncEvent =
  | JobEvent
  | { type: 'list'; resource: string; audit: boolean }
  /** The lease is held and the watches are opening. */
  | { type: 'started'; control: WindowControl }
  /** After each checkpoint. */
  | { type: 'status'; status: SyncStatus };

export interface WindowControl {
  /** The present state, without a read of the store. */
  status(): SyncStatus;
  /** Resolves once no list is under way and every event received so far is applied or parked. */
  idle(): Promise<void>;
  /** The copies that end by their rule's clock, for a caller that moves that clock. */
  timers: { count(): number; has(key: Key): boolean; next(): number; fire(until: number): void };
}

export interface WindowResult {
  sync: string;
  /** `busy`: another worker holds the lease, and nothing was done. */
  ended:
    | 'caught-up'
    | 'deadline'
    | 'handover'
    | 'interrupted'
    | 'lease-lost'
    | 'busy'
    | 'paused'
    | 'stopped'
    | 'resync';
  counts: Record<Outcome['result'], number>;
  /** Lists of source objects that were begun. */
  lists: number;
  status: SyncStatus;
}

export interface Timing {
  leaseMs: number;
  checkpointMs: number;
  /** How often a worker looks for an operator's or a successor's request. */
  controlMs: number;
  /** How long work in hand may take to finish when a window ends. */
  drainMs: number;
  watchSeconds: number;
  discoveryMs: number;
  /** A catch-up gives up on a cluster that has been down this long. */
  outageMs: number;
  /** The first delay before a parked object is tried again. */
  parkMs: number;
  pageSize: number;
}

/** Checks a standby's readiness as a window sees it at one moment. Undefined where no check is due. */
export type Assess = (moment: {
  checkpoint: Checkpoint;
  control: Control;
  pipeline: Pipeline;
  now: number;
  /** The window has caught up, and waits only for the check. */
  isLast: boolean;
  signal: AbortSignal;
}) => Promise<ReadinessSummary | undefined>;

export interface WindowOptions {
  sync: SyncConfig;
  /** A removal needs none. */
  source?: Source;
  target: Cluster;
  store: Store;
  profile: Profile;
  pipeline: PipelineFactory;
  /**
   * `follow` runs until the deadline or a handover; `catch-up` ends once in step; `diff` is a catch-up with a full
   * audit that writes nothing anywhere; `remove` deletes the copies and then the state, and never reads the source.
   */
  task: 'follow' | 'catch-up' | 'diff' | 'remove';
  /** When the window must have ended, in milliseconds since the epoch. Default: none. */
  deadline?: number;
  /** Drains, checkpoints and ends the window. */
  signal?: AbortSignal;
  /** The lease holder to take over from, as the dispatcher saw it. */
  succeeds?: string;
  /** Names the deployed config in the lease. */
  revision?: string;
  /** How long to wait for another worker's lease to lapse. Default 0. */
  waitForLeaseMs?: number;
  /** End as `interrupted`, rather than start afresh, if the sync has no state: it was removed meanwhile. */
  needsState?: boolean;
  /** The state vanished under this window's lease, which is a loss and no removal. */
  onStateLost?: () => void;
  /** Nobody sees this process fail, so even a failure at first contact is stored for `status`. */
  isUnattended?: boolean;
  /**
   * Work that runs while the lease is held, and ends when the signal aborts. Its failure fails the window.
   * A catch-up lasts until it returns.
   */
  companion?: (signal: AbortSignal) => Promise<void>;
  assess?: Assess;
  onEvent?: (event: SyncEvent) => void;
  /** Both clusters have answered and the sync may start. Only the lease is still to be had. */
  onConnected?: () => void;
  clock?: Clock;
  timing?: Partial<Timing>;
}
