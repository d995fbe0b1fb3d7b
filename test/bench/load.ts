// The objects that the benchmark copies.
import type { Json } from '../local/api.ts';
import * as make from '../local/builders.ts';
import type { Plane } from '../local/plane.ts';
import { eventually, inParallel } from '../local/wait.ts';

export const PODS_PER_WORKLOAD = 100;
const NAMESPACES = 10;

// Names have a fixed width, so that one Pod can be turned into another even in its binary encoding.
const digits = (index: number, width: number) => String(index).padStart(width, '0');
const uid = (kind: number, index: number) => `0000000${kind}-0000-4000-8000-${digits(index, 12)}`;
const range = (length: number) => Array.from({ length }, (_, index) => index);

export interface Size {
  pods: number;
  nodes: number;
}

function namesOf(index: number, { nodes }: Size) {
  const workload = Math.floor(index / PODS_PER_WORKLOAD);
  return {
    namespace: `team-${digits(workload % NAMESPACES, 2)}`,
    app: `app-${digits(workload, 5)}`,
    suffix: `p${digits(index, 7)}`,
    node: `node-${digits(index % nodes, 5)}`,
    ownerUid: uid(1, workload),
    uid: uid(2, index),
  };
}

export function podName(index: number) {
  const { namespace, app, suffix } = namesOf(index, { pods: 0, nodes: 1 });
  return { namespace, name: `${app}-${suffix}`, path: `/api/v1/namespaces/${namespace}/pods/${app}-${suffix}` };
}

function podTemplate(app: string) {
  const probe = { httpGet: { path: '/healthz', port: 8080 }, periodSeconds: 10 };
  const env = { LOG_LEVEL: 'info', DATABASE_URL: `postgres://${app}@db.example.com:5432/main` };
  const container = {
    name: 'app',
    image: `registry.example.com/shop/${app}:1.42.0`,
    ports: [{ name: 'http', containerPort: 8080 }],
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: probe,
  };
  return { metadata: { labels: { app, tier: 'web' } }, spec: { containers: [container] } };
}

function runningStatus() {
  const since = '2025-01-01T00:00:00Z';
  const conditions = ['Initialized', 'Ready', 'PodScheduled'].map((type) => ({
    type,
    status: 'True',
    lastTransitionTime: since,
  }));
  const container = {
    name: 'app',
    ready: true,
    restartCount: 0,
    image: 'app',
    imageID: '',
    state: { running: { startedAt: since } },
  };
  return { phase: 'Running', conditions, podIP: '10.1.0.1', startTime: since, containerStatuses: [container] };
}

/** The Namespaces, ServiceAccounts, Nodes and ReplicaSets that the Pods refer to. */
export function surroundings(size: Size) {
  const workloads = range(Math.ceil(size.pods / PODS_PER_WORKLOAD)).map((each) =>
    namesOf(each * PODS_PER_WORKLOAD, size),
  );
  const namespaces = [...new Set(workloads.map(({ namespace }) => namespace))];
  return {
    namespaces: namespaces.map((name) => make.namespace(name)),
    serviceaccounts: namespaces.map((name) => make.serviceAccount(`${name}/default`)),
    nodes: range(size.nodes).map((index) => make.node(namesOf(index, size).node)),
    replicasets: workloads.map(({ namespace, app, ownerUid }) => ({
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { namespace, name: app, uid: ownerUid },
      spec: { replicas: PODS_PER_WORKLOAD, selector: { matchLabels: { app } }, template: podTemplate(app) },
    })),
  };
}

/** Creates what admission demands of a Pod. */
export async function prepareForPods(plane: Plane, size: Size) {
  const { namespaces, serviceaccounts } = surroundings(size);
  await plane.createAll(namespaces, serviceaccounts);
}

/** Makes any number of Pods out of one that a real API server has created, bound and given a status. */
export class PodMould {
  /** A Node's status as a server stores it, with the defaults that a recording of a real cluster has. */
  readonly nodeStatus: Json;
  readonly #json: string;
  readonly #stored: string;
  readonly #names: ReturnType<typeof namesOf>;

  private constructor(pod: Json, stored: string, nodeStatus: Json) {
    this.nodeStatus = nodeStatus;
    this.#json = JSON.stringify(pod);
    this.#stored = Buffer.from(stored, 'base64').toString('latin1');
    this.#names = { ...namesOf(0, { pods: 1, nodes: 1 }), uid: pod.metadata.uid };
  }

  /** Leaves the plane reset. */
  static async cast(plane: Plane) {
    const size = { pods: 1, nodes: 1 };
    const { namespace, app, node } = namesOf(0, size);
    const { name, path } = podName(0);
    await prepareForPods(plane, size);
    const ownerReferences = surroundings(size).replicasets.map(make.ownerReference);
    const body = make.merge(podTemplate(app), { metadata: { name, namespace, ownerReferences } });
    await eventually(() =>
      plane.create(`/api/v1/namespaces/${namespace}/pods?fieldManager=kube-controller-manager`, body),
    );
    await plane.bind(await plane.get(path), node);
    const pod = await plane.patch(`${path}/status?fieldManager=kubelet`, { status: runningStatus() });
    const stored = (await plane.etcd.contents())[`/registry/pods/${namespace}/${name}`] as string;
    const { status } = await plane.create(make.node(node));
    await plane.reset();
    return new PodMould(pod, stored, status);
  }

  get bytes() {
    return this.#json.length;
  }

  #fill(text: string, names: ReturnType<typeof namesOf>) {
    return Object.entries(this.#names).reduce(
      (filled, [key, old]) => filled.replaceAll(old, names[key as keyof typeof names]),
      text,
    );
  }

  pod(index: number, size: Size): Json {
    return JSON.parse(this.#fill(this.#json, namesOf(index, size)));
  }

  /** Puts the whole load into a real cluster. Pods go straight into etcd. */
  async seed(plane: Plane, size: Size) {
    const { nodes, replicasets } = surroundings(size);
    await prepareForPods(plane, size);
    await inParallel(nodes, 8, (node) => plane.createNode(node));
    for (const [workload, replicaSet] of replicasets.entries()) {
      const ownerUid = (await plane.create(replicaSet)).metadata.uid;
      const first = workload * PODS_PER_WORKLOAD;
      const entries = range(Math.min(PODS_PER_WORKLOAD, size.pods - first)).map((offset) => {
        const { namespace, name } = podName(first + offset);
        const stored = this.#fill(this.#stored, { ...namesOf(first + offset, size), ownerUid });
        return [`/registry/pods/${namespace}/${name}`, Buffer.from(stored, 'latin1').toString('base64')];
      });
      await plane.etcd.putAll(Object.fromEntries(entries));
    }
    // Version 0 is answered from the API server's cache, which must have caught up before anything is timed.
    await eventually(() => plane.get(`${podName(size.pods - 1).path}?resourceVersion=0`), { timeoutMs: 300_000 });
  }
}
