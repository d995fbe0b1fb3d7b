import { SyncError } from '../../base/errors.ts';
import { type Key, type KubeObject, keyOf } from '../../kube/objects.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import { RESOURCE_CLAIMS } from '../../profiles/common/pods.ts';
import { claimSpec, STORAGE_CLASSES } from '../../profiles/common/volumes.ts';
import { nativeGangOf } from '../../profiles/simulator/gangs.ts';
import { SPREADING_RESOURCES, spreadingNeeds } from '../../profiles/simulator/spreading.ts';
import { volumeClaimsOf } from './pod-body.ts';

const CLAIMS = 'persistentvolumeclaims';
/** Without these, Pods are still placed, but perhaps elsewhere. */
const EFFECTS = new Map(SPREADING_RESOURCES.map((id) => [id, 'the scheduler does not spread their Pods by default']));

/** Finds the kinds that an input's Pods need, and that it holds no object of. */
export class Lacks {
  /** For each resource, an object that needs it. */
  readonly #needed = new Map<string, string>([['nodes', 'Pods']]);
  readonly #held = new Set<string>();
  readonly #usedClaims = new Set<Key>();
  readonly #claimNeeds = new Map<Key, string>();

  pod(body: KubeObject, source: KubeObject): void {
    const { namespace } = body.metadata;
    const { resourceClaims, affinity } = podSpec(body);
    const claims = volumeClaimsOf(body);
    const needs = [
      ...(claims.length > 0 ? [CLAIMS] : []),
      ...(resourceClaims?.length
        ? [RESOURCE_CLAIMS, 'resourceslices.resource.k8s.io', 'deviceclasses.resource.k8s.io']
        : []),
      ...(/"namespaceSelector":\{"/.test(JSON.stringify(affinity ?? {})) ? ['namespaces'] : []),
      ...[...spreadingNeeds(source), nativeGangOf(body) ?? []].flat().map(({ resource }) => resource),
    ];
    for (const resource of needs) this.#need(resource, `Pods such as ${keyOf(body.metadata)}`);
    for (const name of claims) this.#usedClaims.add(keyOf({ namespace, name }));
  }

  object(resource: string, object: KubeObject): void {
    this.#held.add(resource);
    if (resource !== CLAIMS) return;
    const { volumeName, storageClassName } = claimSpec(object);
    const need = volumeName ? 'persistentvolumes' : storageClassName && STORAGE_CLASSES;
    if (need) this.#claimNeeds.set(keyOf(object.metadata), need);
  }

  /** Throws where Pods could not be placed for such a lack alone, and returns a note on each other one. */
  check(input: string): string[] {
    for (const [key, need] of this.#claimNeeds)
      if (this.#usedClaims.has(key)) this.#need(need, `claims such as ${key}`);
    const lacking = [...this.#needed].filter(([resource]) => !this.#held.has(resource));
    const grave = lacking.filter(([resource]) => !EFFECTS.has(resource));
    if (grave.length === 0) return lacking.map(([id]) => `the input holds no ${id}, so ${EFFECTS.get(id)}`);
    const kinds = grave.flatMap(([id]) => (id === CLAIMS ? [id, 'persistentvolumes', STORAGE_CLASSES] : [id]));
    throw new SyncError({
      object: input,
      cause: grave.map(([id, user]) => `it holds no ${id}, which its ${user} need`).join('; '),
      remedy: `add them, as with "kubectl get ${[...new Set(kinds)].join(',')} -A -o yaml", or give the cluster's kubeconfig`,
    });
  }

  #need(resource: string, user: string): void {
    if (!this.#needed.has(resource)) this.#needed.set(resource, user);
  }
}
