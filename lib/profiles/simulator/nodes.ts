import { cloneJson, type JsonObject } from '../../base/json.ts';
import { FIELD_MANAGER } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { managersOf } from '../common/managers.ts';
import { dropAnnotations } from '../common/metadata.ts';
import { baseNodeRule } from '../common/nodes.ts';
import { isFinished, podSpec } from '../common/pod-types.ts';
import type { KindRule } from '../types.ts';
import { SOURCE_NODE } from './annotations.ts';
import { PROVIDER } from './cloud.ts';
import { placementOf } from './placement.ts';
import { outlastsSource } from './run-times.ts';

/** With it, a target's controller would make and delete VolumeAttachments under the names of the copied ones. */
const MANAGED_ATTACHMENTS = 'volumes.kubernetes.io/controller-managed-attach-detach';

/** The source drains only the Pods that it put on a Node. The others live on there, and must take room here. */
function isStranded(pod: KubeObject, node: string): boolean {
  const isThereInSource = pod.metadata.annotations?.[SOURCE_NODE] === node && !outlastsSource(pod);
  const isMovedThere = podSpec(pod).nodeName === node && !isThereInSource;
  return isMovedThere && placementOf(pod) === 'scheduler' && !isFinished(pod);
}

const providerOf = (node: KubeObject): string => (node.spec as { providerID?: string } | undefined)?.providerID ?? '';

/** The ID cannot change, so a copy that has the real one must be made anew. */
function namesRealMachine(desired: KubeObject, live: KubeObject): boolean {
  return providerOf(desired).startsWith(PROVIDER) && !['', providerOf(desired)].includes(providerOf(live));
}

function wasTaintedInTarget(node: KubeObject): boolean {
  const taints = (node.spec as { taints?: JsonObject[] } | undefined)?.taints ?? [];
  const isOurs = managersOf(node, 'spec', 'taints').some(({ manager }) => manager === FIELD_MANAGER);
  return !isOurs && taints.some(({ key }) => key === 'node.kubernetes.io/unreachable');
}

/** An update from the source lifts a Node's taint for some seconds, so most Nodes are as good a sign as all. */
function diagnose(nodes: KubeObject[]): string | undefined {
  if (nodes.filter(wasTaintedInTarget).length <= nodes.length / 2) return undefined;
  return (
    "nothing can be scheduled: no kubelet renews the copied Nodes' Leases, so the target's node controller taints them " +
    'as unreachable. Run kwok, or start kube-controller-manager with --controllers=*,-nodelifecycle, ' +
    'then delete the copied Nodes and run "kube-syncer resync"'
  );
}

export const nodeRule: KindRule = {
  ...baseNodeRule,
  mustRecreate: namesRealMachine,
  diagnose,
  strands: { resource: 'pods', field: 'spec.nodeName', comesBack: isStranded },
  shape(copy, source) {
    dropAnnotations(copy, MANAGED_ATTACHMENTS);
    if (!source.status) return;
    const { volumesInUse, volumesAttached, ...status } = cloneJson(source.status as JsonObject);
    for (const condition of (status.conditions ?? []) as JsonObject[]) {
      // Left out, it would read back as null and look like a difference.
      condition.lastTransitionTime ??= null;
      condition.lastHeartbeatTime = condition.lastTransitionTime;
    }
    copy.status = status;
  },
};
