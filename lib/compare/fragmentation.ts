import type { Resources } from './requests.ts';

// Free capacity is stranded to the degree that the load cannot use it. If Pods that make up 60% of the demand for
// GPUs do not fit beside what a Node runs, 60% of that Node's free GPUs are stranded.

/** Amounts in the order of a list of resource names. */
export type Vector = Float64Array;

/** Each change on a Node is tried against every shape, so requests of nearly one size are merged down to this many. */
const MOST_SHAPES = 256;

interface Shape {
  size: Vector;
  /** What all Pods of this size ask for together. */
  demand: Vector;
}

/** The names that a set of vectors share, `pods` among them: a Node with no Pod slot left has room for nothing. */
export function resourceNames(all: Iterable<Resources>): string[] {
  const names = new Set<string>();
  for (const resources of new Set(all)) for (const name in resources) names.add(name);
  const first = ['pods', 'cpu', 'memory'];
  return [...first, ...[...names].filter((name) => !first.includes(name)).sort()];
}

export function vectorOf(names: string[], resources: Resources): Vector {
  return Float64Array.from(names, (name) => resources[name] ?? 0);
}

export function podVector(names: string[], requests: Resources): Vector {
  return vectorOf(names, requests).fill(1, 0, 1);
}

export function addTo(total: Vector, part: Vector, times = 1): void {
  for (let i = 0; i < total.length; i++) total[i] = (total[i] ?? 0) + times * (part[i] ?? 0);
}

function fitsIn(size: Vector, room: Vector): boolean {
  for (let i = 0; i < size.length; i++) if ((size[i] ?? 0) > (room[i] ?? 0)) return false;
  return true;
}

function merged(shapes: Shape[], keyOf: (amount: number) => number): Shape[] {
  const byKey = new Map<string, Shape>();
  for (const { size, demand } of shapes) {
    const key = size.map(keyOf).join();
    const known = byKey.get(key);
    if (known) addTo(known.demand, demand);
    else byKey.set(key, { size, demand: demand.slice() });
  }
  return [...byKey.values()];
}

/** The sizes of a load's Pods, and how much of the demand each size makes up. */
export class RequestMix {
  private shapes: Shape[];
  private readonly byNodeSize = new Map<string, (free: Vector) => Vector>();

  constructor(pods: Vector[]) {
    const each = pods.map((size) => ({ size, demand: size }));
    this.shapes = merged(each, (amount) => amount);
    for (let steps = 16; this.shapes.length > MOST_SHAPES && steps >= 1; steps /= 2)
      this.shapes = merged(this.shapes, (amount) => Math.round(Math.log2(amount) * steps));
  }

  /** Gives what is stranded on a Node of this size, from what its Pods request. */
  strandedOn(allocatable: Vector): (requested: Vector) => Vector {
    const key = allocatable.join();
    const known = this.byNodeSize.get(key);
    if (known) return known;
    // A Pod that the empty Node could not hold was never meant for it, as with GPU Pods and a Node without GPUs.
    const shapes = this.shapes.filter(({ size }) => fitsIn(size, allocatable));
    const demand = new Float64Array(allocatable.length);
    for (const shape of shapes) addTo(demand, shape.demand);
    const stranded = (requested: Vector): Vector => {
      const free = allocatable.map((amount, i) => Math.max(amount - (requested[i] ?? 0), 0));
      const shutOut = new Float64Array(free.length);
      for (const shape of shapes) if (!fitsIn(shape.size, free)) addTo(shutOut, shape.demand);
      return free.map((amount, i) => (amount * (shutOut[i] ?? 0)) / (demand[i] || 1));
    };
    this.byNodeSize.set(key, stranded);
    return stranded;
  }
}
