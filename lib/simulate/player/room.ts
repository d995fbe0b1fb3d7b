import type { Resources } from '../../compare/requests.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import type { Pod } from './pod.ts';

interface NodeRoom {
  /** Undefined while the Node is absent. A pinned Pod can be there all the same. */
  allocatable?: Resources;
  pods: Set<Pod>;
  used: Record<string, number>;
}

/**
 * What each Node has free. It decides no placement: it only tells when asking the scheduler again would be pointless.
 * So it counts only the resources that the scheduler itself has turned a Pod away for, since a config can ignore any.
 */
export class Room {
  readonly #nodes = new Map<string, NodeRoom>();
  /** How many Pods of each priority are on a Node. */
  readonly #priorities = new Map<number, number>();

  *names(): Iterable<string> {
    for (const [name, { allocatable }] of this.#nodes) if (allocatable) yield name;
  }

  has(name: string): boolean {
    return this.#nodes.get(name)?.allocatable !== undefined;
  }

  podsOn(name: string): Pod[] {
    return [...(this.#nodes.get(name)?.pods ?? [])];
  }

  setNode(name: string, allocatable: Resources | undefined): void {
    const node = this.#node(name);
    node.allocatable = allocatable;
    if (!allocatable && node.pods.size === 0) this.#nodes.delete(name);
  }

  take(pod: Pod, name: string): void {
    this.#node(name).pods.add(pod);
    this.#count(pod, name, 1);
  }

  free(pod: Pod, name: string): void {
    if (this.#node(name).pods.delete(pod)) this.#count(pod, name, -1);
  }

  /** Whether there is a Pod anywhere that this one may preempt. */
  hasVictimFor(pod: Pod): boolean {
    if (podSpec(pod.body).preemptionPolicy === 'Never') return false;
    for (const priority of this.#priorities.keys()) if (priority < pod.priority) return true;
    return false;
  }

  /** Whether the Node has enough of `resources` for the Pod, with all that it may preempt gone if `byPreempting`. */
  fits(pod: Pod, name: string, resources: Iterable<string>, byPreempting: boolean): boolean {
    const node = this.#nodes.get(name);
    if (!node?.allocatable) return false;
    for (const resource of resources) {
      const wanted = amountOf(pod, resource);
      let free = (node.allocatable[resource] ?? 0) - (node.used[resource] ?? 0);
      if (wanted === 0 || wanted <= free) continue;
      if (!byPreempting) return false;
      for (const other of node.pods) if (other.priority < pod.priority) free += amountOf(other, resource);
      if (wanted > free) return false;
    }
    return true;
  }

  /** As a kubelet would judge it. */
  admits(pod: Pod, name: string): boolean {
    return this.fits(pod, name, ['pods', ...Object.keys(pod.requests)], false);
  }

  #count(pod: Pod, name: string, sign: 1 | -1): void {
    const { used } = this.#node(name);
    for (const resource of ['pods', ...Object.keys(pod.requests)]) {
      used[resource] = (used[resource] ?? 0) + sign * amountOf(pod, resource);
    }
    const count = (this.#priorities.get(pod.priority) ?? 0) + sign;
    if (count > 0) this.#priorities.set(pod.priority, count);
    else this.#priorities.delete(pod.priority);
  }

  #node(name: string): NodeRoom {
    const node = this.#nodes.get(name) ?? { pods: new Set(), used: {} };
    this.#nodes.set(name, node);
    return node;
  }
}

const amountOf = (pod: Pod, resource: string): number => (resource === 'pods' ? 1 : (pod.requests[resource] ?? 0));
