import { groupBy } from '../base/collections.ts';
import type { Key } from '../kube/objects.ts';
import { byName } from './format.ts';
import { addTo, podVector, type RequestMix, type Vector, vectorOf } from './fragmentation.ts';
import { goneFrom, type Layout, type PodFacts } from './layout.ts';
import { generalReason } from './reasons.ts';
import { type Amounts, amounts, amountsOf, inUnits, isReported, total, unitOf } from './requests.ts';
import { type RunTimes, runTimesOf } from './run-times.ts';
import { percentiles, rounded, sum } from './statistics.ts';

// These types are the shape of a side in `compare --json`.

/** `allocatable` is all zero for a node that Pods name and the cluster lacks. */
export interface NodeReport extends Omit<Totals, 'nodeCount' | 'nodesInUse' | 'unknownNodes'> {
  name: string;
  zone: string | null;
  /** It runs a Pod that is neither a DaemonSet's nor static. */
  inUse: boolean;
  isKnown: boolean;
  resources: Record<string, { unit: string; requested: number; allocatable: number; stranded: number }>;
}

export interface Totals {
  nodeCount: number;
  nodesInUse: number;
  /** Nodes that Pods name, and whose size is not known. */
  unknownNodes: number;
  pods: number;
  requested: Amounts;
  allocatable: Amounts;
  stranded: Amounts;
}

export interface Side extends Totals {
  name: string;
  /** Of the decisions. */
  placed: number;
  /** Every Pod that got no node: DaemonSet Pods, refused Pods, and those that have left, too. */
  unschedulable: number;
  refused: number;
  /** They have no verdict from the scheduler yet. */
  pending: number;
  /** `count` includes Pods whose names are not known. */
  reasons: { reason: string; count: number; pods: Key[] }[];
  /** Pods that have finished or left since the sync began, and how many of them no scheduler had judged. */
  gone: { pods: number; unanswered: number };
  runTimes: RunTimes;
  /** The Pods that are still there, other than DaemonSet Pods. */
  present: number;
  /** Without the sync's state, refused and deleted Pods are not counted. */
  hasState: boolean;
  behind: string | null;
  /** Null for the source. */
  preemptions: number | null;
  displaced: number | null;
  secondsToSchedule: { median: number; p99: number; max: number } | null;
  resources: NodeReport['resources'];
  zones: (Totals & { zone: string | null })[];
  nodes: NodeReport[];
}

function nodesOf({ pods, nodes }: Layout, names: string[], mix: RequestMix) {
  const unfinished = [...pods.values()].filter(({ finished }) => !finished);
  const load = groupBy(unfinished, ({ node }) => node);
  const all = new Set([...nodes.keys(), ...[...load.keys()].filter((name) => name !== undefined)]);
  return [...all].sort(byName).map((name) => {
    const [facts, running = []] = [nodes.get(name), load.get(name)];
    const [allocatable, requested] = [vectorOf(names, facts?.allocatable ?? {}), vectorOf(names, {})];
    for (const { requests } of running) addTo(requested, podVector(names, requests));
    const inUse = running.some(({ followsNode }) => !followsNode);
    const stranded = inUse ? mix.strandedOn(allocatable)(requested) : vectorOf(names, {});
    const head = { name, zone: facts?.zone ?? null, pods: running.length, inUse, isKnown: facts !== undefined };
    return { head, load: { requested, allocatable, stranded } };
  });
}

type Load = Record<'requested' | 'allocatable' | 'stranded', Vector>;

function figuresOf(names: string[], loads: Load[]): Pick<NodeReport, keyof Load | 'resources'> {
  const totalOf = (part: keyof Load) =>
    Object.fromEntries(names.map((name, i) => [name, rounded(sum(loads.map((load) => load[part][i] ?? 0)))]));
  const [requested, allocatable, stranded] = [totalOf('requested'), totalOf('allocatable'), totalOf('stranded')];
  const each = (name: string) => {
    const of = (part: Record<string, number>): number => inUnits(name, part[name] ?? 0);
    return { unit: unitOf(name), requested: of(requested), allocatable: of(allocatable), stranded: of(stranded) };
  };
  const reported = names.filter((name) => isReported(name, Boolean(requested[name])));
  return {
    requested: amountsOf(requested),
    allocatable: amountsOf(allocatable),
    stranded: amounts((measure) => (measure === 'gpus' ? rounded : Math.round)(amountsOf(stranded)[measure])),
    resources: Object.fromEntries(reported.map((name) => [name, each(name)])),
  };
}

