import { randomUUID } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Clock } from '../base/clock.ts';
import type { Checkpoint, LeaseRecord } from './records.ts';
import type { Store } from './store.ts';
import {
  checkpointKey,
  decodeCheckpoint,
  emptyCheckpoint,
  isBeingRemoved,
  toStored,
  updateControl,
} from './sync-state.ts';

export class LeaseLost extends Error {
  override name = 'LeaseLost';
  override message = 'the lease has lapsed or passed to another worker';
}

export interface LeaseOptions {
  store: Store;
  name: string;
  clock: Clock;
  leaseMs: number;
  deadline?: number;
  /** The holder to ask for a handover. */
  succeeds?: string;
  revision?: string;
  /** How long to wait for any other holder. */
  waitMs?: number;
  /** Take no lease where there is no checkpoint: a new record would undo a removal. */
  needsState?: boolean;
  signal?: AbortSignal;
}

const POLL_MS = 50;
const SLOW_POLL_MS = 250;
/** The share of a lease in which writes may start. The rest covers clock skew and requests under way. */
const USABLE_SHARE = 0.85;

export function isHeld(lease: LeaseRecord | undefined, now: number): lease is LeaseRecord {
  return lease !== undefined && lease.expiresAt > now && !hasDied(lease.process);
}

/** The right to write to one sync's target. It lives in the checkpoint record, so each checkpoint renews it. */
export class Lease {
  readonly holder = randomUUID();
  /** The checkpoint as the last holder left it. */
  inherited: Checkpoint = emptyCheckpoint();
  /** No write may start after this time. */
  usableUntil = 0;
  /** The time from which the stored lease runs. */
  renewedAt = 0;
  /** The checkpoint vanished while this lease stood. A removal waits for the lease, so it was none. */
  hasLostState = false;
  /** The last holder gave it up when asked, so it was running until then. */
  wasHandedOver = false;
  private token: string | undefined;
  private startedAt = 0;
  private saving: Promise<unknown> = Promise.resolve();

  private constructor(private readonly options: LeaseOptions) {}

  /** Takes the lease. Undefined where another worker keeps it, or the state that it needs is gone. */
  static async acquire(options: LeaseOptions): Promise<Lease | undefined> {
    const { store, name, clock, leaseMs, succeeds, signal } = options;
    const lease = new Lease(options);
    let waitUntil = clock.now() + (options.waitMs ?? 0);
    let asked = false;
    while (!signal?.aborted) {
      const stored = await store.get(checkpointKey(name));
      if (!stored && options.needsState) return undefined;
      const checkpoint = stored ? decodeCheckpoint(stored, store, name) : emptyCheckpoint();
      const other = checkpoint.lease;
      if (other?.holder === lease.holder || !isHeld(other, clock.now())) {
        lease.wasHandedOver = asked && !other;
        if (await lease.take(checkpoint, stored?.token)) return lease;
        continue;
      }
      if (other.holder === succeeds && !asked) {
        if (!(await lease.askForHandover(succeeds))) return undefined;
        asked = true;
        waitUntil = Math.max(waitUntil, clock.now() + 1.5 * leaseMs);
      }
      if (clock.now() >= waitUntil || (asked && other.holder !== succeeds)) return undefined;
      await clock.sleep(asked ? POLL_MS : SLOW_POLL_MS, signal);
    }
    return undefined;
  }

  /** The fence: it throws unless a write may start now. */
  check(): void {
    if (this.options.clock.now() >= this.usableUntil) throw new LeaseLost();
  }

  /** Stores the checkpoint and renews the lease. It throws `LeaseLost`, or the store's error. */
  save(checkpoint: Checkpoint): Promise<void> {
    return this.inTurn(async () => {
      this.check();
      const now = this.options.clock.now();
      await this.write({ ...checkpoint, savedAt: now, lease: this.record(now) });
      this.renewedAt = now;
      if (this.usableUntil > 0) this.usableUntil = now + this.options.leaseMs * USABLE_SHARE;
    });
  }

  /** Stores the last checkpoint. `keepMs` keeps successors away while a write that was cut off may still land. */
  release(checkpoint: Checkpoint, keepMs = 0): Promise<void> {
    this.usableUntil = 0;
    return this.inTurn(() => {
      this.usableUntil = 0;
      const now = this.options.clock.now();
      const lease = keepMs ? { ...this.record(now), expiresAt: now + keepMs, process: undefined } : undefined;
      return this.write({ ...checkpoint, savedAt: now, lease });
    });
  }

  private async take(checkpoint: Checkpoint, token: string | undefined): Promise<boolean> {
    const { store, name, clock, leaseMs } = this.options;
    this.startedAt = clock.now();
    const next = toStored({ ...checkpoint, lease: this.record(this.startedAt) });
    const taken = await store.put(checkpointKey(name), next, token).catch(async (error: unknown) => {
      if ((await store.get(checkpointKey(name)))?.token === next.token) return true;
      throw error;
    });
    if (!taken) return false;
    this.token = next.token;
    this.inherited = { ...checkpoint, lease: undefined };
    this.renewedAt = this.startedAt;
    this.usableUntil = this.startedAt + leaseMs * USABLE_SHARE;
    return true;
  }

  /** False where another successor has asked first. */
  private async askForHandover(from: string): Promise<boolean> {
    const { store, name, clock, leaseMs } = this.options;
    const { handover } = await updateControl(store, name, (control) => {
      const isTaken = control.handover?.from === from && clock.now() - control.handover.at < leaseMs;
      if (!isTaken) control.handover = { from, to: this.holder, at: clock.now() };
    });
    return handover?.to === this.holder;
  }

  private record(now: number): LeaseRecord {
    const { leaseMs, revision, deadline = Number.MAX_SAFE_INTEGER } = this.options;
    const { holder, startedAt } = this;
    return { holder, expiresAt: now + leaseMs, startedAt, deadline, revision, process: thisProcess() };
  }

  private async write(checkpoint: Checkpoint): Promise<void> {
    const { store, name, clock, leaseMs } = this.options;
    const next = toStored(checkpoint);
    while (!(await store.put(checkpointKey(name), next, this.token))) {
      // An earlier write of ours may have been stored although its reply was lost.
      const stored = await store.get(checkpointKey(name));
      if (!stored?.value.includes(`"holder":"${this.holder}"`) || stored.damage) {
        this.usableUntil = 0;
        // A removal gives up its own lease just before it deletes the state.
        this.hasLostState ||= !stored && clock.now() < this.renewedAt + leaseMs && !isBeingRemoved(this.inherited);
        throw new LeaseLost();
      }
      this.token = stored.token;
    }
    this.token = next.token;
  }

  private inTurn(write: () => Promise<void>): Promise<void> {
    const result = this.saving.then(write);
    this.saving = result.catch(() => {});
    return result;
  }
}

type ProcessName = NonNullable<LeaseRecord['process']>;

/** Names the space in which process ids mean something: containers and machines can share a host name. */
function hostIdentity(): string | undefined {
  // Lambda sandboxes may be clones of one snapshot, and so look alike.
  if (process.env.AWS_LAMBDA_FUNCTION_NAME) return undefined;
  if (process.platform !== 'linux') return hostname();
  try {
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return `${hostname()} ${boot} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return undefined;
  }
}

function thisProcess(): ProcessName | undefined {
  const host = hostIdentity();
  return host === undefined ? undefined : { host, pid: process.pid };
}

/** True only where the process ran on this machine and is certainly gone. */
function hasDied(other: ProcessName | undefined): boolean {
  if (!other || other.host !== hostIdentity()) return false;
  try {
    process.kill(other.pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
