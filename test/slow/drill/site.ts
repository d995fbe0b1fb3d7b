// One cluster of the drill: a real control plane with its controllers, and in this process what its Nodes would do.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  deployment,
  eventually,
  forThisTest,
  type Json,
  node,
  type OwnPlane,
  ownerReference,
  privatePlane,
} from '../../local/index.ts';

const CONTROLLERS = ['deployment', 'replicaset', 'serviceaccount', 'garbagecollector', 'namespace', 'resourcequota'];
const NODE = 'machine';
const TURN_MS = 200;

export const OPERATOR = 'ops/operator';

const appOf = ({ metadata }: Json) => `${metadata.namespace}/${metadata.labels?.app}`;

export class Site {
  readonly plane: OwnPlane;
  /** Each app that had a Pod here and one in the other site at the same moment. */
  readonly overlaps = new Set<string>();
  readonly everRan = new Set<string>();
  other?: Site;
  /** The app of each Pod that counts as running, by UID: from its creation until it is gone. */
  readonly #pods = new Map<string, string>();
  #watch?: { stop(): unknown };
  #machines?: { isOn: boolean; done: Promise<void> };

  constructor(plane: OwnPlane) {
    this.plane = plane;
  }

  static async start(serviceCidr: string) {
    const site = new Site(await privatePlane({ serviceCidr }));
    await Promise.all([site.plane.createNode(node(NODE)), site.plane.startControllers(CONTROLLERS)]);
    await site.startMachines();
    return forThisTest(site);
  }

  get running(): string[] {
    return [...new Set(this.#pods.values())].sort();
  }

  /** From now on, every Pod that is there or comes counts as running. */
  async startMachines() {
    // What was deleted while the machines were off never starts again.
    await this.#playKubelet();
    // The watch starts from a consistent list, since the server's cache may still have the Pods that were just deleted.
    const { metadata, items } = await this.plane.get('/api/v1/pods');
    const see = ({ type, object }: Json) => {
      if (type === 'ERROR') return;
      if (type === 'DELETED') return void this.#pods.delete(object.metadata.uid);
      const app = appOf(object);
      this.#pods.set(object.metadata.uid, app);
      this.everRan.add(app);
      if (this.other?.running.includes(app)) this.overlaps.add(app);
    };
    for (const object of items) see({ type: 'ADDED', object });
    const watch = await this.plane.watch(`/api/v1/pods?resourceVersion=${metadata.resourceVersion}`, see);
    const machines = { isOn: true, done: Promise.resolve() };
    // A watch that ended early would prove nothing.
    void watch.ended.then(() => machines.isOn && this.overlaps.add('(unknown, since the watch ended)'));
    this.#watch = watch;
    machines.done = (async () => {
      for (; machines.isOn; await sleep(TURN_MS)) {
        // As a real one would, it tries again after a conflict or a webhook's refusal.
        await this.#playKubelet().catch(() => {});
        if (this.running.includes(OPERATOR)) await this.#playOperator().catch(() => {});
      }
    })();
    this.#machines = machines;
  }

  async stop() {
    if (this.#machines) this.#machines.isOn = false;
    await this.#machines?.done;
    await this.#watch?.stop();
    this.#pods.clear();
  }

  /** The whole site goes dark. */
  async die() {
    await this.stop();
    await this.plane.stopComponents();
    await this.plane.stopApiServer();
  }

  /** Its control plane comes back. Its machines stay off. */
  async recover() {
    await this.plane.startApiServer();
    await this.plane.startControllers(CONTROLLERS);
  }

  untilRunning(apps: string[], among = (_: string) => true) {
    return eventually(() => {
      const running = this.running.filter(among);
      if (String(running) !== String(apps)) throw new Error(`it runs [${running}], not [${apps}]`);
    });
  }

  async #playKubelet() {
    for (const pod of await this.plane.list('/api/v1/pods')) {
      if (pod.metadata.deletionTimestamp) await this.plane.delete(pod);
      else if (!pod.spec.nodeName) await this.plane.bind(pod, NODE);
      else if (pod.status.phase !== 'Running')
        await this.plane.patchStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
    }
  }

  /** Runs each Widget as a Deployment of its size, and reports when that is ready. */
  async #playOperator() {
    for (const widget of await this.plane.list('/apis/example.com/v1/widgets')) {
      const { namespace, name } = widget.metadata;
      const spec = { replicas: widget.spec.size };
      const wanted = deployment(`${namespace}/${name}`, {
        metadata: { ownerReferences: [ownerReference(widget)] },
        spec,
      });
      const made = (await this.plane.find(wanted)) ?? (await this.plane.create(wanted));
      if (made.spec.replicas !== spec.replicas) await this.plane.patch(made, { spec });
      const status = made.status.readyReplicas === spec.replicas ? 'True' : 'False';
      if (widget.status?.conditions[0].status !== status)
        await this.plane.patchStatus(widget, { conditions: [{ type: 'Ready', status }] });
    }
  }
}
