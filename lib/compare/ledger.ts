import type { Key } from '../kube/objects.ts';
import type { Resources } from './requests.ts';

// What happened to every Node and Pod in one run, as plain data. Times are milliseconds since 1970 on the recording's
// clock. A span holds its `from` and not its `to`; without a `to` it lasts to the ledger's end, that instant included.

export interface Ledger {
  /** The recording's first and last instants. They are equal for a snapshot. Stays may go on past `end`. */
  start: number;
  end: number;
  nodes: NodeSpan[];
  pods: LedgerPod[];
  /** How many Pods ran wholly out of the recorder's sight, as during a gap. They are not among `pods`. */
  missed?: number;
}

/** A Node has another span for each return, and for each change of its labels or allocatable. */
export interface NodeSpan {
  name: string;
  from: number;
  to?: number;
  labels: Record<string, string>;
  allocatable: Resources;
}

/**
 * - `scheduled`: it is handed to the scheduler. In the ledger of the input, it is one that a candidate would be handed.
 * - `fixed`: it is load on a Node that was not the scheduler's choice: a pinned or baseline Pod.
 * - `daemon`: a DaemonSet's or a static Pod. It takes room, but does not put its Node in use.
 */
export type Role = 'scheduled' | 'fixed' | 'daemon';

/** One Pod from its arrival on. A later Pod of the same name is another entry. */
export interface LedgerPod {
  key: Key;
  /** `Kind/name` of its controller. */
  owner?: string;
  role: Role;
  gang?: Gang;
  /** Its wait starts here. A Pod that is older than the ledger arrives at `start`. */
  arrival: number;
  /** When it was deleted or given up while it had no Node. Without this, such a Pod waits to the ledger's end. */
  left?: number;
  /** In order of time. The first applies from the arrival, and each resize adds one. */
  requests: { from: number; amounts: Resources }[];
  /** In order of time. None: the Pod never ran. */
  stays: Stay[];
  outcome: Outcome;
  /** For a Pod that is left without a Node: the last word of the scheduler, or of the API server. */
  reason?: string;
}

export interface Gang {
  /** With its namespace. */
  name: string;
  /** How many members must run together. Without it, all that are there at one time. */
  minimum?: number;
}

export interface Stay {
  /** Empty where a trace shows that the Pod ran, but not where. */
  node: string;
  from: number;
  to?: number;
  /** `ended`: it finished or was deleted. `displaced`: its Node went away. */
  end?: 'ended' | 'preempted' | 'displaced';
}

/**
 * - `placed`: its last stay ended of itself, or still lasts.
 * - `unplaced`, `refused`: it never ran, as the scheduler found no Node or the API server did not take it.
 * - `unanswered`: it never ran, and no scheduler gave a verdict on it. The run then has no sound verdict.
 * - `preempted`, `displaced`: it lost its Node in that way, and got no other.
 */
export type Outcome = 'placed' | 'unplaced' | 'refused' | 'unanswered' | 'preempted' | 'displaced';
