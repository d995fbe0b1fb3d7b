import type { KubeObject } from '../../kube/objects.ts';
import { isFinished, podSpec, podStatus } from '../common/pod-types.ts';
import { ownerOf } from './owners.ts';

// How a Pod's life ends: a job's when its work is done, and a service's when something stops it.

/** Why a component of the cluster is deleting the Pod. */
export function disruptionOf(pod: KubeObject): string | undefined {
  return podStatus(pod).conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True')
    ?.reason;
}

/** True where the Pod is meant to finish, however it is then seen to end. */
export function isMeantToFinish(pod: KubeObject): boolean {
  const { restartPolicy } = podSpec(pod);
  return restartPolicy === 'Never' || restartPolicy === 'OnFailure' || /^Job\//.test(ownerOf(pod) ?? '');
}

/** A service's Pod also gets a last phase: when it is deleted, evicted or shut down with its Node. */
export function finishedOfItself(pod: KubeObject): boolean {
  const isService = /^(ReplicaSet|StatefulSet|ReplicationController)\//.test(ownerOf(pod) ?? '');
  const wasStopped = /^(Evicted|Terminated|NodeShutdown|NodeLost|Preempting)$/.test(podStatus(pod).reason ?? '');
  return !isService && !wasStopped && !pod.metadata.deletionTimestamp && !disruptionOf(pod);
}

/** A DaemonSet's or a static Pod is there because its Node is, so it has no run time of its own. */
export function isJob(pod: KubeObject): boolean {
  const followsNode = /^(DaemonSet|Node)\//.test(ownerOf(pod) ?? '');
  return !followsNode && (isMeantToFinish(pod) || (isFinished(pod) && finishedOfItself(pod)));
}

/** False where no Pod in this JSON text can be one that `isJob`. It spares the parsing. */
export const mayShowJob = (json: string): boolean => /"(?:Never"|OnFailure"|Succeeded"|Failed"|Job["\\/])/.test(json);
