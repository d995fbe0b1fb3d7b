import { cloneJson, isJsonObject, type JsonObject } from '../../base/json.ts';
import type { KubeObject, ObjectMeta, ObjectName, Resource } from '../../kube/objects.ts';
import { takeHeldSize } from '../../profiles/simulator/held-size.ts';
import { type KindId, kindIdOf, kindIdOfResource } from '../../sources/catalog.ts';
import { Pseudonyms } from './pseudonyms.ts';
import { scrub } from './scrub.ts';

const objectAt = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});
const objectsAt = (value: unknown): JsonObject[] | undefined =>
  Array.isArray(value) ? value.filter(isJsonObject) : undefined;

function pick(value: unknown, fields: string): JsonObject {
  const object = objectAt(value);
  return Object.fromEntries(fields.split(/\s+/).flatMap((field) => (field in object ? [[field, object[field]]] : [])));
}

function podSpec(spec: unknown, podName?: string): JsonObject {
  const { containers, initContainers, volumes } = objectAt(spec);
  const container = (item: JsonObject): JsonObject => ({
    ...pick(item, 'name image resources restartPolicy'),
    ports: objectsAt(item.ports)?.map((port) => pick(port, 'containerPort hostPort hostIP protocol')),
  });
  const volume = (item: JsonObject): JsonObject[] => {
    // An ephemeral volume's claim is found by the name POD-VOLUME, which pseudonyms would not add up to.
    if (item.ephemeral && podName)
      return [{ name: item.name, persistentVolumeClaim: { claimName: `${podName}-${item.name}` } }];
    const source = pick(item, 'persistentVolumeClaim awsElasticBlockStore gcePersistentDisk csi');
    return Object.keys(source).length > 0 ? [{ name: item.name, ...source }] : [];
  };
  return {
    ...pick(
      spec,
      `nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates priority
       priorityClassName preemptionPolicy runtimeClassName overhead resources resourceClaims hostNetwork os
       serviceAccountName restartPolicy terminationGracePeriodSeconds schedulingGroup workloadRef`,
    ),
    containers: objectsAt(containers)?.map(container),
    initContainers: objectsAt(initContainers)?.map(container),
    volumes: objectsAt(volumes)?.flatMap(volume),
  };
}

/** The containers' statuses are dropped, so what they say of a resize goes into the spec. */
function specAtHeldSize(pod: KubeObject): JsonObject {
  const spec = cloneJson(objectAt(pod.spec));
  takeHeldSize(spec, pod);
  return spec;
}

const whole = ({ apiVersion, kind, metadata, ...body }: KubeObject): JsonObject => body;

function controller({ spec }: KubeObject): JsonObject {
  const template = objectAt(objectAt(spec).template);
  const pod = { metadata: pick(template.metadata, 'labels'), spec: podSpec(template.spec) };
  return { spec: { ...pick(spec, 'replicas selector serviceName'), template: pod } };
}

const podGroup = ({ spec }: KubeObject): JsonObject => ({
  spec: pick(spec, 'minMember minResources scheduleTimeoutSeconds queue priorityClassName'),
});

