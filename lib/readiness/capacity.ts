import { nodeResources, podResources, type Resources } from '../compare/requests.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isFinished, podSpec } from '../profiles/common/pod-types.ts';
import { slimPod, type Workload, workloadIdsOf } from './workloads.ts';

export type Amounts = Map<string, number>;

export function addTo(sum: Amounts, resources: Resources, times = 1): void {
  for (const [name, amount] of Object.entries(resources)) sum.set(name, (sum.get(name) ?? 0) + amount * times);
}

/** What a Pod takes of a Node, its place among the Node's `pods` included. */
export const requestsOf = (pod: KubeObject): Resources => ({ ...podResources(pod), pods: 1 });

/** A Pod of negative priority keeps spare room warm. It gives way to any other, and is meant to wait. */
export const isPlaceholder = (pod: KubeObject): boolean => (podSpec(pod).priority ?? 0) < 0;

/** `1.5 CPUs`, `2Gi of memory`, `3 pods`. */
export function describeAmount(name: string, amount: number): string {
  const round = (value: number): number => Number(value.toFixed(3));
  if (name === 'cpu') return `${round(amount / 1000)} CPU`;
  if (!/memory|storage|hugepages/.test(name)) return `${amount} ${name}`;
  return `${amount >= 2 ** 30 ? `${round(amount / 2 ** 30)}Gi` : `${round(amount / 2 ** 20)}Mi`} of ${name}`;
}

/** The target's Nodes, and what its Pods take of them now. */
export class Capacity {
  readonly nodes: KubeObject[] = [];
  /** The Pods that are on a Node. They are kept only for a simulation. */
  readonly boundPods: KubeObject[] = [];
  private readonly taken = new Map<string, Amounts>();
  private readonly started = new Map<string, { made: number; nodes: string[] }>();

  constructor(private readonly keepsPods: boolean) {}

  addNode({ apiVersion, kind, metadata: { name, labels }, spec, status }: KubeObject): void {
    const { allocatable, capacity, conditions } = (status ?? {}) as Record<string, unknown>;
    this.nodes.push({
      apiVersion,
      kind,
      metadata: { name, labels },
      spec,
      status: { allocatable, capacity, conditions },
    });
  }

  addPod(pod: KubeObject): void {
    if (isFinished(pod)) return;
    const { nodeName } = podSpec(pod);
    for (const id of workloadIdsOf(pod)) {
      const started = this.started.get(id) ?? { made: 0, nodes: [] };
      this.started.set(id, started);
      started.made++;
      if (nodeName) started.nodes.push(nodeName);
    }
    if (!nodeName || isPlaceholder(pod)) return;
    const taken = this.taken.get(nodeName) ?? new Map();
    this.taken.set(nodeName, taken);
    addTo(taken, requestsOf(pod));
    if (this.keepsPods) this.boundPods.push(slimPod(pod));
  }

  freeOn(node: KubeObject): Amounts {
    const free = new Map(Object.entries(nodeResources(node)));
    addTo(free, Object.fromEntries(this.taken.get(node.metadata.name) ?? []), -1);
    return free;
  }

  /** How many Pods a workload has already, which a quota has counted, and the Node of each that has one. */
  startedOf({ id }: Workload): { made: number; nodes: string[] } {
    return this.started.get(id) ?? { made: 0, nodes: [] };
  }
}
