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
const isExtended = (name: string): boolean => name.includes('/');

/** Nodes list huge pages and disk whether or not any Pod asks for them. */
export function isReported(name: string, isRequested: boolean): boolean {
  return name === 'cpu' || name === 'memory' || isExtended(name) || (name !== 'pods' && isRequested);
}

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

export function amountsOf(resources: Resources): Amounts {
  const gpus = Object.entries(resources).reduce((count, [name, value]) => (isGpu(name) ? count + value : count), 0);
  return { cpuMillis: resources.cpu ?? 0, memoryBytes: resources.memory ?? 0, gpus };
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

/** What the scheduler sets aside for a Pod. */
export const podResources = (pod: KubeObject): Resources => resourcesIn(podList(pod));

export function nodeResources({ status }: KubeObject): Resources {
  // As the API server defaults it, for a Node that a person wrote.
  const { capacity, allocatable = capacity } = (status ?? {}) as Wire<V1NodeStatus>;
  return resourcesIn(listOf(allocatable));
}

interface Holding {
  resources?: V1ResourceRequirements;
  allocatedResources?: Record<string, string>;
}

function podList(pod: KubeObject): ResourceList {
  const [spec, status] = [podSpec(pod), podStatus(pod)];
  const statuses = [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])];
  const cannotResize =
    status.resize === 'Infeasible' ||
    status.conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible');
  // During a resize it holds the larger of what it has and what it asks for, unless it can never have that.
  const held = (wanted: ResourceList, holding: Holding | undefined): ResourceList => {
    const has = most(requestsIn(holding), listOf(holding?.allocatedResources));
    return cannotResize && (holding?.resources || has.size > 0) ? has : most(wanted, has);
  };
  const running = (container: Container): ResourceList =>
    held(
      requestsIn(container),
      statuses.find(({ name }) => name === container.name),
    );

  let sidecars: ResourceList = new Map();
  let starting: ResourceList = new Map();
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === 'Always') sidecars = sum(sidecars, running(container));
    else starting = most(starting, sum(sidecars, requestsIn(container)));
  }
  const containers = most(starting, sum(sidecars, ...(spec.containers ?? []).map(running)));
  // Requests on the Pod itself take the place of its containers'.
  const own = [...held(requestsIn(spec), status as Holding)].filter(([name]) => requestsIn(spec).has(name));
  return sum(new Map([...containers, ...own]), listOf(spec.overhead));
}