/** What a scheduler reads of each kind. Any other kind is left out, since nothing says where its names stand. */
const bodies: Record<KindId, (object: KubeObject) => JsonObject> = {
  '/Namespace': () => ({}),
  '/ServiceAccount': () => ({}),
  '/Node': ({ spec, status }) => ({
    spec: pick(spec, 'taints unschedulable'),
    status: pick(status, 'capacity allocatable conditions images phase'),
  }),
  '/Pod': (pod) => ({
    spec: podSpec(specAtHeldSize(pod), pod.metadata.name),
    status: pick(pod.status, 'phase conditions startTime nominatedNodeName resourceClaimStatuses'),
  }),
  '/Service': ({ spec }) => ({ spec: { ...pick(spec, 'selector'), clusterIP: 'None' } }),
  '/ReplicationController': controller,
  '/PersistentVolume': whole,
  '/PersistentVolumeClaim': whole,
  'apps/ReplicaSet': controller,
  'apps/StatefulSet': controller,
  'apps/Deployment': controller,
  'apps/DaemonSet': controller,
  'node.k8s.io/RuntimeClass': whole,
  'policy/PodDisruptionBudget': ({ spec, status }) => ({
    spec,
    status: { ...objectAt(status), conditions: undefined },
  }),
  'resource.k8s.io/DeviceClass': whole,
  'resource.k8s.io/ResourceClaim': ({ spec, status }) => ({ spec, status: pick(status, 'allocation reservedFor') }),
  'resource.k8s.io/ResourceSlice': whole,
  'scheduling.k8s.io/PodGroup': ({ spec }) => ({ spec }),
  'scheduling.k8s.io/PriorityClass': whole,
  'scheduling.k8s.io/Workload': ({ spec }) => ({ spec }),
  'scheduling.volcano.sh/PodGroup': podGroup,
  'scheduling.x-k8s.io/PodGroup': podGroup,
  'storage.k8s.io/CSIDriver': ({ spec }) => ({
    spec: pick(spec, 'attachRequired storageCapacity volumeLifecycleModes'),
  }),
  'storage.k8s.io/CSINode': whole,
  'storage.k8s.io/CSIStorageCapacity': whole,
  'storage.k8s.io/StorageClass': whole,
  'storage.k8s.io/VolumeAttachment': ({ spec, status }) => ({ spec, status: pick(status, 'attached') }),
};

/** Annotations that a scheduler, an autoscaler or admission reads. The others are dropped. */
const keptAnnotations = [
  'cluster-autoscaler.kubernetes.io/safe-to-evict',
  'kubernetes.io/config.mirror',
  'pv.kubernetes.io/bind-completed',
  'pv.kubernetes.io/bound-by-controller',
  'scheduling.k8s.io/group-name',
  'storageclass.kubernetes.io/is-default-class',
  'volume.beta.kubernetes.io/storage-class',
  'volume.kubernetes.io/selected-node',
];

/** Reduces objects to what a scheduler reads, with a pseudonym for every name in it. */
export class Anonymizer {
  readonly #names: Pseudonyms;

  constructor(key: string) {
    this.#names = new Pseudonyms(key);
  }

  knows(resource: Resource): boolean {
    return Object.hasOwn(bodies, kindIdOfResource(resource));
  }

  text(text: string): string {
    return this.#names.of(text);
  }

  name({ namespace, name }: ObjectName): ObjectName {
    return { name: this.text(name), ...(namespace && { namespace: this.text(namespace) }) };
  }

  /** `managedFields` must have been reduced to those that name nothing. */
  object(object: KubeObject): KubeObject {
    const { apiVersion, kind, metadata: original } = object;
    const body = bodies[kindIdOf(object)]?.(object) ?? {};
    const owners = original.ownerReferences?.filter(
      (owner) => kind !== 'PersistentVolumeClaim' || owner.kind !== 'Pod',
    );
    const named = {
      ...pick(original, 'name namespace uid labels creationTimestamp deletionTimestamp generation'),
      ownerReferences: owners,
    };
    const metadata = scrub(named, 'metadata', this.#names) as ObjectMeta;
    const annotations = Object.entries(pick(original.annotations, keptAnnotations.join(' ')));
    if (annotations.length > 0)
      metadata.annotations = Object.fromEntries(annotations.map(([key, value]) => [key, this.text(String(value))]));
    metadata.resourceVersion = original.resourceVersion;
    metadata.managedFields = original.managedFields?.map((entry) => ({
      ...entry,
      manager: this.text(entry.manager ?? ''),
    }));
    return { apiVersion, kind, metadata, ...(scrub(body, '', this.#names) as JsonObject) };
  }
}
