import { isJsonObject } from '../base/json.ts';
import { type Key, type KubeObject, keyOf, type Ref } from '../kube/objects.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import { idOfRef } from '../plan/needs.ts';
import { isClusterMade } from '../profiles/common/cluster-made.ts';
import { podSpec } from '../profiles/common/pod-types.ts';
import { namedAt, podNeeds } from '../profiles/standby/pod-needs.ts';
import type { KindRule } from '../profiles/types.ts';
import { objectsIn } from '../rules/shape/pod-templates.ts';
import { WORKLOAD_RESOURCES, type Workload } from './workloads.ts';

/** One thing that a copy names. */
export interface Reference {
  from: { resource: string; key: Key };
  to: Ref;
  /**
   * The copy cannot work without it. Otherwise its absence matters only where the source has it, as with an optional
   * Secret, or a binding to a role that was deleted long ago.
   */
  isRequired: boolean;
  /** The keys that a required Secret or ConfigMap must have. */
  keys?: string[];
}

const INGRESS_BACKENDS = ['spec.defaultBackend.service.name', 'spec.rules.*.http.paths.*.backend.service.name'];

/** Everything that a copy, as it will be after promotion, names. Of a workload that starts no Pod, nothing. */
export function referencesOf(resource: string, rule: KindRule, promoted: KubeObject, workload?: Workload): Reference[] {
  const isIdle = workload ? workload.replicas === 0 : WORKLOAD_RESOURCES.includes(resource);
  if (isIdle) return [];
  const { namespace } = promoted.metadata;
  const from = { resource, key: keyOf(promoted.metadata) };
  const found = new Map<string, Reference>();
  const add = (refs: Ref[], isRequired: boolean): void => {
    for (const { resource, namespace, name } of refs) {
      const to = { resource, namespace, name };
      if (!isClusterMade({ id: resource }, { namespace, name })) found.set(idOfRef(to), { from, to, isRequired });
    }
  };
  add(rule.needs?.(promoted) ?? [], false);
  if (resource === 'ingresses.networking.k8s.io')
    add(namedAt(promoted, INGRESS_BACKENDS, 'services', namespace), false);
  if (resource === DEFINITIONS) add(conversionBackendOf(promoted), true);
  if (!workload) return [...found.values()];

  // A kubelet does without a pull secret, and a StatefulSet's controller makes the claims that its Pods lack.
  const { imagePullSecrets: _, ...spec } = podSpec(workload.pod);
  const ownClaims = objectsIn((promoted.spec as { volumeClaimTemplates?: unknown }).volumeClaimTemplates).length;
  const required = { spec: withoutOptional({ ...spec, volumes: spec.volumes?.slice(ownClaims) }) };
  add(namedAt(workload.pod, ['spec.imagePullSecrets.*.name'], 'secrets', namespace), false);
  add(podNeeds(required, 'spec', namespace), true);
  for (const { key, ...to } of keysUsed(required)) {
    const reference = found.get(idOfRef({ ...to, namespace }));
    if (reference && !reference.keys?.includes(key)) reference.keys = [...(reference.keys ?? []), key];
  }
  return [...found.values()];
}

/** The keys of a Secret or a ConfigMap. */
export const dataKeysOf = ({ data, binaryData }: KubeObject): string[] =>
  [data, binaryData].flatMap((it) => Object.keys(it ?? {}));

function conversionBackendOf({ spec }: KubeObject): Ref[] {
  const { conversion } = spec as { conversion?: { webhook?: { clientConfig?: { service?: Omit<Ref, 'resource'> } } } };
  const service = conversion?.webhook?.clientConfig?.service;
  return service ? [{ ...service, resource: 'services' }] : [];
}

function withoutOptional(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutOptional);
  if (!isJsonObject(value)) return value;
  if (value.optional === true) return undefined;
  return Object.fromEntries(Object.entries(value).map(([field, item]) => [field, withoutOptional(item)]));
}

/** The fields of a Pod that pick keys, from `env` and from volumes, projected or not. */
const PICKERS = new Map([
  ['secretKeyRef', 'secrets'],
  ['secret', 'secrets'],
  ['configMapKeyRef', 'configmaps'],
  ['configMap', 'configmaps'],
]);

function keysUsed(value: unknown): Array<{ resource: string; name: string; key: string }> {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([field, item]) => {
    const resource = PICKERS.get(field);
    if (!resource || !isJsonObject(item)) return keysUsed(item);
    const name = String(item.secretName ?? item.name);
    return [item, ...objectsIn(item.items)].flatMap(({ key }) =>
      typeof key === 'string' ? { resource, name, key } : [],
    );
  });
}
