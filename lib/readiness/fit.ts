import { groupBy } from '../base/collections.ts';
import type { Resources } from '../compare/requests.ts';
import type { KubeObject } from '../kube/objects.ts';
import { podSpec } from '../profiles/common/pod-types.ts';
import { type Amounts, addTo, type Capacity, describeAmount, isPlaceholder, requestsOf } from './capacity.ts';
import { examplesOf, type Finding, SEVERAL } from './findings.ts';
import { placementOf, whyUnsuited } from './node-match.ts';
import type { Workload } from './workloads.ts';

// Each test here is one that any scheduler must fail too, so a problem is never an artefact of the order of packing.

export const ADD_NODES = 'add Nodes that suit it or, if the target adds them by itself, set readiness.growsOnDemand';

/** A workload's Pods that have yet to get a Node. */
export interface Demand {
  workload: Workload;
  count: number;
  requests: Resources;
  /** The Nodes that it may use. Demands with the same selectors and tolerations share one array. */
  nodes: KubeObject[];
}

export function demandsOf(workloads: Workload[], capacity: Capacity): Demand[] {
  const groups = groupBy(workloads, ({ pod }) => placementOf(podSpec(pod)));
  return [...groups.values()].flatMap((alike) => {
    const suited = capacity.nodes.filter((node) => !whyUnsuited(podSpec(alike[0].pod), node));
    return alike.flatMap((workload): Demand[] => {
      const { replicas, pod } = workload;
      const placed = capacity.startedOf(workload).nodes;
      const nodes =
        replicas === 'each-node' ? suited.filter(({ metadata }) => !placed.includes(metadata.name)) : suited;
      const count = replicas === 'each-node' ? nodes.length : replicas - placed.length;
      return count > 0 && !isPlaceholder(pod) ? [{ workload, count, requests: requestsOf(pod), nodes }] : [];
    });
  });
}

/** Whether the Pods would fit, by selectors, taints and sums. */
export function judgeFit(demands: Demand[], capacity: Capacity): Finding[] {
  if (demands.length === 0) return [];
  const ofNodes = (cause: string): Finding => ({
    severity: 'problem',
    resource: 'nodes',
    key: SEVERAL,
    cause,
    remedy: ADD_NODES,
  });
  if (capacity.nodes.length === 0) {
    const keys = demands.map(({ workload }) => workload.key);
    return [ofNodes(`the target has no Nodes, so no Pod would fit: ${examplesOf(keys)}`)];
  }
  const free = new Map(capacity.nodes.map((node) => [node, capacity.freeOn(node)]));
  const freeOn = (node: KubeObject): Amounts => free.get(node) ?? new Map();
  const findings: Finding[] = [];
  const fail = ({ workload: { resource, key } }: Demand, cause: string): void =>
    void findings.push({ severity: 'problem', resource, key, cause, remedy: ADD_NODES });

  for (const demand of demands.filter(isDaemon)) {
    const full = demand.nodes.filter((node) => roomFor(demand.requests, freeOn(node)) < 1);
    if (full.length > 0)
      fail(demand, `its Pods would not fit on ${examplesOf(full.map(({ metadata }) => metadata.name))}`);
    for (const node of demand.nodes) if (!full.includes(node)) addTo(freeOn(node), demand.requests, -1);
  }
  const fitting: Demand[] = [];
  for (const demand of demands.filter((each) => !isDaemon(each))) {
    const cause =
      demand.nodes.length === 0 ? whyNoNode(demand.workload, capacity) : whyNoRoom(demand, demand.nodes.map(freeOn));
    if (cause) fail(demand, cause);
    else if (demand.workload.runs !== 'batch') fitting.push(demand);
  }
  return [...findings, ...shortfalls(fitting, freeOn).map(ofNodes)];
}

