import { canonicalBytes } from '../../base/canonical.ts';
import type { LedgerPod } from '../../compare/ledger.ts';
import { podResources, type Resources } from '../../compare/requests.ts';
import { shortHash } from '../../copy/stamp.ts';
import { type Key, type KubeObject, keyOf } from '../../kube/objects.ts';
import { podSpec, type SelectingTerm } from '../../profiles/common/pod-types.ts';
import { deviceClaimsOf, volumeClaimsOf } from '../input/pod-body.ts';
import type { Traits } from '../input/steps.ts';
import type { Copy } from '../target/pods.ts';

/** What the player reads from a Pod's body. */
export interface Demands {
  body: KubeObject;
  requests: Resources;
  volumeClaims: Key[];
  deviceClaims: Key[];
  hasPorts: boolean;
  /** Its required affinity, anti-affinity and spreading: the terms by which other Pods can keep it off a Node. */
  terms: SelectingTerm[];
  /** Its anti-affinity can keep other Pods off a Node. */
  repels: boolean;
  /** Equal for Pods that fit the same empty Nodes, and that are as large. */
  shape: string;
}

/** A Pod of the input, from its arrival to its end. */
export interface Pod extends Demands {
  id: string;
  traits: Traits;
  entry: LedgerPod;
  /** Lower for older Pods. */
  age: number;
  priority: number;
  /** While it is on a Node. */
  copy?: Copy;
  isTerminating?: boolean;
}

export function demandsOf(body: KubeObject, { home }: Traits): Demands {
  const spec = podSpec(body);
  const { affinity, containers = [], initContainers = [] } = spec;
  const inNamespace = (name: string): Key => keyOf({ namespace: body.metadata.namespace, name });
  const [volumeClaims, deviceClaims] = [volumeClaimsOf(body).map(inNamespace), deviceClaimsOf(body).map(inNamespace)];
  const ports = [...containers, ...initContainers]
    .flatMap((container) => container.ports ?? [])
    .filter(({ hostPort }) => hostPort || spec.hostNetwork);
  const repelling = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const terms = [
    ...repelling,
    ...(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(spec.topologySpreadConstraints ?? []).filter(({ whenUnsatisfiable }) => whenUnsatisfiable !== 'ScheduleAnyway'),
  ];
  const requests = podResources(body);
  const { nodeSelector, tolerations, schedulerName, runtimeClassName, preemptionPolicy, priorityClassName } = spec;
  const shape = shortHash(
    canonicalBytes([
      [requests, home, nodeSelector, affinity?.nodeAffinity, tolerations, volumeClaims, deviceClaims],
      [schedulerName, runtimeClassName, preemptionPolicy, priorityClassName, spec.priority],
    ]),
  );
  const hasPorts = ports.length > 0;
  return { body, requests, volumeClaims, deviceClaims, hasPorts, terms, repels: repelling.length > 0, shape };
}

/** The order in which waiting Pods get their turn. One that has only one Node to go to comes first. */
export function byTurn(a: Pod, b: Pod): number {
  return (
    Number(b.traits.home !== undefined) - Number(a.traits.home !== undefined) ||
    b.priority - a.priority ||
    a.age - b.age
  );
}

/** Where `item` belongs in a sorted list, behind its equals. */
export function placeIn<T>(sorted: T[], item: T, compare: (a: T, b: T) => number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compare(sorted[middle] as T, item) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
