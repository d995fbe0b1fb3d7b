import type { Source } from '../kube/api.ts';
import { type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { isFinished, podSpec, scheduledCondition } from '../profiles/common/pod-types.ts';
import { PLACEMENT, PREEMPTIONS, SOURCE_NODE } from '../profiles/simulator/annotations.ts';
import { coreResource } from '../sources/catalog.ts';
import { isDaemon, ownerOf } from './pod-traits.ts';
import { generalReason } from './reasons.ts';
import { type Amounts, nodeAllocatable, podRequests } from './requests.ts';

export interface PodFacts {
  node?: string;
  sourceNode?: string;
  owner?: string;
  /** The simulator profile made it. */
  isCopy: boolean;
  /** The target's scheduler chose, or is to choose, its node. */
  isDecision: boolean;
  /** A DaemonSet's or a static Pod: it is there because the node is. */
  followsNode: boolean;
  finished: boolean;
  requests: Amounts;
  /** Why the scheduler has turned it away. */
  reason?: string;
  preemptions: number;
  secondsToSchedule?: number;
}

export interface NodeFacts {
  zone: string | null;
  allocatable: Amounts & { pods: number };
}

/** Where one scheduler has put the Pods. */
export interface Layout {
  name: string;
  /** It was made from the notes on the copies, which tell of no reasons, preemptions or times. */
  isSource: boolean;
  pods: Map<Key, PodFacts>;
  nodes: Map<string, NodeFacts>;
}

export async function readLayout(cluster: Source, name: string, signal?: AbortSignal): Promise<Layout> {
  const layout: Layout = { name, isSource: false, pods: new Map(), nodes: new Map() };
  for await (const node of listObjects(cluster, coreResource('nodes'), { signal })) {
    const labels = node.metadata.labels ?? {};
    const zone = labels['topology.kubernetes.io/zone'] ?? labels['failure-domain.beta.kubernetes.io/zone'] ?? null;
    layout.nodes.set(node.metadata.name, { zone, allocatable: nodeAllocatable(node) });
  }
  for await (const pod of listObjects(cluster, coreResource('pods'), { signal }))
    layout.pods.set(keyOf(pod.metadata), factsOf(pod));
  return layout;
}

/** The same Pods and nodes, with each Pod where the source's scheduler put it. */
export function sourceLayout({ pods, nodes }: Layout): Layout {
  const moved = [...pods].map(([key, pod]): [Key, PodFacts] => [
    key,
    { ...pod, node: pod.sourceNode ?? (pod.isDecision ? undefined : pod.node), reason: 'not placed in the source' },
  ]);
  return { name: 'source', isSource: true, pods: new Map(moved), nodes };
}

function factsOf(pod: KubeObject): PodFacts {
  const { annotations = {}, creationTimestamp } = pod.metadata;
  const node = podSpec(pod).nodeName || undefined;
  const owner = ownerOf(pod);
  const followsNode = isDaemon(pod);
  const finished = isFinished(pod);
  const condition = scheduledCondition(pod);
  const waited = Date.parse(condition?.lastTransitionTime ?? '') - Date.parse(creationTimestamp ?? '');
  const turnedAway = condition?.status === 'False' && condition.reason !== 'SchedulingGated';
  return {
    node,
    sourceNode: annotations[SOURCE_NODE],
    owner,
    isCopy: PLACEMENT in annotations,
    isDecision: annotations[PLACEMENT] === 'scheduler' && !followsNode && (node !== undefined || !finished),
    followsNode,
    finished,
    requests: podRequests(pod),
    reason: turnedAway ? generalReason(condition.message ?? condition.reason ?? '') : undefined,
    preemptions: Number(annotations[PREEMPTIONS]) || 0,
    secondsToSchedule: node && waited >= 0 ? waited / 1000 : undefined,
  };
}
