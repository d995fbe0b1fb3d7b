import type { JsonObject } from '../base/json.ts';
import { type Key, type KubeObject, keyOf, type ObjectMeta } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { type Container, isFinished as hasEnded, type PodSpec, podSpec } from '../profiles/common/pod-types.ts';
import { isFinished } from '../profiles/standby/holds.ts';
import { objectsIn } from '../rules/shape/pod-templates.ts';

/** An object that would run Pods after promotion. */
export interface Workload {
  resource: string;
  key: Key;
  /** One of its Pods, as its controller would send it. */
  pod: KubeObject;
  /** `each-node`: one on every Node that suits it. */
  replicas: number | 'each-node';
  /** `batch` Pods can take turns, so each needs room only by itself. A `bare` Pod exists already. */
  runs: 'replicas' | 'batch' | 'bare';
  /** `namespace/Kind/name`, by which its Pods that already run are counted. */
  id: string;
}

interface Template {
  metadata?: Partial<ObjectMeta>;
  spec?: PodSpec;
}

interface Spec {
  replicas?: number;
  suspend?: boolean;
  template?: Template;
  jobTemplate?: { spec?: Spec };
  volumeClaimTemplates?: KubeObject[];
}

type Shape = Pick<Workload, 'replicas' | 'runs'> & {
  template?: Template;
  /** The apiVersion and kind of the Pods' owner, where that is not the object itself. */
  owner?: [string, string];
};

const replicated = ({ template, replicas = 1 }: Spec): Shape => ({ template, replicas, runs: 'replicas' });
const batch = (spec: Spec, template?: Template): Shape => ({ template, replicas: spec.suspend ? 0 : 1, runs: 'batch' });

// The DaemonSet controller adds these to its Pods.
const DAEMON_TOLERATIONS = [
  ...['not-ready', 'unreachable'].map((name) => [name, 'NoExecute']),
  ...['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'].map((name) => [name, 'NoSchedule']),
].map(([name, effect]) => ({ key: `node.kubernetes.io/${name}`, operator: 'Exists', effect }));

const SHAPES: Record<string, (spec: Spec, object: KubeObject) => Shape> = {
  'deployments.apps': (spec) => ({ ...replicated(spec), owner: ['apps/v1', 'ReplicaSet'] }),
  'replicasets.apps': replicated,
  replicationcontrollers: replicated,
  'statefulsets.apps': replicated,
  'daemonsets.apps': ({ template }) => {
    const tolerations = [...(template?.spec?.tolerations ?? []), ...DAEMON_TOLERATIONS];
    return {
      template: { ...template, spec: { ...template?.spec, tolerations } },
      replicas: 'each-node',
      runs: 'replicas',
    };
  },
  'jobs.batch': (spec) => batch(spec, spec.template),
  'cronjobs.batch': (spec) => ({ ...batch(spec, spec.jobTemplate?.spec?.template), owner: ['batch/v1', 'Job'] }),
  pods: (_, pod) => ({
    template: { metadata: pod.metadata, spec: podSpec(pod) },
    replicas: hasEnded(pod) ? 0 : 1,
    runs: 'bare',
  }),
};

/** The resources whose objects make Pods, or are Pods. */
export const WORKLOAD_RESOURCES = Object.keys(SHAPES);

/** A custom object that is laid out as a Deployment is, such as a Rollout. A template without images is only a patch. */
function customShape(resource: string, spec: Spec): Shape | undefined {
  const containers = objectsIn(spec.template?.spec?.containers);
  const isWhole = containers.length > 0 && containers.every(({ name, image }) => name && image);
  const isCustom = !isBuiltInGroup(resource.split('.').slice(1).join('.'));
  return isCustom && isWhole && typeof (spec.replicas ?? 1) === 'number' ? replicated(spec) : undefined;
}

/** Undefined for an object that makes no Pods. One that is scaled to zero or suspended has 0 replicas. */
export function workloadOf(resource: string, object: KubeObject): Workload | undefined {
  const spec = (object.spec ?? {}) as Spec;
  const shape = SHAPES[resource]?.(spec, object) ?? customShape(resource, spec);
  if (!shape?.template?.spec || isFinished(object)) return undefined;
  const { namespace, name, uid = '00000000-0000-0000-0000-000000000000' } = object.metadata;
  const { template, replicas, runs, owner: [apiVersion, kind] = [object.apiVersion, object.kind] } = shape;
  const metadata = {
    namespace,
    // Not a generated name: a refusal that quotes it must read the same each time.
    name: `${name.slice(0, 40).replace(/[.-]+$/, '')}-readiness`,
    labels: template.metadata?.labels,
    annotations: template.metadata?.annotations,
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: withClaims(template.spec ?? {}, spec, name) };
  return { resource, key: keyOf(object.metadata), pod, replicas, runs, id: `${namespace}/${object.kind}/${name}` };
}

/** The claims of a StatefulSet's first Pod, which its controller makes where they are missing. */
export function firstClaimsOf({ spec, metadata: { name, namespace } }: KubeObject): KubeObject[] {
  const templates = objectsIn((spec as Spec | undefined)?.volumeClaimTemplates) as KubeObject[];
  return templates.map((claim) => ({ ...claim, metadata: { namespace, name: `${claim.metadata?.name}-${name}-0` } }));
}

function withClaims(pod: PodSpec, { volumeClaimTemplates }: Spec, set: string): PodSpec {
  const claims = (objectsIn(volumeClaimTemplates) as KubeObject[]).map(({ metadata }) => ({
    name: metadata?.name,
    persistentVolumeClaim: { claimName: `${metadata?.name}-${set}-0` },
  }));
  if (claims.length === 0) return pod;
  const others = (pod.volumes ?? []).filter(({ name }) => !claims.some((claim) => claim.name === name));
  return { ...pod, volumes: [...claims, ...others] };
}

/** The `id` of each workload that a Pod may belong to. */
export function workloadIdsOf({ kind, metadata }: KubeObject): string[] {
  const { namespace, name, labels, ownerReferences } = metadata;
  const owner = ownerReferences?.find(({ controller }) => controller) ?? { kind, name };
  const own = `${namespace}/${owner.kind}/${owner.name}`;
  const hash = labels?.['pod-template-hash'];
  return hash ? [own, `${namespace}/Deployment/${owner.name.slice(0, -hash.length - 1)}`] : [own];
}

const SCHEDULED_BY = [
  'nodeName',
  'nodeSelector',
  'affinity',
  'tolerations',
  'topologySpreadConstraints',
  'priority',
  'priorityClassName',
  'preemptionPolicy',
  'overhead',
  'resources',
  'hostNetwork',
  'activeDeadlineSeconds',
];

/** Only what a scheduler or a quota reads of a Pod, with the API server's default of a request: the limit. */
export function slimPod(pod: KubeObject): KubeObject {
  const { namespace, name, labels, ownerReferences } = pod.metadata;
  const whole = podSpec(pod);
  const slim = ({ name, image, ports, restartPolicy, resources: { limits, requests } = {} }: Container) => ({
    name,
    image,
    restartPolicy,
    ports: ports?.filter(({ hostPort }) => hostPort || whole.hostNetwork),
    resources: { limits, requests: { ...limits, ...requests } },
  });
  const spec: JsonObject = { containers: whole.containers?.map(slim), initContainers: whole.initContainers?.map(slim) };
  for (const field of SCHEDULED_BY) if (whole[field] !== undefined) spec[field] = whole[field];
  return { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name, labels, ownerReferences }, spec };
}
