import { createHash } from 'node:crypto';
import { isJsonObject } from '../base/json.ts';
import type { KubeObject, ObjectMeta } from '../kube/objects.ts';
import { podTemplatesOf } from './shape/pod-templates.ts';

/** The resources that a top-level `sample` thins. */
export const WORKLOADS = new Set([
  'pods',
  'replicationcontrollers',
  'deployments.apps',
  'replicasets.apps',
  'statefulsets.apps',
  'daemonsets.apps',
  'controllerrevisions.apps',
  'jobs.batch',
  'cronjobs.batch',
]);

// Labels or annotations that name a group of Pods which may have several owners. The widest groups come first.
const gangKeys = [
  'jobset.sigs.k8s.io/jobset-name',
  'leaderworkerset.sigs.k8s.io/name',
  'training.kubeflow.org/job-name',
  'spark-app-selector',
  'scheduling.x-k8s.io/pod-group',
  'pod-group.scheduling.sigs.k8s.io',
  'pod-group.scheduling.sigs.k8s.io/name',
  'kueue.x-k8s.io/pod-group-name',
  'gang.scheduling.koordinator.sh/name',
  'scheduling.volcano.sh/group-name',
  'scheduling.k8s.io/group-name',
];
const uidSuffix = /-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
// A CronJob names its Jobs for the minute since 1970. The first digits tell that from a date such as 20250131.
const minuteSuffix = /-(2[5-9]|[3-9]\d)\d{6}$/;

/** A stable place in [0, 1). A sample of p holds what lies below p, so a larger sample contains a smaller one. */
export function placeInSample(workload: string, seed: string): number {
  return createHash('sha256').update(`${seed}\n${workload}`).digest().readUIntBE(0, 6) / 2 ** 48;
}

/**
 * The name that a workload shares with all that it makes, in every rollout. It is worked out from the object alone,
 * so that it does not depend on what else has been read.
 */
export function workloadOf(object: KubeObject): string {
  const { metadata } = object;
  const owners = object.kind === 'Pod' || object.kind === 'ControllerRevision' ? metadata.ownerReferences : undefined;
  const owner = owners?.find(({ controller }) => controller) ?? owners?.[0];
  const name = gangOf(object) ?? familyName(owner?.kind ?? object.kind, (owner ?? metadata).name, metadata.labels);
  return metadata.namespace ? `${metadata.namespace}/${name}` : name;
}

function familyName(kind: string, name: string, labels: ObjectMeta['labels']): string {
  if (kind === 'Job') return name.replace(minuteSuffix, '');
  const hash = kind === 'ReplicaSet' && (labels?.['pod-template-hash'] ?? labels?.['rollouts-pod-template-hash']);
  return hash && name.endsWith(`-${hash}`) ? name.slice(0, -hash.length - 1) : name;
}

function gangOf(object: KubeObject): string | undefined {
  const [template] = podTemplatesOf(object);
  const { labels, annotations } = (template?.metadata ?? {}) as Partial<ObjectMeta>;
  for (const key of gangKeys) {
    const gang = (labels?.[key] ?? annotations?.[key])?.replace(uidSuffix, '');
    // Volcano adds podgroup-UID to Pods that have no gang, after they are made and anew in each rollout.
    if (gang && gang !== 'podgroup') return gang;
  }
  const { workloadRef, schedulingGroup } = template?.spec ?? {};
  const name =
    (isJsonObject(workloadRef) && workloadRef.name) || (isJsonObject(schedulingGroup) && schedulingGroup.podGroupName);
  return typeof name === 'string' ? name : undefined;
}
