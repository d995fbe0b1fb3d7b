/**
 * What stands in a Pod's way, beyond a lack of room and what the Nodes themselves are like:
 * - `pods`: where certain other Pods are, for affinity, spreading, ports or attached volumes.
 * - `objects`: a claim, a volume or a gang's definition.
 * - `unknown`: a reason of some plugin's own, which any change may lift.
 */
export type Obstacle = 'pods' | 'objects' | 'unknown';

export interface Refusal {
  message: string;
  /** The resources that some Node had too little of. */
  lacking: string[];
  obstacles: Set<Obstacle>;
  /** Some Nodes are of the wrong kind for the Pod, as by a taint or a label. */
  isChoosy: boolean;
  /** The scheduler looked for victims on every Node, and found none that would do. */
  triedPreempting: boolean;
}

const OF_NODES =
  /untolerated taint|node affinity\/selector|were unschedulable|satisfy plugin\(s\) \[NodeAffinity\]|filtered out by the prefilter|enforced node affinity|^no nodes available/;
const OF_PREEMPTION =
  /^(No preemption victims found|Preemption is not helpful|not eligible due to preemptionPolicy=Never|no new claims to deallocate)/;
const OF_PODS =
  /pod (anti-)?affinity|pods anti-affinity|topology spread|free ports|max volume count|ReadWriteOncePod|no available disk/;
const OF_OBJECTS = /persistentvolume|persistent volumes|volume (node affinity|zone)|free storage/i;

/** Reads a message such as `0/3 nodes are available: 1 Insufficient cpu, 2 node(s) were unschedulable. preemption: ...`. */
export function parseRefusal(message: string): Refusal {
  const refusal: Refusal = {
    message,
    lacking: [],
    obstacles: new Set(),
    isChoosy: false,
    triedPreempting: /preemption: 0\//.test(message),
  };
  const reasons = message.replace(/0\/\d+ nodes are available:?|preemption:/g, ', ').split(/[.,](?:\s+|$)/);
  for (const text of reasons) {
    const reason = text.trim().replace(/^\d+ /, '');
    const lacking = reason === 'Too many pods' ? 'pods' : /^Insufficient (\S+)$/.exec(reason)?.[1];
    if (lacking) refusal.lacking.push(lacking);
    else if (OF_PODS.test(reason)) refusal.obstacles.add('pods');
    else if (OF_OBJECTS.test(reason)) refusal.obstacles.add('objects');
    else if (OF_NODES.test(reason)) refusal.isChoosy = true;
    else if (reason && !OF_PREEMPTION.test(reason)) refusal.obstacles.add('unknown');
  }
  return refusal;
}

/** For a Pod that is not worth offering until an object has come. */
export function awaitingObject(message: string): Refusal {
  return { message, lacking: [], obstacles: new Set(['objects']), isChoosy: false, triedPreempting: false };
}
