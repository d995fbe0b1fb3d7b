import type { Position, Source } from '../kube/api.ts';
import { type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NODE_RESOURCE, POD_RESOURCE } from '../kube/well-known.ts';
import { isFinished, podSpec, podStatus } from '../profiles/common/pod-types.ts';
import { DISPLACEMENTS, PLACEMENT, PREEMPTIONS, SOURCE_NODE } from '../profiles/simulator/annotations.ts';
import { type Departures, departureOf } from '../profiles/simulator/departures.ts';
import { disruptionOf } from '../profiles/simulator/endings.ts';
import { ownerOf } from '../profiles/simulator/owners.ts';
import { outlastsSource, RAN_ITS_TIME } from '../profiles/simulator/run-times.ts';
import { recordedWait, rejectionOf, secondsToBind } from '../profiles/simulator/waits.ts';
import { type History, NOTHING_MISSED } from './history.ts';
import { type NodeFacts, nodeFacts } from './node-traits.ts';
import { isDaemon } from './pod-traits.ts';
import { generalReason } from './reasons.ts';
import { podResources, type Resources } from './requests.ts';
import { sum } from './statistics.ts';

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
  /** A job's copy keeps its run time, so it may end after the source's Pod, or before. */
  finishedInSource: boolean;
  /** Set if it has finished since the sync began. */
  departure?: Departures;
  /** It is preempting, or it was preempted and has yet to come back. */
  isInPreemption: boolean;
  requests: Resources;
  /** Why the scheduler has turned it away. */
  reason?: string;
  preemptions: number;
  displaced: number;
  secondsToSchedule?: number;
}

/** Where one scheduler has put the Pods. */
export interface Layout {
  name: string;
  /** It was made from the notes on the copies, which tell of no reasons, preemptions or times. */
  isSource: boolean;
  pods: Map<Key, PodFacts>;
  nodes: Map<string, NodeFacts>;
  history: History | null;
}

export async function readNodes(cluster: Source, signal?: AbortSignal): Promise<Layout['nodes']> {
  const nodes: Layout['nodes'] = new Map();
  for await (const node of listObjects(cluster, NODE_RESOURCE, { signal }))
    nodes.set(node.metadata.name, nodeFacts(node));
  return nodes;
}

export async function readLayout(
  cluster: Source,
  name: string,
  history: History | null = NOTHING_MISSED,
): Promise<Layout> {
  const layout: Layout = { name, isSource: false, pods: new Map(), nodes: await readNodes(cluster), history };
  for await (const pod of listObjects(cluster, POD_RESOURCE, {}))
    layout.pods.set(keyOf(pod.metadata), factsOf(pod, history?.began));
  return layout;
}

/** A sum over the Pods that have finished or left. */
export function goneFrom({ history, pods }: Layout, part: keyof Departures): number {
  return sum([history?.deleted, ...[...pods.values()].map(({ departure }) => departure)].map((it) => it?.[part] ?? 0));
}

/** The same Pods, each where the source's scheduler put it. `sourceNodes` adds the nodes that the target lacks. */
export function sourceLayout({ pods, nodes, history }: Layout, sourceNodes: Layout['nodes'] = new Map()): Layout {
  const moved = [...pods].map(([key, pod]): [Key, PodFacts] => {
    const node = pod.sourceNode ?? (pod.isDecision || (pod.isCopy && pod.followsNode) ? undefined : pod.node);
    const finished = pod.finishedInSource;
    const departure = finished && (pod.departure || !pod.finished) ? { pods: 1 } : undefined;
    return [key, { ...pod, node, finished, departure, reason: 'not placed in the source', isInPreemption: false }];
  });
  const { pods: left, unplacedInSource: unplaced } = history?.deleted ?? {};
  return {
    name: 'source',
    isSource: true,
    pods: new Map(moved),
    nodes: new Map([...nodes, ...sourceNodes]),
    history: history && { ...NOTHING_MISSED, deleted: { pods: left, unplaced } },
  };
}

function factsOf(pod: KubeObject, began: Position | undefined): PodFacts {
  const { annotations = {} } = pod.metadata;
  const { nominatedNodeName } = podStatus(pod);
  const node = podSpec(pod).nodeName || undefined;
  const [isCopy, followsNode, finished] = [PLACEMENT in annotations, isDaemon(pod), isFinished(pod)];
  const rejection = rejectionOf(pod);
  const departure = finished && isCopy ? departureOf(pod, began) : undefined;
  const isVictim = disruptionOf(pod) === 'PreemptionByScheduler';
  const isJudged = node !== undefined || !finished || rejection !== undefined;
  return {
    node,
    sourceNode: annotations[SOURCE_NODE],
    owner: ownerOf(pod),
    isCopy,
    isDecision: annotations[PLACEMENT] === 'scheduler' && !followsNode && isJudged,
    followsNode,
    finished,
    finishedInSource: finished ? podStatus(pod).reason !== RAN_ITS_TIME : outlastsSource(pod),
    departure: departure?.pods ? departure : undefined,
    isInPreemption: !finished && (node ? isVictim : Boolean(nominatedNodeName)),
    requests: podResources(pod),
    reason: rejection === undefined ? undefined : generalReason(rejection),
    preemptions: (Number(annotations[PREEMPTIONS]) || 0) + Number(isVictim),
    displaced: Number(annotations[DISPLACEMENTS]) || 0,
    secondsToSchedule: recordedWait(pod) || secondsToBind(pod),
  };
}
