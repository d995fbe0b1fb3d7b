import { addTo, podVector, RequestMix, resourceNames, type Vector, vectorOf } from './fragmentation.ts';
import type { Ledger, NodeSpan } from './ledger.ts';
import { type Change, endOf, sweep } from './moments.ts';
import type { Resources } from './requests.ts';

/** A Node that runs a Pod which is neither a DaemonSet's nor static. */
export interface NodeInUse {
  span: NodeSpan;
  allocatable: Vector;
  requested: Vector;
  stranded: Vector;
}

interface NodeState {
  span?: NodeSpan;
  requested: Vector;
  workingPods: number;
  inUse?: NodeInUse;
}

interface NodeChange extends Change {
  node: NodeState;
  sign: 1 | -1;
  /** A Node comes or goes, or else a Pod of this size does. */
  span?: NodeSpan;
  size?: Vector;
  isWork?: boolean;
}

export interface Observer {
  /** A Node comes into use (1) or leaves it (-1). One whose load changes leaves and comes again. */
  count(node: NodeInUse, sign: 1 | -1): void;
  look(from: number, to: number): void;
}

function memoized<K, V>(make: (key: K) => V): (key: K) => V {
  const known = new Map<K, V>();
  return (key) => known.get(key) ?? (known.set(key, make(key)).get(key) as V);
}

export function resourcesOf({ nodes, pods }: Ledger): string[] {
  const requests = pods.flatMap((pod) => pod.requests.map(({ amounts }) => amounts));
  return resourceNames([...nodes.map(({ allocatable }) => allocatable), ...requests]);
}

/** Goes through a ledger once, and works only on the Nodes that change. */
export function sweepNodes(ledger: Ledger, names: string[], observer: Observer): void {
  const sizeOf = memoized((requests: Resources) => podVector(names, requests));
  const work = ledger.pods.filter(({ role }) => role !== 'daemon');
  const mix = new RequestMix(work.map(({ requests }) => sizeOf(requests[0]?.amounts ?? {})));
  const capacityOf = memoized((span: NodeSpan) => {
    const allocatable = vectorOf(names, span.allocatable);
    return { allocatable, strandedBy: mix.strandedOn(allocatable) };
  });

  const changed = new Set<NodeState>();
  const apply = ({ node, sign, span, size, isWork }: NodeChange): void => {
    changed.add(node);
    if (size) addTo(node.requested, size, sign);
    if (isWork) node.workingPods += sign;
    if (span && sign > 0) node.span = span;
    else if (span === node.span) node.span = undefined;
  };
  sweep(changesOf(ledger, names, sizeOf), apply, (from, to) => {
    for (const node of changed) {
      if (node.inUse) observer.count(node.inUse, -1);
      node.inUse = undefined;
      if (!node.span || node.workingPods === 0) continue;
      const { allocatable, strandedBy } = capacityOf(node.span);
      const requested = node.requested.slice();
      node.inUse = { span: node.span, allocatable, requested, stranded: strandedBy(requested) };
      observer.count(node.inUse, 1);
    }
    changed.clear();
    observer.look(from, to);
  });
}

function changesOf({ start, end, nodes, pods }: Ledger, names: string[], sizeOf: (it: Resources) => Vector) {
  const stateOf = memoized((_: string): NodeState => ({ requested: new Float64Array(names.length), workingPods: 0 }));
  const changes: NodeChange[] = [];
  for (const span of nodes) {
    const [node, from] = [stateOf(span.name), Math.max(span.from, start)];
    changes.push({ time: from, node, sign: 1, span });
    // A Node that the recording leaves in place is still there for Pods that run past its end.
    if (span.to !== undefined) changes.push({ time: Math.max(span.to, from), node, sign: -1, span });
  }
  for (const { stays, requests, role } of pods) {
    for (const stay of stays) {
      const [node, isWork, from] = [stateOf(stay.node), role !== 'daemon', Math.max(stay.from, start)];
      const last = endOf(from, stay.to, end);
      const first = requests.findLast((request) => request.from <= from) ?? requests[0];
      let size = sizeOf(first?.amounts ?? {});
      changes.push({ time: from, node, sign: 1, size, isWork });
      for (const { from: time, amounts } of requests) {
        if (time <= from || time > last.time || (time === last.time && !last.after)) continue;
        changes.push({ time, node, sign: -1, size });
        size = sizeOf(amounts);
        changes.push({ time, node, sign: 1, size });
      }
      changes.push({ time: last.time, after: last.after, node, sign: -1, size, isWork });
    }
  }
  return changes;
}
