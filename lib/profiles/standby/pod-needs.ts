import { isJsonObject } from '../../base/json.ts';
import type { Need } from '../types.ts';

const containers = (path: string): string[] => [`containers.*.${path}`, `initContainers.*.${path}`];

/** For each resource, where a Pod's spec names one. `*` is every item of a list, or every kind of volume. */
const NAMESPACED = {
  serviceaccounts: ['serviceAccountName'],
  configmaps: [
    'volumes.*.configMap.name',
    'volumes.*.projected.sources.*.configMap.name',
    ...containers('envFrom.*.configMapRef.name'),
    ...containers('env.*.valueFrom.configMapKeyRef.name'),
  ],
  secrets: [
    'imagePullSecrets.*.name',
    'volumes.*.*.secretName',
    'volumes.*.*.secretRef.name',
    'volumes.*.csi.nodePublishSecretRef.name',
    'volumes.*.projected.sources.*.secret.name',
    ...containers('envFrom.*.secretRef.name'),
    ...containers('env.*.valueFrom.secretKeyRef.name'),
  ],
  persistentvolumeclaims: ['volumes.*.persistentVolumeClaim.claimName'],
  'resourceclaims.resource.k8s.io': ['resourceClaims.*.resourceClaimName'],
  'resourceclaimtemplates.resource.k8s.io': ['resourceClaims.*.resourceClaimTemplateName'],
};

const CLUSTER_WIDE = {
  'priorityclasses.scheduling.k8s.io': ['priorityClassName'],
  'runtimeclasses.node.k8s.io': ['runtimeClassName'],
  'storageclasses.storage.k8s.io': ['volumes.*.ephemeral.volumeClaimTemplate.spec.storageClassName'],
};

export const POD_NEEDS_RESOURCES = [...Object.keys(NAMESPACED), ...Object.keys(CLUSTER_WIDE)];

export function valuesAt(value: unknown, [step, ...rest]: string[]): unknown[] {
  if (step === undefined) return [value];
  if (typeof value !== 'object' || value === null) return [];
  if (step === '*') return Object.values(value).flatMap((item) => valuesAt(item, rest));
  return isJsonObject(value) ? valuesAt(value[step], rest) : [];
}

/** The objects of one resource that `root` names at these dotted paths. */
export function namedAt(root: unknown, paths: string[], resource: string, namespace?: string): Need[] {
  const names = new Set(paths.flatMap((path) => valuesAt(root, path.split('.'))));
  return [...names].flatMap((name) => (typeof name === 'string' && name ? [{ resource, namespace, name }] : []));
}

/** Everything without which the Pods of the spec at `path` could not start. */
export function podNeeds(root: unknown, path: string, namespace: string | undefined): Need[] {
  const [spec] = valuesAt(root, path.split('.'));
  return [
    ...Object.entries(NAMESPACED).flatMap(([resource, paths]) => namedAt(spec, paths, resource, namespace)),
    ...Object.entries(CLUSTER_WIDE).flatMap(([resource, paths]) => namedAt(spec, paths, resource)),
  ];
}
