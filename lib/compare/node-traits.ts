import type { KubeObject } from '../kube/objects.ts';
import { nodeResources, type Resources } from './requests.ts';

type Labels = Record<string, string>;

const firstOf =
  (...keys: string[]) =>
  (labels: Labels): string | null =>
    keys.map((key) => labels[key]).find(Boolean) ?? null;

export const zoneOf = firstOf('topology.kubernetes.io/zone', 'failure-domain.beta.kubernetes.io/zone');

export const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';
export const instanceTypeOf = firstOf(INSTANCE_TYPE, 'beta.kubernetes.io/instance-type');

/** Kubernetes has no label for a pool, so each provider has its own. */
const providersPool = firstOf(
  'karpenter.sh/nodepool',
  'karpenter.sh/provisioner-name',
  'eks.amazonaws.com/nodegroup',
  'alpha.eksctl.io/nodegroup-name',
  'cloud.google.com/gke-nodepool',
  'kubernetes.azure.com/agentpool',
  'kops.k8s.io/instancegroup',
);

export function poolOf(labels: Labels): string | null {
  const homeMade = () =>
    Object.keys(labels).find((key) => /(^|[/.])(agent|node|worker)?[-_]?pool$|node-?group$/i.test(key));
  return providersPool(labels) ?? (labels[homeMade() ?? ''] || null);
}

export interface NodeFacts {
  zone: string | null;
  allocatable: Resources;
}

export function nodeFacts(node: KubeObject): NodeFacts {
  return { zone: zoneOf(node.metadata.labels ?? {}), allocatable: nodeResources(node) };
}
