import type { JsonObject } from '../../base/json.ts';
import { type Cluster, unlessCode } from '../../kube/api.ts';
import { type Key, type KubeObject, keyOf, type Resource } from '../../kube/objects.ts';
import { dropAnnotations } from '../../profiles/common/metadata.ts';
import { claimSpec, STORAGE_CLASSES, volumeSpec } from '../../profiles/common/volumes.ts';
import type { ObjectStep } from '../input/steps.ts';
import type { Activity } from './activity.ts';
import type { TargetObjects } from './objects.ts';

export const [CLAIMS, VOLUMES] = ['persistentvolumeclaims', 'persistentvolumes'];
const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const ZONE = 'topology.kubernetes.io/zone';

/** A claim that waits for its first consumer. Where its volume lies is the candidate's choice, not the source's. */
interface Open {
  uid?: string;
  storageClass: KubeObject;
  /** The Node that the scheduler wants a new volume for. */
  node?: string;
  /** The existing volume that the scheduler chose instead. */
  volume?: string;
  isBound?: boolean;
}

/** Does the work of the volume controller and of a provisioner, which a simulation's control plane lacks. */
export class Volumes {
  readonly #classes = new Map<string, KubeObject>();
  readonly #open = new Map<Key, Open>();
  /** Volumes as the source has bound them to open claims. They are left as they were. */
  readonly #withheld = new Set<string>();
  #following?: Promise<unknown>;

  constructor(
    private readonly cluster: Cluster,
    private readonly objects: TargetObjects,
    private readonly activity: Activity,
  ) {}

  /** False for a step that would impose the source's choice. It may change the step's object. */
  async admits({ is, resource, object }: ObjectStep): Promise<boolean> {
    const [key, { name, uid }] = [keyOf(object.metadata), object.metadata];
    if (resource === STORAGE_CLASSES) this.#classes.set(name, object);
    if (resource === VOLUMES) {
      const claim = volumeSpec(object).claimRef;
      if (claim && this.#open.has(keyOf(claim))) this.#withheld.add(name);
      return !this.#withheld.has(name);
    }
    if (resource !== CLAIMS) return true;
    const open = this.#open.get(key);
    if (is === 'put' && open && open.uid === uid) return false;
    this.#open.delete(key);
    if (open?.volume) await this.#patch(VOLUMES, { name: open.volume }, { spec: { claimRef: null } });
    const { volumeName, storageClassName = '' } = claimSpec(object);
    const storageClass = this.#classes.get(storageClassName);
    if (is === 'put' && !volumeName && storageClass?.volumeBindingMode === 'WaitForFirstConsumer') {
      dropAnnotations(object, SELECTED_NODE);
      this.#open.set(key, { uid, storageClass });
    }
    return true;
  }

  /** Of these claims, those that the scheduler has yet to find a volume for. Call it before their Pod is offered. */
  async unbound(claims: Key[]): Promise<Key[]> {
    const unbound = claims.filter((key) => this.#open.has(key) && !this.#open.get(key)?.isBound);
    if (unbound.length > 0) this.#following ??= this.#follow();
    await this.#following;
    return unbound;
  }

  areChosen(claims: Key[]): boolean {
    return claims.every((key) => this.#open.get(key)?.node ?? this.#open.get(key)?.volume);
  }

  /** Binds claims as the scheduler chose, and returns the Node that it chose, if that shows. */
  async bind(claims: Key[]): Promise<string | undefined> {
    let chosenNode: string | undefined;
    for (const key of claims) {
      const open = this.#open.get(key) as Open;
      const [namespace, name = ''] = key.split('/');
      const claim = (await this.objects.readTarget({ resource: CLAIMS, namespace, name })) as KubeObject;
      const volumeName = open.volume ?? (await this.#provision(claim, open));
      const metadata = { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } };
      await this.#patch(CLAIMS, claim.metadata, { metadata, spec: { volumeName } });
      await this.#patch(CLAIMS, claim.metadata, { status: { phase: 'Bound' } }, 'status');
      open.isBound = true;
      chosenNode ??= open.node;
    }
    return chosenNode;
  }

  /** The volume can be reached from all Nodes that share the chosen one's topology, as its driver reports it. */
  async #provision(claim: KubeObject, { node: nodeName = '', storageClass }: Open): Promise<string> {
    const { name, namespace, uid } = claim.metadata;
    const driver = String(storageClass.provisioner);
    const node = await this.objects.readTarget({ resource: 'nodes', name: nodeName });
    const csiNode = await this.objects.readTarget({ resource: 'csinodes.storage.k8s.io', name: nodeName });
    const { drivers } = (csiNode?.spec ?? {}) as { drivers?: { name: string; topologyKeys?: string[] }[] };
    const keys = drivers?.find((it) => it.name === driver)?.topologyKeys ?? [ZONE];
    const labels = Object.entries(node?.metadata.labels ?? {}).filter(([key]) => keys.includes(key));
    const matchExpressions = labels.map(([key, value]) => ({ key, operator: 'In', values: [value] }));
    const { accessModes, resources, volumeMode, storageClassName } = claimSpec(claim);
    const spec = {
      ...{ accessModes, volumeMode, storageClassName, capacity: resources?.requests },
      claimRef: { namespace, name, uid },
      // The name of a built-in provisioner, such as kubernetes.io/aws-ebs, is no driver's name.
      csi: { driver: driver.replaceAll('/', '.'), volumeHandle: uid },
      ...(labels.length > 0 && { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } }),
    };
    const volume = { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: `pvc-${uid}` }, spec };
    await this.objects.ensureHelper(VOLUMES, volume);
    return volume.metadata.name;
  }

  #patch(id: string, name: { name: string; namespace?: string }, patch: JsonObject, subresource?: string) {
    const options = { subresource, signal: this.activity.signal };
    return unlessCode(this.cluster.patch(this.objects.resource(id) as Resource, name, patch, options), 404);
  }

  #follow(): Promise<unknown> {
    const follow = (id: string, observe: (object: KubeObject) => void): Promise<void> =>
      this.activity.follow(this.cluster, this.objects.resource(id) as Resource, ({ type, object }) => {
        if (type === 'MODIFIED') observe(object);
      });
    return Promise.all([
      follow(CLAIMS, ({ metadata }) => {
        const open = this.#open.get(keyOf(metadata));
        if (open) open.node = metadata.annotations?.[SELECTED_NODE];
      }),
      follow(VOLUMES, (volume) => {
        const claim = volumeSpec(volume).claimRef;
        const open = claim && this.#open.get(keyOf(claim));
        if (open) open.volume = volume.metadata.name;
      }),
    ]);
  }
}
