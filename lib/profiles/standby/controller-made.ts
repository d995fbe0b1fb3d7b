import type { V1EndpointSubset } from '@kubernetes/client-node';
import { groupOf, type KubeObject } from '../../kube/objects.ts';
import { isBuiltInGroup } from '../../kube/resource-names.ts';
import { SHELF_NAMESPACE } from '../../shelf/entry.ts';
import { managersOf } from '../common/managers.ts';
import { controllerOf } from '../common/metadata.ts';
import { isGeneratedToken } from '../common/secrets.ts';
import { isPolicy } from './policies.ts';
import { RULES } from './rules.ts';
import { isStatefulSetClaim } from './storage.ts';
import { cameWithCluster, PLATFORM_LABELS, SYSTEM_NAMESPACES } from './system-namespaces.ts';

const LEADER_LOCK = 'control-plane.alpha.kubernetes.io/leader';
const SLICE_CONTROLLERS = ['endpointslice-controller.k8s.io', 'endpointslicemirroring-controller.k8s.io'];
// Each holds the certificate of the cluster that it is in, and is published to every namespace.
const PUBLISHED_CONFIG = ['istio-ca-root-cert', 'openshift-service-ca.crt'];

// Endpoints have no owner, and their controller labels them only since 1.33.
function followsSelector(endpoints: KubeObject): boolean {
  const subsets = (endpoints.subsets ?? []) as V1EndpointSubset[];
  const addresses = subsets.flatMap((subset) => [...(subset.addresses ?? []), ...(subset.notReadyAddresses ?? [])]);
  return (
    addresses.length === 0 ||
    addresses.some(({ targetRef }) => targetRef?.kind === 'Pod') ||
    endpoints.metadata.labels?.['endpoints.kubernetes.io/managed-by'] === 'endpoint-controller' ||
    managersOf(endpoints, 'subsets').some(({ manager }) => manager === 'kube-controller-manager')
  );
}

const madeWithoutOwner = new Map<string, (object: KubeObject) => boolean>([
  ['endpoints', followsSelector],
  [
    'endpointslices.discovery.k8s.io',
    ({ metadata }) => SLICE_CONTROLLERS.includes(metadata.labels?.['endpointslice.kubernetes.io/managed-by'] ?? ''),
  ],
  ['configmaps', ({ metadata }) => PUBLISHED_CONFIG.includes(metadata.name)],
  ['secrets', isGeneratedToken],
]);

const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob'];
/** A workload's controller makes none of these. Whoever did named it as their owner only to have them deleted with it. */
const TIED_TO_WORKLOADS = ['configmaps', 'secrets', 'services', 'ingresses.networking.k8s.io'];

/** Whether nothing in Kubernetes would make this object again, although a workload controls it. */
export function isTiedToWorkload(resource: string, object: KubeObject): boolean {
  const owner = controllerOf(object);
  if (!owner || !isBuiltInGroup(groupOf(owner.apiVersion))) return false;
  return WORKLOAD_KINDS.includes(owner.kind) && TIED_TO_WORKLOADS.includes(resource);
}

/** The object that controls this one, in words, where it was an operator or another program that made it. */
export function operatorOf(resource: string, object: KubeObject): string | undefined {
  const owner = controllerOf(object);
  const isOfOperator = owner && (!isBuiltInGroup(groupOf(owner.apiVersion)) || isTiedToWorkload(resource, object));
  return isOfOperator ? `${owner.kind} ${owner.name}` : undefined;
}

export interface Included {
  /** Those of Kubernetes' own namespaces that the config names. */
  systemNamespaces: string[];
  /** What an operator owns is not left to the target for that reason. */
  ofOperators: boolean;
}

const NOTHING_MORE: Included = { systemNamespaces: [], ofOperators: false };

/** Why an object is left to the target's own controllers or platform, if it is. */
export function leftToTarget(resource: string, object: KubeObject, included = NOTHING_MORE): string | undefined {
  const { name, namespace, labels, annotations } = object.metadata;
  const home = (resource === 'namespaces' ? name : namespace) ?? '';
  if (home === SHELF_NAMESPACE) return 'a shelf is copied object by object';
  if (SYSTEM_NAMESPACES.includes(home)) {
    if (!namespace) return 'every cluster makes its own';
    if (!included.systemNamespaces.includes(home))
      return `${home} belongs to each cluster, unless select.namespaces names it`;
    if (cameWithCluster(object)) return "the cluster's platform installs it";
  }
  const owner = controllerOf(object);
  const isData = resource === 'persistentvolumeclaims' && isStatefulSetClaim(object);
  // Knative's webhooks, and those built like them, give their configuration an owner but never create it.
  const isInstalled = isPolicy(resource) && !operatorOf(resource, object);
  const isMadeByOwner = owner && !isData && !isInstalled && !isTiedToWorkload(resource, object);
  if (isMadeByOwner && !(included.ofOperators && operatorOf(resource, object))) {
    return `it is made by the controller of ${owner.kind} ${owner.name}`;
  }
  if (annotations?.[LEADER_LOCK] || madeWithoutOwner.get(resource)?.(object)) return 'a controller makes it';
  if (!namespace && PLATFORM_LABELS.some((label) => labels?.[label])) return "the cluster's platform installs it";
  return undefined;
}

/** Whether people put an object in one of Kubernetes' own namespaces, and it is left out only since that is not `named`. */
export function isAddOn(resource: string, object: KubeObject, named: string[]): boolean {
  const { namespace = '' } = object.metadata;
  if (!SYSTEM_NAMESPACES.includes(namespace) || named.includes(namespace)) return false;
  const included = { ...NOTHING_MORE, systemNamespaces: [namespace] };
  return !leftToTarget(resource, object, included) && !RULES[resource]?.skip?.(object);
}
