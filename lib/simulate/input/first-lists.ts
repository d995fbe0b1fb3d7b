import type { Entry } from '../../replay/timeline.ts';

/** The longest pause within the first lists. */
const PAUSE_MS = 30_000;

/**
 * kube-scheduler-simulator lists one kind after another, and already records changes to the Nodes while it waits for the
 * Pods. Those changes are held back here, so that every first list counts as the snapshot.
 */
export class FirstLists {
  /** Undefined once the lists are over. */
  #held?: Entry[] = [];
  /** A kind's list ends before its first change. */
  readonly #changedKinds = new Set<string>();
  #lastListed: number;

  constructor(private readonly first: Entry) {
    this.#lastListed = first.at;
    // Our own recordings mark their snapshot.
    if (first.kubeSyncer) this.#held = undefined;
  }

  /** The entries that are due now. */
  take(entry: Entry): Entry[] {
    const { event, resource, at, inSnapshot } = entry;
    if (!this.#held) return [entry];
    if (!inSnapshot && at - this.#lastListed > PAUSE_MS) return [...this.end(), entry];
    if (event !== 'Add') this.#changedKinds.add(resource.kind);
    const isOld = Date.parse(resource.metadata.creationTimestamp ?? '') <= this.first.at;
    if (inSnapshot || (isOld && !this.#changedKinds.has(resource.kind))) {
      this.#lastListed = at;
      return [{ ...entry, inSnapshot: true }];
    }
    this.#held.push(entry);
    return [];
  }

  end(): Entry[] {
    const held = this.#held ?? [];
    this.#held = undefined;
    return held;
  }
}
