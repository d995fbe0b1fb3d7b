import type { Outcome } from '../../apply/outcome.ts';
import { SyncError } from '../../base/errors.ts';
import type { SyncEvent, WindowControl } from '../../engine/types.ts';
import { syncWindow } from '../../engine/window.ts';
import { unlessCode } from '../../kube/api.ts';
import { type Key, type KubeObject, keyOf, type Ref, type Resource } from '../../kube/objects.ts';
import { NODE_RESOURCE } from '../../kube/well-known.ts';
import { idOf } from '../../plan/needs.ts';
import { profileFor } from '../../profiles/index.ts';
import { pipelineFor } from '../../rules/pipeline.ts';
import { connectLambda } from '../../run/connect.ts';
import { defaultUid, kindIdOf } from '../../sources/catalog.ts';
import { freshVersion, MemorySource } from '../../sources/memory-source.ts';
import { MemoryStore } from '../../state/memory-store.ts';
import { SIMULATION } from '../input/rules.ts';
import type { ObjectStep } from '../input/steps.ts';
import type { Activity } from './activity.ts';
import type { NotingClient } from './client.ts';
import type { Heard } from './scheduler-log.ts';

const MARKER = 'kube-syncer-marker';
/** No other worker can want the lease, and a busy machine must not lose it. */
const A_YEAR_MS = 365 * 24 * 3600 * 1000;

/** Everything in the target but its Pods. The engine writes it, as in any sync under the `simulator` profile. */
export class TargetObjects {
  readonly #source: MemorySource;
  readonly #present = new Set<string>();
  readonly #parked = new Map<string, Outcome & { cause: string }>();
  readonly #markerEvents = new Set<Heard>();
  #served: Resource[] = [];
  #control?: WindowControl;
  #window?: Promise<unknown>;
  #isBehind = false;

  constructor(
    private readonly cluster: NotingClient,
    private readonly activity: Activity,
    private readonly onNote: (text: string) => void,
  ) {
    this.#source = new MemorySource({
      endpoint: 'the input',
      identity: 'input',
      version: freshVersion(),
      target: cluster,
    });
  }

  resource(id: string): Resource | undefined {
    return this.#served.find((resource) => resource.id === id);
  }

  has(resource: string, key: Key): boolean {
    return this.#present.has(idOf(resource, key));
  }

  apply({ is, resource, object }: ObjectStep): void {
    const [source, kind, key] = [this.#source, kindIdOf(object), keyOf(object.metadata)];
    const uid = object.metadata.uid || defaultUid(object);
    const earlier = source.entry(kind, key);
    if (earlier && (is === 'remove' || earlier.uid !== uid)) source.remove(kind, key, source.version + 1);
    source.catalog.learn(object);
    if (is === 'put') source.put(object, uid, source.version + 1);
    this.#present[is === 'put' ? 'add' : 'delete'](idOf(resource, key));
    this.#isBehind = true;
  }

  /** Writes what has been applied so far, and follows from then on. No scheduler runs yet. */
  async open(resources: Resource[]): Promise<void> {
    const { signal } = this.activity;
    this.#served = (await this.cluster.discover({ signal })).resources;
    const isCustom = ({ group }: Resource): boolean => group.includes('.') && !group.endsWith('.k8s.io');
    const [known, unknown] = [true, false].map((wanted) =>
      resources.filter((it) => (isCustom(it) || this.resource(it.id) !== undefined) === wanted).map(({ id }) => id),
    ) as [string[], string[]];
    for (const id of unknown) this.onNote(`${id} are left out, since this version of Kubernetes does not serve them`);
    const sync = { ...SIMULATION, resources: known, audit: A_YEAR_MS, allowLiveTarget: true };
    this.#window = syncWindow({
      ...{ sync, source: this.#source, target: this.cluster, store: new MemoryStore(), signal },
      ...{ profile: profileFor(sync), pipeline: pipelineFor(sync, connectLambda), task: 'follow' },
      timing: { leaseMs: A_YEAR_MS, discoveryMs: A_YEAR_MS },
      onEvent: (event) => this.#observe(event),
    }).then(
      ({ status, ended }) =>
        this.activity.fail(new SyncError({ object: 'the simulation', cause: status.cause ?? ended })),
      this.activity.fail,
    );
    await this.#until(() => this.#control !== undefined);
    await this.#write();
    await this.cluster.dispatched(signal);
  }

  /** Resolves once the scheduler has been sent every change so far, and has taken in those to Nodes. */
  async allHeard(): Promise<void> {
    if (this.#isBehind) await this.#write();
    if (this.cluster.hasWritten(NODE_RESOURCE)) await this.#passMarker();
    // The scheduler logs nothing of other kinds.
    await this.cluster.dispatched(this.activity.signal);
  }

  hear(heard: Heard, name: string): void {
    if (name === MARKER) this.#markerEvents.add(heard);
  }

  readonly readTarget = async (ref: Ref): Promise<KubeObject | undefined> => {
    const resource = this.resource(ref.resource);
    return resource && this.cluster.get(resource, ref, { signal: this.activity.signal });
  };

  readonly ensureHelper = async (id: string, object: KubeObject): Promise<void> => {
    const resource = this.resource(id) as Resource;
    await unlessCode(this.cluster.create(resource, object, { signal: this.activity.signal }), 409);
  };

  /** Call it once the activity is closed. */
  async close(): Promise<void> {
    await this.#window;
    this.#source.close();
    for (const { resource, key, cause } of [...this.#parked.values()].slice(0, 5)) {
      this.onNote(`${resource} ${key} is left out, since the API server refused it: ${cause}`);
    }
  }

  async #write(): Promise<void> {
    this.#isBehind = false;
    let isIdle = false;
    const idle = this.#source.drained().then(() => this.#control?.idle());
    idle.then(() => {
      isIdle = true;
      this.activity.notify();
    }, this.activity.fail);
    await this.#until(() => isIdle);
    // Without one of its Nodes, it would be the simulation of another cluster.
    for (const { resource, key, cause } of this.#parked.values()) {
      if (resource === NODE_RESOURCE.id)
        throw new SyncError({ object: `Node ${key}`, cause, remedy: 'mend it in the input' });
    }
  }

  async #until(condition: () => boolean): Promise<void> {
    if (await this.activity.until(condition)) return;
    throw new SyncError({ object: 'the local API server', cause: "it does not take the input's objects" });
  }

  /** One handler takes all Nodes' events in order. Once it has seen a marker come and go, it is done with the rest. */
  async #passMarker(): Promise<void> {
    const { signal } = this.activity;
    const marker = { apiVersion: 'v1', kind: 'Node', metadata: { name: MARKER }, spec: { unschedulable: true } };
    this.#markerEvents.clear();
    await this.cluster.create(NODE_RESOURCE, marker, { signal });
    await this.activity.heard('a new Node', () => this.#markerEvents.has('node-added'));
    await this.cluster.delete(NODE_RESOURCE, marker.metadata, { preconditions: {}, signal });
    await this.activity.heard("a Node's delete", () => this.#markerEvents.has('node-removed'));
  }

  #observe(event: SyncEvent): void {
    if (event.type === 'started') this.#control = event.control;
    if (event.type === 'started' || event.type === 'outcome') this.activity.notify();
    if (event.type !== 'outcome') return;
    const { outcome } = event;
    if ('cause' in outcome) this.#parked.set(idOf(outcome.resource, outcome.key), outcome);
    else this.#parked.delete(idOf(outcome.resource, outcome.key));
  }
}
