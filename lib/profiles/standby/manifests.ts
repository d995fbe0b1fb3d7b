import type { V1ServiceSpec } from '@kubernetes/client-node';
import type { JsonObject } from '../../base/json.ts';
import type { KubeObject, Resource, Wire } from '../../kube/objects.ts';
import { isCustom } from '../../kube/resource-names.ts';
import { managersOf, wasChosen } from '../common/managers.ts';
import { podSpec } from '../common/pod-types.ts';
import { claimSpec, volumeSpec } from '../common/volumes.ts';

// A manifest is shaped as a standby's copy is, since both are what people wrote. It goes back to the cluster that it
// came from, though, so it keeps some things that would be wrong in another.

export interface ManifestRule {
  /** Puts back into `manifest` what the standby's rule took out of `source`. */
  keep?(manifest: KubeObject, source: KubeObject): void;
  /** What applying it cannot bring back. */
  caveat?(manifest: KubeObject, source: KubeObject): string | undefined;
  /** Every cluster has it, so it is exported only if it holds more than its name. */
  isImplied?(source: KubeObject): boolean;
  /** For lists that kubectl merges otherwise than those of that name in other kinds. */
  mergeKeys?: Record<string, string | undefined>;
  /** Fields of `spec` under which its controller rolls out no new Pod template. */
  pause?: JsonObject;
  /** Paths that stay for the object's life once they are set. */
  permanent?: string[];
}

const ON_DELETE = { updateStrategy: { type: 'OnDelete', rollingUpdate: null } };

const serviceSpec = (service: KubeObject) => (service.spec ?? {}) as Wire<V1ServiceSpec>;

export const MANIFEST_RULES: Record<string, ManifestRule> = {
  namespaces: { isImplied: ({ metadata }) => /^(default|kube-(system|public|node-lease))$/.test(metadata.name) },
  serviceaccounts: { isImplied: ({ metadata }) => metadata.name === 'default' },
  'deployments.apps': { pause: { paused: true } },
  'statefulsets.apps': { pause: ON_DELETE },
  'daemonsets.apps': { pause: ON_DELETE },
  'cronjobs.batch': { pause: { suspend: true } },
  'endpointslices.discovery.k8s.io': { mergeKeys: { ports: undefined } },
  services: {
    mergeKeys: { ports: 'port' },
    permanent: ['spec.clusterIP', 'spec.clusterIPs'],
    keep(manifest, source) {
      if (wasChosen(source, 'spec', 'clusterIP')) serviceSpec(manifest).clusterIP = serviceSpec(source).clusterIP;
      if (wasChosen(source, 'spec', 'clusterIPs')) serviceSpec(manifest).clusterIPs = serviceSpec(source).clusterIPs;
    },
  },
  pods: {
    keep(manifest, source) {
      if (wasChosen(source, 'spec', 'nodeName')) podSpec(manifest).nodeName = podSpec(source).nodeName;
      if (podSpec(manifest).schedulingGates?.length === 0) podSpec(manifest).schedulingGates = undefined;
    },
  },
  persistentvolumeclaims: {
    permanent: ['spec.volumeName'],
    keep(manifest, source) {
      const isBoundByController =
        source.metadata.annotations?.['pv.kubernetes.io/bound-by-controller'] !== undefined ||
        managersOf(source, 'spec', 'volumeName').some(({ manager }) => manager === 'kube-controller-manager');
      if (!isBoundByController) claimSpec(manifest).volumeName = claimSpec(source).volumeName;
    },
    caveat(manifest, source) {
      const { volumeName } = claimSpec(source);
      if (!volumeName || claimSpec(manifest).volumeName) return undefined;
      return `it was bound to the volume ${volumeName}. A claim that is made anew gets an empty one, unless that volume is reserved for it first`;
    },
  },
  persistentvolumes: {
    keep(manifest, source) {
      volumeSpec(manifest).persistentVolumeReclaimPolicy = volumeSpec(source).persistentVolumeReclaimPolicy;
    },
  },
};

/** Within a rank, what others name comes first: a token's account, a claim's volume, a binding's role. */
export const FIRST = [
  'serviceaccounts',
  'secrets',
  'configmaps',
  'persistentvolumeclaims',
  'clusterroles.rbac.authorization.k8s.io',
  'roles.rbac.authorization.k8s.io',
  'services',
];

const NAMED_LISTS = [
  'containers',
  'initContainers',
  'env',
  'volumes',
  'imagePullSecrets',
  'resourceClaims',
  'schedulingGates',
  'secrets',
  'webhooks',
  'matchConditions',
  'variables',
];

const MERGE_KEYS = new Map<string, string>([
  ...NAMED_LISTS.map((field): [string, string] => [field, 'name']),
  ['ports', 'containerPort'],
  ['volumeMounts', 'mountPath'],
  ['volumeDevices', 'devicePath'],
  ['hostAliases', 'ip'],
  ['topologySpreadConstraints', 'topologyKey'],
]);

/** The key by which `kubectl apply` merges a list's items. Undefined for a list that it replaces whole. */
export function mergeKeyOf(resource: Resource, field: string): string | undefined {
  const own = MANIFEST_RULES[resource.id]?.mergeKeys ?? {};
  return isCustom(resource) ? undefined : Object.hasOwn(own, field) ? own[field] : MERGE_KEYS.get(field);
}

/** The fields of built-in kinds that are maps of strings or quantities. A create stores a null in one as an empty value. */
export const STRING_MAPS = [
  'labels',
  'annotations',
  'data',
  'binaryData',
  'selector',
  'matchLabels',
  'nodeSelector',
  'limits',
  'requests',
  'hard',
  'overhead',
  'podFixed',
  'capacity',
  'parameters',
  'options',
  'volumeAttributes',
];

/** These intercept requests, and would refuse the other objects while their own backend is still missing. */
export const LAST_GROUPS = ['admissionregistration.k8s.io', 'apiregistration.k8s.io'];
