import { createHash } from 'node:crypto';
import { isJsonObject } from '../base/json.ts';
import type { Discovery } from '../kube/api.ts';
import { describeResource } from '../kube/discovery.ts';
import { apiVersionOf, groupOf, type KubeObject, keyOf, type Resource } from '../kube/objects.ts';

/** `apps/Deployment`: a kind, whatever its version. */
export type KindId = string;

export function kindIdOf({ apiVersion, kind }: { apiVersion: string; kind: string }): KindId {
  return `${groupOf(apiVersion)}/${kind}`;
}

export function kindIdOfResource({ group, kind }: Resource): KindId {
  return `${group}/${kind}`;
}

/** What a file cannot say about its kinds, for when there is no cluster to ask: `*` for no namespace, and a short name. */
const builtInKinds: Record<string, string> = {
  v1: '*Namespace:ns *Node:no *PersistentVolume:pv ConfigMap:cm Endpoints:ep LimitRange:limits PersistentVolumeClaim:pvc Pod:po ReplicationController:rc ResourceQuota:quota Secret Service:svc ServiceAccount:sa',
  'apiextensions.k8s.io/v1': '*CustomResourceDefinition:crd',
  'apps/v1': 'DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts',
  'batch/v1': 'CronJob:cj Job',
  'networking.k8s.io/v1': '*IngressClass Ingress:ing NetworkPolicy:netpol',
  'node.k8s.io/v1': '*RuntimeClass',
  'policy/v1': 'PodDisruptionBudget:pdb',
  'rbac.authorization.k8s.io/v1': '*ClusterRole *ClusterRoleBinding Role RoleBinding',
  'scheduling.k8s.io/v1': '*PriorityClass:pc',
  'storage.k8s.io/v1': '*CSIDriver *CSINode *StorageClass:sc *VolumeAttachment CSIStorageCapacity',
};

function describe(apiVersion: string, kind: string, namespaced: boolean, plural = pluralOf(kind)): Resource {
  const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
  const verbs = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];
  return describeResource(groupOf(apiVersion), version, [], { name: plural, kind, namespaced, verbs });
}

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (word === 'endpoints') return word;
  return /(s|x|ch|sh)$/.test(word) ? `${word}es` : `${word.replace(/(?<![aeiou])y$/, 'ie')}s`;
}

/** A UID that depends on nothing but its seed, so that every process gives an object the same one. */
export function uidFrom(seed: string): string {
  const hex = createHash('sha256').update(seed).digest('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

/** Discovery for a source without an API server: the target's where there is one, and what the objects show. */
export class Catalog {
  #borrowed: Discovery = {
    resources: Object.entries(builtInKinds).flatMap(([apiVersion, kinds]) =>
      kinds.split(' ').map((entry) => {
        const [kind = '', ...shortNames] = entry.replace('*', '').split(':');
        return { ...describe(apiVersion, kind, !entry.startsWith('*')), shortNames };
      }),
    ),
    unavailable: new Map(),
  };
  #known = new Map(this.#borrowed.resources.map((resource) => [kindIdOfResource(resource), resource]));
  readonly #defined = new Map<KindId, Resource>();

  borrow(discovery: Discovery): void {
    this.#borrowed = discovery;
    for (const resource of discovery.resources) this.#known.set(kindIdOfResource(resource), resource);
  }

  /** Takes a custom kind's plural and scope from its definition. Any other object is ignored. */
  learn({ apiVersion, kind, spec }: KubeObject): void {
    if (kind !== 'CustomResourceDefinition' || groupOf(apiVersion) !== 'apiextensions.k8s.io') return;
    if (!isJsonObject(spec) || !isJsonObject(spec.names) || !Array.isArray(spec.versions)) return;
    const version: unknown = spec.versions.filter(isJsonObject).find(({ storage }) => storage)?.name;
    const { kind: defined, plural } = spec.names;
    const resource = describe(`${spec.group}/${version}`, String(defined), spec.scope !== 'Cluster', String(plural));
    this.#defined.set(kindIdOfResource(resource), resource);
  }

  /** Why a kind cannot be meant as it is written. Taken for a new one, it would prune the objects of the real one. */
  faultOf(object: KubeObject): string | undefined {
    const kind = kindIdOf(object);
    if (this.#known.has(kind) || this.#defined.has(kind)) return undefined;
    const { id, group } = this.#resourceOf(object);
    const letters = (text: string): string => text.normalize('NFKC').replace(/\W/g, '').toLowerCase();
    const meant = [...this.#defined.values(), ...this.#known.values()].find(
      (known) =>
        known.id === id || (letters(known.kind) === letters(object.kind) && (group === '' || group === known.group)),
    );
    return (
      meant &&
      `there is no kind "${object.kind}" in ${object.apiVersion}, but there is ${meant.kind} in ${apiVersionOf(meant)}`
    );
  }

  /** Gives an object the namespace that kubectl would, and the owner UIDs that `defaultUid` gives. */
  complete(object: KubeObject): void {
    const { metadata } = object;
    for (const field of Object.keys(metadata)) if (metadata[field] === null) delete metadata[field];
    if (this.#resourceOf(object).namespaced) metadata.namespace ||= 'default';
    else delete metadata.namespace;
    const owners = metadata.ownerReferences?.filter(({ uid }) => !uid) ?? [];
    for (const owner of owners) {
      const named = { apiVersion: String(owner.apiVersion), kind: String(owner.kind), metadata };
      const namespace = this.#resourceOf(named).namespaced ? metadata.namespace : undefined;
      owner.uid = defaultUid({ ...named, metadata: { name: owner.name, namespace } });
    }
  }

  /** Nothing converts between versions here, so a kind that has objects is served in their version alone. */
  discovery(samples: KubeObject[]): Discovery {
    const resources = samples.map((object) => {
      const resource = this.#resourceOf(object);
      const served = this.#borrowed.resources.find(
        (other) => other.id === resource.id && apiVersionOf(other) === object.apiVersion,
      );
      return served ?? describe(object.apiVersion, object.kind, resource.namespaced, resource.plural);
    });
    const present = new Set(resources.map(kindIdOfResource));
    const absent = this.#borrowed.resources.filter((resource) => !present.has(kindIdOfResource(resource)));
    const described = new Set([...present, ...absent.map(kindIdOfResource)]);
    const defined = [...this.#defined].flatMap(([kind, resource]) => (described.has(kind) ? [] : [resource]));
    return { resources: [...resources, ...absent, ...defined], unavailable: new Map(this.#borrowed.unavailable) };
  }

  #resourceOf(object: KubeObject): Resource {
    const kind = kindIdOf(object);
    const known = this.#defined.get(kind) ?? this.#known.get(kind);
    return known ?? describe(object.apiVersion, object.kind, Boolean(object.metadata.namespace));
  }
}

export function defaultUid(object: KubeObject): string {
  return uidFrom(`${kindIdOf(object)} ${keyOf(object.metadata)}`);
}
