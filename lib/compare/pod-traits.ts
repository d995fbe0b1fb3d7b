import type { KubeObject } from '../kube/objects.ts';
import { podSpec } from '../profiles/common/pod-types.ts';
import { ownerOf } from '../profiles/simulator/owners.ts';
import type { Gang } from './ledger.ts';

// These read a source's Pod and its copy alike.

/** A DaemonSet's or a static Pod: it is there because the Node is. */
export function isDaemon(pod: KubeObject): boolean {
  const { annotations = {} } = pod.metadata;
  return /^(DaemonSet|Node)\//.test(ownerOf(pod) ?? '') || 'kubernetes.io/config.mirror' in annotations;
}

/** The labels and annotations by which coscheduling, Volcano, Kueue and KAI name a gang, and give its size. */
const GANG_NAMES = [
  'scheduling.x-k8s.io/pod-group',
  'pod-group.scheduling.sigs.k8s.io',
  'pod-group.scheduling.sigs.k8s.io/name',
  'scheduling.k8s.io/group-name',
  'kueue.x-k8s.io/pod-group-name',
  'pod-group-name',
];
const GANG_SIZES = ['pod-group.scheduling.sigs.k8s.io/min-available', 'kueue.x-k8s.io/pod-group-total-count'];

interface NativeGang {
  schedulingGroup?: { podGroupName?: string };
  workloadRef?: { name?: string; podGroup?: string; podGroupReplicaKey?: string };
}

/** The minimum is there only if the Pod itself gives it; otherwise a PodGroup of the gang's name may. */
export function gangOf(pod: KubeObject): Gang | undefined {
  const { namespace, labels, annotations } = pod.metadata;
  const marked = (keys: string[]) => keys.map((key) => labels?.[key] ?? annotations?.[key]).find(Boolean);
  const { schedulingGroup, workloadRef: ref } = podSpec(pod) as NativeGang;
  const inWorkload = [ref?.name, ref?.podGroup, ref?.podGroupReplicaKey].filter(Boolean).join('/');
  const name = schedulingGroup?.podGroupName || inWorkload || marked(GANG_NAMES);
  return name ? { name: `${namespace}/${name}`, minimum: Number(marked(GANG_SIZES)) || undefined } : undefined;
}
