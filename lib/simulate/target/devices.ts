import type { JsonObject } from '../../base/json.ts';
import type { Cluster } from '../../kube/api.ts';
import { type Key, keyOf, nameOf, type Resource } from '../../kube/objects.ts';
import { RESOURCE_CLAIMS } from '../../profiles/common/pods.ts';
import type { ObjectStep } from '../input/steps.ts';
import type { Activity } from './activity.ts';
import type { TargetObjects } from './objects.ts';
import type { Copy } from './pods.ts';

interface ClaimStatus {
  allocation?: JsonObject;
  reservedFor?: { resource: string; name: string; uid?: string }[];
}

/** Does the work of the controller of ResourceClaims. The scheduler allocates devices, but never frees them. */
export class Devices {
  /** As the source had them at the start, for the Pods that keep their Nodes. */
  readonly #allocations = new Map<Key, JsonObject | undefined>();

  constructor(
    private readonly cluster: Cluster,
    private readonly objects: TargetObjects,
    private readonly activity: Activity,
  ) {}

  /** Takes the source's allocation out of the step. False where nothing else in it can be new. */
  admits({ is, resource, object }: ObjectStep): boolean {
    if (resource !== RESOURCE_CLAIMS) return true;
    const key = keyOf(object.metadata);
    if (is === 'remove') {
      this.#allocations.delete(key);
      return true;
    }
    if (this.#allocations.has(key)) return false;
    this.#allocations.set(key, (object.status as ClaimStatus | undefined)?.allocation);
    delete object.status;
    return true;
  }

  /** Gives a Pod that meets no scheduler the devices that it had. */
  async keep(claims: Key[], { name, uid }: Copy): Promise<void> {
    for (const key of claims) {
      await this.#edit(key, ({ allocation = this.#allocations.get(key), reservedFor = [] }) =>
        allocation ? { allocation, reservedFor: [...reservedFor, { resource: 'pods', name, uid }] } : {},
      );
    }
  }

  async release(claims: Key[], { uid }: Copy): Promise<void> {
    for (const key of claims) {
      await this.#edit(key, (status) => {
        const reservedFor = status.reservedFor?.filter((consumer) => consumer.uid !== uid) ?? [];
        return reservedFor.length > 0 ? { ...status, reservedFor } : {};
      });
    }
  }

  async #edit(key: Key, edit: (status: ClaimStatus) => ClaimStatus): Promise<void> {
    const claim = await this.objects.readTarget({ resource: RESOURCE_CLAIMS, ...nameOf(key) });
    if (!claim) return;
    const body = { ...claim, status: edit(claim.status ?? {}) };
    const options = { subresource: 'status', signal: this.activity.signal };
    await this.cluster.replace(this.objects.resource(RESOURCE_CLAIMS) as Resource, body, options);
  }
}
