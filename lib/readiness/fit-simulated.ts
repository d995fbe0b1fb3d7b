import { type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { podSpec } from '../profiles/common/pod-types.ts';
import type { Capacity } from './capacity.ts';
import type { Finding } from './findings.ts';
import { ADD_NODES, type Demand, isDaemon } from './fit.ts';

export interface Trial {
  /** The target's release, such as `v1.34.3`. */
  version: string;
  /** The target's Namespaces, its Nodes, and the Pods that are on them. */
  objects: KubeObject[];
  /** Without a Node, in the order in which to create them. */
  pods: KubeObject[];
  signal?: AbortSignal;
}

/** Has a real scheduler place Pods on a copy of Nodes. It gives the reason for each Pod that ends without one. */
export type Scheduler = (trial: Trial) => Promise<Map<Key, string>>;

/** Whether a scheduler places all the Pods that must run at once. */
export async function simulateFit(
  demands: Demand[],
  capacity: Capacity,
  {
    namespaces,
    scheduler,
    ...trial
  }: { namespaces: KubeObject[]; scheduler: Scheduler } & Pick<Trial, 'version' | 'signal'>,
): Promise<Finding[]> {
  const lasting = demands.filter(({ workload }) => workload.runs !== 'batch');
  if (lasting.length === 0) return [];
  const ordered = [...lasting.filter(isDaemon), ...lasting.filter((demand) => !isDaemon(demand))];
  const podsOf = new Map(ordered.map((demand, index) => [demand, podsFor(demand, index)]));
  const objects = [...namespaces, ...capacity.nodes, ...capacity.boundPods];
  const unplaced = await scheduler({ ...trial, objects, pods: [...podsOf.values()].flat() });
  return [...podsOf].flatMap(([{ workload, count }, pods]): Finding[] => {
    const reasons = pods.flatMap(({ metadata }) => unplaced.get(keyOf(metadata)) ?? []);
    if (reasons.length === 0) return [];
    const cause = `${reasons.length} of its ${count} Pods would not fit, says the scheduler: ${reasons[0]}`;
    return [{ severity: 'problem', resource: workload.resource, key: workload.key, cause, remedy: ADD_NODES }];
  });
}

function podsFor(demand: Demand, serial: number): KubeObject[] {
  const { pod } = demand.workload;
  return Array.from({ length: demand.count }, (_, index) => {
    const spec = structuredClone(podSpec(pod));
    const node = isDaemon(demand) ? demand.nodes[index]?.metadata.name : spec.nodeName;
    if (node) {
      const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }];
      spec.affinity = {
        ...spec.affinity,
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      };
      delete spec.nodeName;
    }
    return { ...pod, metadata: { ...pod.metadata, name: `${pod.metadata.name}-${serial}-${index}` }, spec };
  });
}
