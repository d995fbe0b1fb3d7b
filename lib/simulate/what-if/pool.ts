import { groupBy } from '../../base/collections.ts';
import { cloneJson } from '../../base/json.ts';
import type { Ledger, NodeSpan } from '../../compare/ledger.ts';
import type { Resources } from '../../compare/requests.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import type { Arrival, ObjectStep, Step } from '../input/steps.ts';
import { withoutNodes } from './without-nodes.ts';

/** One recorded Node, and all that comes with it. */
interface Member {
  name: string;
  /** It is there from the start to the end, and takes Pods. */
  isSteady: boolean;
  /** It has a Pod that can run nowhere else. */
  isNeeded: boolean;
  /** The Node, its CSINode and its ResourceSlices, each as it last was. */
  objects: Map<string, ObjectStep>;
  /** The last Pod of each DaemonSet. */
  daemons: Map<string, Arrival>;
}

interface NodeSpec {
  nodeName?: string;
  unschedulable?: boolean;
  taints?: { key: string }[];
}

/** Taints that mark a Node's passing state, not its pool. */
const PASSING =
  /^node\.(kubernetes|cloudprovider\.kubernetes)\.io\/|ByClusterAutoscaler$|OfClusterAutoscaler$|^karpenter\.sh\/|\/agent-not-ready$/;
const SPREAD_OVER = ['topology.kubernetes.io/zone', 'node.kubernetes.io/instance-type'];

const specOf = (object: KubeObject): NodeSpec => (object.spec ?? {}) as NodeSpec;

/** The Nodes that `--fit` chooses, as a pool of any fixed size. */
export class Pool {
  /** The most that it has at one time. */
  readonly peak: number;
  /** What each kind of Node in the pool offers. */
  readonly sizes: Resources[];
  readonly #members: Member[];
  readonly #start: number;

  constructor(steps: Iterable<Step>, names: ReadonlySet<string>, { start, nodes }: Ledger) {
    const members = new Map<string, Member>();
    for (const name of names) {
      members.set(name, { name, isSteady: false, isNeeded: false, objects: new Map(), daemons: new Map() });
    }
    for (const step of steps) {
      const member = members.get(nodeOf(step) ?? '');
      if (member) note(member, step);
    }
    const spans = nodes.filter(({ name }) => names.has(name));
    this.peak = peakOf(spans);
    this.sizes = [...new Set(spans.map(({ allocatable }) => allocatable))];
    this.#start = start;
    const all = [...members.values()];
    this.#members = [...all.filter(({ isNeeded }) => isNeeded), ...evenly(all.filter(({ isNeeded }) => !isNeeded))];
  }

  /** Steady Nodes stay as they were recorded. The others, and all that are added, are healthy from start to end. */
  *sized(steps: Iterable<Step>, size: number): Iterable<Step> {
    const members = this.#members;
    const made: Step[] = [];
    const replaced = new Set(
      members.filter(({ isSteady }, index) => !isSteady || index >= size).map(({ name }) => name),
    );
    for (let index = 0; index < size; index++) {
      const member = members[index % members.length] as Member;
      const round = Math.floor(index / members.length);
      if (round > 0 || !member.isSteady) made.push(...nodeLike(member, round, this.#start));
    }
    const objects = made.filter((step) => 'object' in step);
    const daemons = made.filter((step) => !('object' in step));
    for (const step of withoutNodes(steps, replaced)) {
      if ('object' in step && replaced.has(nodeOf(step) ?? '')) continue;
      if (!step.isOpening || !('object' in step)) yield* objects.splice(0);
      if (!step.isOpening || (step.is === 'arrives' && !step.traits.isPinned)) yield* daemons.splice(0);
      yield step;
    }
    yield* [...objects, ...daemons];
  }
}

export function peakOf(spans: NodeSpan[]): number {
  const changes = spans.flatMap(({ from, to = Number.MAX_VALUE }) => [
    { at: from, by: 1 },
    { at: to, by: -1 },
  ]);
  let [present, peak] = [0, 1];
  for (const { by } of changes.sort((a, b) => a.at - b.at || a.by - b.by)) {
    present += by;
    peak = Math.max(peak, present);
  }
  return peak;
}

function nodeOf(step: Step): string | undefined {
  if (step.is === 'arrives') return step.traits.home;
  if (!('object' in step)) return undefined;
  if (step.resource === 'nodes' || step.resource.startsWith('csinodes.')) return step.object.metadata.name;
  return step.resource.startsWith('resourceslices.') ? specOf(step.object).nodeName : undefined;
}

function note(member: Member, step: Step): void {
  if (step.is === 'arrives') {
    const { role, isPinned, owner } = step.traits;
    if (role !== 'daemon') member.isNeeded = true;
    else member.daemons.set(`${step.pod.metadata.namespace}/${isPinned ? step.pod.metadata.name : owner}`, step);
  }
  if (!('object' in step)) return;
  if (step.is === 'put') member.objects.set(`${step.resource} ${step.object.metadata.name}`, step);
  if (step.resource !== 'nodes') return;
  const { unschedulable, taints = [] } = specOf(step.object);
  const isHealthy = step.is === 'put' && !unschedulable && !taints.some(({ key }) => PASSING.test(key));
  member.isSteady = isHealthy && (member.isSteady || step.isOpening === true);
}

/** In an order of which every beginning has the zones and instance types in about their recorded shares. */
function evenly(members: Member[]): Member[] {
  const groups = groupBy(members, ({ objects, name }) => {
    const labels = objects.get(`nodes ${name}`)?.object.metadata.labels;
    return SPREAD_OVER.map((label) => labels?.[label]).join(' ');
  });
  return [...groups.values()]
    .flatMap((group) => group.map((member, index) => ({ member, place: index / group.length })))
    .sort((a, b) => a.place - b.place)
    .map(({ member }) => member);
}

function nodeLike(member: Member, round: number, at: number): Step[] {
  const suffix = round > 0 ? `-added-${round}` : '';
  const name = member.name + suffix;
  const objects = [...member.objects.values()].map((recorded): Step => {
    const { object, resource } = cloneJson(recorded);
    const { metadata } = object;
    Object.assign(metadata, { name: metadata.name + suffix, uid: undefined });
    if (resource === 'nodes') {
      const taints = specOf(object).taints?.filter(({ key }) => !PASSING.test(key));
      object.spec = { taints };
      const labels = metadata.labels ?? {};
      for (const [key, value] of Object.entries(labels)) {
        if (key === 'kubernetes.io/hostname' || value === member.name)
          labels[key] = value.slice(0, 63 - suffix.length) + suffix;
      }
    } else if (resource.startsWith('resourceslices.')) {
      const spec = object.spec as { nodeName: string; pool: { name: string } };
      spec.nodeName = name;
      spec.pool.name += suffix;
    }
    return { is: 'put', resource, object, at, isOpening: true };
  });
  const daemons = [...member.daemons.values()].map((recorded): Step => {
    const { id, pod, traits } = cloneJson(recorded);
    pod.metadata.name += suffix;
    delete podSpec(pod).affinity?.nodeAffinity;
    const home = { home: name, openingNode: name, isGated: false };
    return { is: 'arrives', id: `${id} ${round}`, pod, traits: { ...traits, ...home }, at, isOpening: true };
  });
  return [...objects, ...daemons];
}