/** A DaemonSet that suits no Node asks for nothing. That is a fault only if it is among those `running` in the source. */
export function daemonsWithoutNodes(
  workloads: Workload[],
  capacity: Capacity,
  running: Array<Pick<Workload, 'resource' | 'key'>>,
): Finding[] {
  return workloads.flatMap((workload): Finding[] => {
    const { resource, key, replicas, pod } = workload;
    if (replicas !== 'each-node' || capacity.nodes.some((node) => !whyUnsuited(podSpec(pod), node))) return [];
    if (!running.some((each) => each.resource === resource && each.key === key)) return [];
    return [{ severity: 'problem', resource, key, cause: whyNoNode(workload, capacity), remedy: ADD_NODES }];
  });
}

export const isDaemon = ({ workload }: Demand): boolean => workload.replicas === 'each-node';

function roomFor(requests: Resources, free: Amounts): number {
  const each = Object.entries(requests).map(([name, amount]) => Math.floor((free.get(name) ?? 0) / amount));
  return Math.max(0, Math.min(...each));
}

function whyNoNode(workload: Workload, { nodes }: Capacity): string {
  const reasons = groupBy(nodes, (node) => whyUnsuited(podSpec(workload.pod), node));
  const parts = [...reasons].map(([reason, same]) => `${same.length} ${reason}`);
  return `its Pods would fit no Node. The target has ${parts.join('; ') || 'none'}`;
}

function whyNoRoom({ count, requests, workload }: Demand, free: Amounts[]): string | undefined {
  const { containers = [] } = podSpec(workload.pod);
  const mostOnOne = containers.some(({ ports }) => ports?.length) ? 1 : count;
  const room = free.reduce((sum, each) => sum + Math.min(roomFor(requests, each), mostOnOne), 0);
  if (room >= count) return undefined;
  const asks = Object.entries(requests).flatMap(([name, amount]) =>
    name === 'pods' ? [] : describeAmount(name, amount),
  );
  const each = [...asks, ...(mostOnOne < count ? ['a host port'] : [])].join(', ') || 'a place';
  return `only ${room} of its ${count} Pods would fit the Nodes that suit it. Each asks for ${each}`;
}

/** For each set of Nodes that some workload is confined to, what all that are confined to it lack together. */
function shortfalls(demands: Demand[], freeOn: (node: KubeObject) => Amounts): string[] {
  const pools = [...groupBy(demands, ({ nodes }) => nodes)];
  const causes = new Set<string>();
  for (const [pool] of pools) {
    const members = new Set(pool);
    const confined = pools.flatMap(([nodes, same]) => (nodes.every((node) => members.has(node)) ? same : []));
    const asked: Amounts = new Map();
    for (const { requests, count } of confined) addTo(asked, requests, count);
    for (const [name, amount] of asked) {
      const has = pool.reduce((sum, node) => sum + Math.max(0, freeOn(node).get(name) ?? 0), 0);
      if (amount <= has) continue;
      const size = ({ requests, count }: Demand): number => (requests[name] ?? 0) * count;
      const largest = confined.filter(size).sort((a, b) => size(b) - size(a));
      causes.add(
        `the Pods would not fit together: they ask for ${describeAmount(name, amount)}, and the Nodes that suit them ` +
          `have ${describeAmount(name, has)} free. The largest are ${examplesOf(largest.map(({ workload }) => workload.key))}`,
      );
    }
  }
  return [...causes];
}

/** Only a scheduler can judge the rules that keep Pods together or apart. */
export function noteUnsummable(demands: Demand[]): Finding[] {
  const keys = demands.flatMap(({ workload: { pod, key } }) => {
    const { affinity, topologySpreadConstraints = [] } = podSpec(pod);
    const isBound =
      [affinity?.podAffinity, affinity?.podAntiAffinity].some(
        (it) => it?.requiredDuringSchedulingIgnoredDuringExecution?.length,
      ) || topologySpreadConstraints.some(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');
    return isBound ? [key] : [];
  });
  if (keys.length === 0) return [];
  const cause = `sums cannot judge the Pod affinity or spreading of ${examplesOf(keys)}`;
  return [
    { severity: 'note', resource: 'nodes', key: SEVERAL, cause, remedy: 'run "kube-syncer readiness --simulate"' },
  ];
}
