import type { SyncConfig } from '../../config/types.ts';
import { readStamp } from '../../copy/stamp.ts';
import type { Position } from '../../kube/api.ts';
import { compareVersions, type KubeObject, type ObjectMeta } from '../../kube/objects.ts';
import { managersOf } from '../common/managers.ts';
import { annotate, dropAnnotations } from '../common/metadata.ts';
import { isFinished, type PodSpec, podSpec } from '../common/pod-types.ts';
import type { CreateContext } from '../types.ts';
import { DISPLACEMENTS, PLACEMENT, type Placement, PREEMPTIONS, WAITING_SINCE } from './annotations.ts';
import { runsControllers } from './controllers.ts';
import { disruptionOf } from './endings.ts';
import { closeGate } from './finished.ts';
import { isTerminating } from './terminating.ts';
import { dropTopologyLabels } from './topology-labels.ts';

/** Marks the API's view of a static Pod. The server demands a node wherever it is set. */
export const STATIC_POD = 'kubernetes.io/config.mirror';

/** True for a Pod that was created on its node, and so never met a scheduler. */
export function isPinned(pod: KubeObject): boolean {
  if (!podSpec(pod).nodeName) return false;
  if (pod.metadata.annotations?.[STATIC_POD] !== undefined) return true;
  // A binding leaves the field without a manager, until someone applies it. Whoever POSTed a Pod manages its defaults.
  const wasPosted = managersOf(pod, 'spec', 'schedulerName').some(({ operation }) => operation === 'Update');
  return managersOf(pod, 'spec', 'nodeName').some(({ operation }) => operation !== 'Apply' || !wasPosted);
}

export function isInBaseline({ metadata }: KubeObject, baseline: Position | undefined): boolean {
  if (!baseline || compareVersions(metadata.resourceVersion, baseline.version) <= 0) return true;
  // A creationTimestamp has whole seconds, so one in the baseline's own second may be later than it.
  return Date.parse(metadata.creationTimestamp ?? '') < Math.floor(baseline.time / 1000) * 1000;
}

const wasPreempted = (copy: KubeObject | undefined): boolean =>
  copy !== undefined && disruptionOf(copy) === 'PreemptionByScheduler';

interface Decision {
  placement: Placement;
  /** `bound`: on the source's node. `held`: unbound, but it fits only that node. `free`: the scheduler chooses. */
  node: 'bound' | 'held' | 'free';
}

const HANDED_OVER: Decision = { placement: 'scheduler', node: 'free' };
const HELD: Decision = { placement: 'pinned', node: 'held' };

async function decideFirst(mode: SyncConfig['placement'], context: CreateContext): Promise<Decision> {
  const { source } = context;
  const { nodeName } = podSpec(source);
  if (isPinned(source)) return { placement: 'pinned', node: 'bound' };
  if (mode === 'keep') return { placement: 'kept', node: 'bound' };
  // No scheduler would be given a Pod that is on its way out.
  const isRescheduled = mode === 'reschedule' && !isTerminating(source);
  if (isRescheduled || !nodeName || !isInBaseline(source, context.baseline)) return HANDED_OVER;
  const isLeftOut = await context.isLeftOut({ resource: 'nodes', name: nodeName });
  return isLeftOut ? HANDED_OVER : { placement: mode === 'baseline' ? 'baseline' : 'pinned', node: 'bound' };
}

/** The copy that is being replaced or brought back, unless it is of an earlier Pod of that name. */
function earlierCopy(sync: string, { source, previous, lost }: CreateContext): KubeObject | undefined {
  const isOfSamePod = previous && (lost || readStamp(sync, 'pods', previous.metadata)?.uid === source.metadata.uid);
  return isOfSamePod ? previous : undefined;
}

/** A copy that is recreated for an edit must not return to room that the target's scheduler may have given away. */
function decideAfterEdit(first: Decision, earlier: KubeObject): Decision {
  const cameBack = earlier.metadata.annotations?.[PREEMPTIONS] !== undefined;
  if (placementOf(earlier) === 'pinned') return cameBack ? HELD : first;
  return placementOf(earlier) === 'scheduler' && (cameBack || first.placement === 'baseline') ? HANDED_OVER : first;
}

