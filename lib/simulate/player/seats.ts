import type { Stay } from '../../compare/ledger.ts';
import { type LedgerWriter, openStay } from '../ledger-writer.ts';
import type { Copy } from '../target/pods.ts';
import type { Target } from '../target/target.ts';
import { type Pod, placeIn } from './pod.ts';
import type { Room } from './room.ts';
import type { Waiting } from './waiting.ts';

interface Completion {
  at: number;
  pod: Pod;
  /** The stay that it ends. A Pod that loses its Node runs from its start again. */
  stay: Stay;
}

/** Puts Pods on Nodes and takes them off, in the ledger, the room, the queue and the target together. */
export class Seats {
  readonly #pods = new Map<Copy, Pod>();
  /** The latest first. */
  readonly #completions: Completion[] = [];
  /** By priority, the Pods whose copies have no `startTime` yet. */
  readonly #unstamped = new Map<number, Set<Pod>>();

  constructor(
    private readonly target: Target,
    private readonly ledger: LedgerWriter,
    private readonly room: Room,
    private readonly waiting: Waiting,
  ) {}

  /** When the next Pod finishes its run. */
  get nextCompletion(): number {
    for (let next = this.#completions.at(-1); next; next = this.#completions.at(-1)) {
      if (next.stay.to === undefined) return next.at;
      this.#completions.pop();
    }
    return Number.POSITIVE_INFINITY;
  }

  takeCompleted(now: number): Pod | undefined {
    return this.nextCompletion <= now ? this.#completions.pop()?.pod : undefined;
  }

  podOf(copy: Copy): Pod | undefined {
    return this.#pods.get(copy);
  }

  /** The copy is bound to `node`. */
  async seat(pod: Pod, copy: Copy, node: string, at: number): Promise<void> {
    this.waiting.remove(pod);
    this.ledger.place(pod.entry, node, at);
    const { runMs } = pod.traits;
    if (runMs !== undefined) {
      const completion = { at: at + runMs, pod, stay: openStay(pod.entry) as Stay };
      this.#completions.splice(
        placeIn(this.#completions, completion, (a, b) => b.at - a.at),
        0,
        completion,
      );
    }
    await this.attach(pod, copy, node);
  }

  async unseat(pod: Pod, end: NonNullable<Stay['end']>, at: number): Promise<void> {
    await this.detach(pod);
    this.ledger.unseat(pod.entry, end, at);
    // One that kept its Node under `baseline` is the scheduler's from now on.
    if (end !== 'ended' && pod.traits.home === undefined) pod.entry.role = 'scheduled';
  }

  /** `attach` and `detach` leave the ledger alone, so a Pod's copy can be swapped in the middle of a stay. */
  async attach(pod: Pod, copy: Copy, node: string): Promise<void> {
    pod.copy = copy;
    this.#pods.set(copy, pod);
    this.room.take(pod, node);
    this.#unstamped.set(pod.priority, (this.#unstamped.get(pod.priority) ?? new Set()).add(pod));
    this.waiting.podPlaced(pod);
    if (pod.isTerminating) await this.target.pods.terminate(copy);
  }

  async detach(pod: Pod): Promise<void> {
    const [{ copy }, node] = [pod, openStay(pod.entry)?.node];
    if (!copy || node === undefined) return;
    pod.copy = undefined;
    this.#pods.delete(copy);
    this.room.free(pod, node);
    this.#unstamped.get(pod.priority)?.delete(pod);
    this.waiting.podLeft(pod, node);
    await this.target.pods.remove(copy);
    await this.target.devices.release(pod.deviceClaims, copy);
  }

  /** Among equal victims a scheduler takes the one that started last. That costs a write, so it is told only now. */
  async stampVictimsOf({ priority }: Pod): Promise<void> {
    for (const [lower, pods] of this.#unstamped) {
      if (lower >= priority) continue;
      this.#unstamped.delete(lower);
      for (const { copy, entry, traits } of pods) {
        const first = entry.stays.length === 1 && entry.stays[0]?.from === entry.arrival ? traits.startTime : undefined;
        await this.target.pods.setStartTime(copy as Copy, first ?? new Date(openStay(entry)?.from ?? 0).toISOString());
      }
    }
  }
}
