import type { V1NodeStatus, V1ResourceRequirements } from '@kubernetes/client-node';
import { parseQuantity } from '../base/quantity.ts';
import type { KubeObject, Wire } from '../kube/objects.ts';
import { type Container, podSpec, podStatus } from '../profiles/common/pod-types.ts';
import { rounded } from './statistics.ts';

/** By the resource's name: `cpu` in thousandths of a core, all others in whole units. A Node's include `pods`. */
export type Resources = Readonly<Record<string, number>>;

export interface Amounts {
  cpuMillis: number;
  memoryBytes: number;
  gpus: number;
}

export const MEASURES = ['cpuMillis', 'memoryBytes', 'gpus'] as const;
export type Measure = (typeof MEASURES)[number];

export function amounts(of: (measure: Measure) => number = () => 0): Amounts {
  return { cpuMillis: of('cpuMillis'), memoryBytes: of('memoryBytes'), gpus: of('gpus') };
}

export function total(all: Amounts[]): Amounts {
  return amounts((measure) => all.reduce((sum, item) => sum + item[measure], 0));
}

const GPU = /\/gpu$|^gpu\.intel\.com\/(i915|xe)$/;

export const isGpu = (name: string): boolean => GPU.test(name);
export const isExtended = (name: string): boolean => name.includes('/');

export function unitOf(name: string): 'cores' | 'GiB' | '' {
  if (name === 'cpu') return 'cores';
  return /^(memory|ephemeral-storage|hugepages-.*)$/.test(name) ? 'GiB' : '';
}

/** An amount of `Resources` in the unit that people read. */
export function inUnits(name: string, amount: number): number {
  return rounded(amount / { cores: 1000, GiB: 2 ** 30, '': 1 }[unitOf(name)]);
}

function roundUp(value: bigint, unit: bigint): bigint {
  return (value + unit - 1n) / unit;
}

/** In billionths: the scheduler adds first, and rounds up after. */
type ResourceList = Map<string, bigint>;

function listOf(quantities: Record<string, string> | undefined): ResourceList {
  return new Map(Object.entries(quantities ?? {}).map(([name, it]) => [name, parseQuantity(it) ?? 0n]));
}

function combine(lists: ResourceList[], pick: (a: bigint, b: bigint) => bigint): ResourceList {
  const result: ResourceList = new Map();
  for (const list of lists) for (const [name, value] of list) result.set(name, pick(result.get(name) ?? 0n, value));
  return result;
}

const sum = (...lists: ResourceList[]): ResourceList => combine(lists, (a, b) => a + b);
const most = (...lists: ResourceList[]): ResourceList => combine(lists, (a, b) => (a - b > 0n ? a : b));

function amountsIn(list: ResourceList): Amounts {
  const gpus = [...list].reduce((count, [name, value]) => (GPU.test(name) ? count + value : count), 0n);
  return {
    cpuMillis: Number(roundUp(list.get('cpu') ?? 0n, 10n ** 6n)),
    memoryBytes: Number(roundUp(list.get('memory') ?? 0n, 10n ** 9n)),
    gpus: Number(roundUp(gpus, 10n ** 9n)),
  };
}

function resourcesIn(list: ResourceList): Resources {
  const present = [...list].filter(([, value]) => value > 0n);
  return Object.fromEntries(
    present.map(([name, value]) => [name, Number(roundUp(value, name === 'cpu' ? 10n ** 6n : 10n ** 9n))]),
  );
}

function requestsIn(holder: { resources?: V1ResourceRequirements } | undefined): ResourceList {
  return listOf(holder?.resources?.requests);
}

export const podRequests = (pod: KubeObject): Amounts => amountsIn(podList(pod));

/** What the scheduler sets aside for a Pod. */
export const podResources = (pod: KubeObject): Resources => resourcesIn(podList(pod));

export function nodeResources({ status }: KubeObject): Resources {
  return resourcesIn(listOf((status as Wire<V1NodeStatus> | undefined)?.allocatable));
}

function podList(pod: KubeObject): ResourceList {
  const spec = podSpec(pod);
  const { containerStatuses, initContainerStatuses, conditions } = podStatus(pod);
  const statuses = [...(containerStatuses ?? []), ...(initContainerStatuses ?? [])];
  const cannotResize = conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible');
  // During a resize a container holds the larger of what it has and what it asks for.
  const running = (container: Container): ResourceList => {
    const status = statuses.find(({ name, resources }) => name === container.name && resources);
    return status && cannotResize ? requestsIn(status) : most(requestsIn(container), requestsIn(status));
  };

  let sidecars: ResourceList = new Map();
  let starting: ResourceList = new Map();
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === 'Always') sidecars = sum(sidecars, running(container));
    else starting = most(starting, sum(sidecars, requestsIn(container)));
  }
  const containers = most(starting, sum(sidecars, ...(spec.containers ?? []).map(running)));
  // Requests on the Pod itself take the place of its containers'.
  return sum(new Map([...containers, ...requestsIn(spec)]), listOf(spec.overhead));
}

export function nodeAllocatable({ status }: KubeObject): Amounts & { pods: number } {
  const list = listOf((status as Wire<V1NodeStatus> | undefined)?.allocatable);
  return { ...amountsIn(list), pods: Number((list.get('pods') ?? 0n) / 10n ** 9n) };
}