async function decide(sync: SyncConfig, context: CreateContext): Promise<Decision> {
  const { source } = context;
  const { nodeName } = podSpec(source);
  const previous = earlierCopy(sync.name, context);
  const first = await decideFirst(sync.placement, context);
  // A finished Pod takes no room, so it can go back where it was.
  if (isFinished(source)) return first;
  if (!context.lost) return previous ? decideAfterEdit(first, previous) : first;
  if (first.placement === 'pinned') return HELD;
  if (previous && placementOf(previous) === 'scheduler' && !podSpec(previous).nodeName) return HANDED_OVER;
  // Both schedulers may have preempted it. On its way out of the source, it must not take room on another node.
  if (nodeName && source.metadata.deletionTimestamp) return HELD;
  if (wasPreempted(previous)) return HANDED_OVER;
  // Bound again, it would be evicted for the same taint, or collected for the same missing Node.
  if (first.placement === 'kept') return nodeName && previous && disruptionOf(previous) ? HELD : first;
  if (!nodeName || first === HANDED_OVER) return HANDED_OVER;
  // On a Node that is gone it took no room in the source, and must take none here.
  return (await context.readTarget({ resource: 'nodes', name: nodeName })) ? HANDED_OVER : HELD;
}

/** As the DaemonSet controller does it. The Pod is on that node in the source, whatever its own affinity says. */
export function holdToNode(spec: PodSpec, name: string): void {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  spec.affinity = {
    ...spec.affinity,
    nodeAffinity: {
      ...spec.affinity?.nodeAffinity,
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms },
    },
  };
}

/** The copy's Node went away, or it was evicted from there. */
async function hasLostNode(copy: KubeObject, context: CreateContext): Promise<boolean> {
  const { nodeName } = podSpec(copy);
  if (!context.lost || !nodeName) return false;
  return disruptionOf(copy) !== undefined || !(await context.readTarget({ resource: 'nodes', name: nodeName }));
}

/** Hands on to a new copy what has befallen the Pod in the target, for `compare`. */
export function carryHistory(body: KubeObject, earlier: KubeObject, mustMove: boolean): void {
  const { annotations, creationTimestamp } = earlier.metadata;
  const count = (key: string, happened: boolean): void => {
    const times = (Number(annotations?.[key]) || 0) + Number(happened);
    if (times > 0) annotate(body, key, String(times));
  };
  count(PREEMPTIONS, wasPreempted(earlier));
  count(DISPLACEMENTS, mustMove && !wasPreempted(earlier));
  const since = annotations?.[WAITING_SINCE] ?? creationTimestamp;
  if (since && !podSpec(earlier).nodeName) annotate(body, WAITING_SINCE, since);
}

/** Decides, once for each copy, whether it starts on the source's node. */
export async function place(body: KubeObject, context: CreateContext, sync: SyncConfig): Promise<void> {
  const spec = podSpec(body);
  const { nodeName } = podSpec(context.source);
  const { placement, node } = await decide(sync, context);
  annotate(body, PLACEMENT, placement);
  const earlier = earlierCopy(sync.name, context);
  const finished = isFinished(context.source);
  if (earlier)
    carryHistory(body, earlier, placement === 'scheduler' && !finished && (await hasLostNode(earlier, context)));
  if (nodeName && node === 'bound' && !(finished && (await runsControllers(context)))) {
    spec.nodeName = nodeName;
    return;
  }
  delete spec.nodeName;
  dropAnnotations(body, STATIC_POD);
  if (nodeName && node === 'free') dropTopologyLabels(body, context.source);
  if (nodeName && node === 'held') holdToNode(spec, nodeName);
  if (finished) closeGate(body);
}

/** DaemonSet Pods first, since each fits only its own Node, and then the oldest. */
export function turnOf({ ownerReferences, creationTimestamp }: ObjectMeta): number {
  return ownerReferences?.some(({ kind }) => kind === 'DaemonSet') ? -1 : Date.parse(creationTimestamp ?? '') || 0;
}

export function placementOf(copy: KubeObject): Placement | undefined {
  return copy.metadata.annotations?.[PLACEMENT] as Placement | undefined;
}
