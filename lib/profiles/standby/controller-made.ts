import type { V1EndpointSubset } from '@kubernetes/client-node';
import type { KubeObject } from '../../kube/objects.ts';
import { SHELF_NAMESPACE } from '../../shelf/entry.ts';
import { managersOf } from '../common/managers.ts';
import { controllerOf } from '../common/metadata.ts';
import { isGeneratedToken } from '../common/secrets.ts';
import { isStatefulSetClaim } from './storage.ts';

const LEADER_LOCK = 'control-plane.alpha.kubernetes.io/leader';
const SLICE_CONTROLLERS = ['endpointslice-controller.k8s.io', 'endpointslicemirroring-controller.k8s.io'];
// Each holds the certificate of the cluster that it is in, and is published to every namespace.
const PUBLISHED_CONFIG = ['istio-ca-root-cert', 'openshift-service-ca.crt'];
const PLATFORM_LABELS = ['addonmanager.kubernetes.io/mode', 'eks.amazonaws.com/component'];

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

/** Why an object is left to the target's own controllers or platform, if it is. */
export function leftToTarget(resource: string, object: KubeObject): string | undefined {
  const { name, namespace, labels, annotations } = object.metadata;
  if ((resource === 'namespaces' ? name : namespace)?.startsWith('kube-')) {
    return 'the kube-* namespaces belong to each cluster';
  }
  if ((resource === 'namespaces' ? name : namespace) === SHELF_NAMESPACE) return 'a shelf is copied object by object';
  const owner = controllerOf(object);
  if (owner && !(resource === 'persistentvolumeclaims' && isStatefulSetClaim(object))) {
    return `it is made by the controller of ${owner.kind} ${owner.name}`;
  }
  if (annotations?.[LEADER_LOCK] || madeWithoutOwner.get(resource)?.(object)) return 'a controller makes it';
  if (!namespace && PLATFORM_LABELS.some((label) => labels?.[label])) return "the cluster's platform installs it";
  return undefined;
}