function totalsOf(nodes: NodeReport[]): Totals {
  return {
    nodeCount: nodes.length,
    nodesInUse: nodes.filter(({ inUse }) => inUse).length,
    unknownNodes: nodes.filter(({ isKnown }) => !isKnown).length,
    pods: sum(nodes.map(({ pods }) => pods)),
    requested: total(nodes.map(({ requested }) => requested)),
    allocatable: total(nodes.map(({ allocatable }) => allocatable)),
    stranded: total(nodes.map(({ stranded }) => stranded)),
  };
}

/** What became of the decisions under `keys`, and of every other Pod that needs a node and has none. */
function verdictsOf({ pods, nodes, history }: Layout, keys: Key[]) {
  const withKey = (key: Key) => ({ key, ...(pods.get(key) as PodFacts) });
  const decisions = keys.map(withKey);
  // A DaemonSet's Pod is not missed where its node is left out.
  const isMissed = ({ isCopy, isDecision, finished, node, isInPreemption, followsNode, sourceNode }: PodFacts) =>
    isCopy &&
    !isDecision &&
    !finished &&
    (!node || isInPreemption) &&
    !(followsNode && sourceNode && !nodes.has(sourceNode));
  const judged = [...decisions, ...[...pods].flatMap(([key, pod]) => (isMissed(pod) ? withKey(key) : []))];
  const isPlaced = ({ node, isInPreemption }: PodFacts): boolean => Boolean(node) && !isInPreemption;
  const turnedAway = judged.filter(({ node, reason, isInPreemption }) => !node && reason && !isInPreemption);
  const refused = (history?.parked ?? [])
    .filter(({ key }) => !pods.has(key))
    .map(({ key, cause }) => ({ key, reason: `refused: ${generalReason(cause)}` }));
  const reasons = [
    ...[...groupBy([...turnedAway, ...refused], ({ reason = '' }) => reason)].map(([reason, group]) => ({
      reason,
      count: group.length,
      pods: group.map(({ key }) => key),
    })),
    { reason: 'refused, and not named in the state', count: history?.unnamed ?? 0, pods: [] },
    { reason: 'deleted while it waited for a node', count: history?.deleted.unplaced ?? 0, pods: [] },
  ];
  const waits = decisions.filter(isPlaced).flatMap(({ secondsToSchedule }) => secondsToSchedule ?? []);
  return {
    waits,
    placed: decisions.filter(isPlaced).length,
    unschedulable: sum(reasons.map(({ count }) => count)),
    refused: refused.length + (history?.unnamed ?? 0),
    pending: judged.filter((pod) => !isPlaced(pod)).length - turnedAway.length,
    reasons: reasons.filter(({ count }) => count > 0).sort((a, b) => b.count - a.count),
  };
}

export function sideOf(layout: Layout, keys: Key[], names: string[], mix: RequestMix): Side {
  const { name, isSource, history } = layout;
  const pods = [...layout.pods.values()];
  const loaded = nodesOf(layout, names, mix);
  const nodes = loaded.map(({ head, load }): NodeReport => ({ ...head, ...figuresOf(names, [load]) }));
  const { waits, ...verdicts } = verdictsOf(layout, keys);
  const times = (part: 'preemptions' | 'displaced'): number | null =>
    isSource ? null : sum([history?.deleted[part] ?? 0, ...pods.map((pod) => pod[part])]);
  return {
    name,
    ...verdicts,
    gone: { pods: goneFrom(layout, 'pods'), unanswered: goneFrom(layout, 'unanswered') },
    runTimes: runTimesOf(layout),
    present: pods.filter(({ finished, followsNode }) => !finished && !followsNode).length,
    hasState: history !== null,
    behind: history?.behind ?? null,
    preemptions: times('preemptions'),
    displaced: times('displaced'),
    secondsToSchedule: isSource || waits.length === 0 ? null : percentiles(waits),
    ...totalsOf(nodes),
    resources: figuresOf(
      names,
      loaded.map(({ load }) => load),
    ).resources,
    zones: [...groupBy(nodes, ({ zone }) => zone)]
      .map(([zone, members]) => ({ zone, ...totalsOf(members) }))
      .sort((a, b) => byName(a.zone ?? '', b.zone ?? '')),
    nodes,
  };
}
