import { Refusal } from '../../base/errors.ts';
import { cloneJson } from '../../base/json.ts';
import { ApiError, type Cluster, hasCode, unlessCode, type WatchEvent } from '../../kube/api.ts';
import { type Key, type KubeObject, keyOf, type ObjectName } from '../../kube/objects.ts';
import { POD_RESOURCE } from '../../kube/well-known.ts';
import { podSpec, podStatus, scheduledCondition } from '../../profiles/common/pod-types.ts';
import { disruptionOf } from '../../profiles/simulator/endings.ts';
import type { CreateContext } from '../../profiles/types.ts';
import { ruleOf } from '../input/rules.ts';
import type { Activity } from './activity.ts';
import type { Heard } from './scheduler-log.ts';

/** On each Pod in the target: its name in the input, and the recording's time when it was created. */
const POD_NAME = 'kube-syncer/pod';
const OFFERED_AT = 'kube-syncer/offered-at';

const MOST_TRIES = 6;
const MOST_UNHEARD = 32;
const LONGEST_STEM = 240;
/** No kubelet ends it, so the Pod stays terminating until it is removed. */
const LONG_GRACE_SECONDS = 3600;

/** One Pod in the target. A Pod of the input gets a new one each time that it is offered. */
export interface Copy extends ObjectName {
  uid?: string;
  version?: string;
  /** Set as soon as the scheduler begins to bind it, so that other work need not wait for that write. */
  node?: string;
  isBound?: boolean;
  /** The scheduler's message, once it has turned the Pod away. */
  refusal?: string;
  /** It has preempted others on this Node. */
  nominated?: string;
  /** How often the scheduler has logged each event of it. */
  heard: Partial<Record<Heard, number>>;
  updates: number;
}

/** The target's Pods: what is written to them, and what the scheduler has made of it. */
export class TargetPods {
  /** The scheduler has preempted these. Whoever deals with one takes it out. */
  readonly victims = new Set<Copy>();
  readonly #copies = new Map<Key, Copy>();
  readonly #unheard = new Set<Promise<void>>();
  #count = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly activity: Activity,
    private readonly helpers: Pick<CreateContext, 'readTarget' | 'ensureHelper'>,
    private readonly erase: (key: Key) => Promise<void>,
  ) {}

  follow(): Promise<void> {
    return this.activity.follow(this.cluster, POD_RESOURCE, (event) => this.#observe(event));
  }

  hear(heard: Heard, key: Key, node: string): void {
    const copy = this.#copies.get(key);
    if (!copy) return;
    copy.heard[heard] = (copy.heard[heard] ?? 0) + 1;
    if (heard === 'binds') copy.node = node;
  }

  /** The API server's message where it refuses the Pod. It may change `body`. */
  async create(body: KubeObject, at: number): Promise<Copy | string> {
    const { name: given, namespace, annotations } = body.metadata;
    // A name is never used twice, so nothing that the scheduler says late about one Pod is taken for another's verdict.
    const name = `${given.slice(0, LONGEST_STEM).replace(/[.-]+$/, '')}-${++this.#count}`;
    const copy: Copy = { name, namespace, heard: {}, updates: 0 };
    const notes = { ...annotations, [POD_NAME]: given, [OFFERED_AT]: new Date(at).toISOString() };
    let pod: KubeObject = { ...body, metadata: { ...body.metadata, name, annotations: notes } };
    this.#copies.set(keyOf(copy), copy);
    for (let tries = 1; ; tries++) {
      try {
        copy.uid = (await this.cluster.create(POD_RESOURCE, pod, this.#options)).metadata.uid;
        return copy;
      } catch (error) {
        if (!hasCode(error, 400, 403, 404, 413, 422)) throw error;
        pod = cloneJson(pod);
        const refusal = tries < MOST_TRIES ? await this.#mend(pod, error) : error.message;
        if (refusal === undefined) continue;
        this.#copies.delete(keyOf(copy));
        return refusal.replaceAll(name, given);
      }
    }
  }

  /** For a Pod that was created on its Node. */
  expectAdded(copy: Copy): Promise<void> {
    return this.#inBackground(this.activity.heard('a bound Pod', () => Boolean(copy.heard.added)));
  }

  /** Throws unless every Pod that was taken to be placed has been bound. */
  async allBound(): Promise<void> {
    for (const copy of this.#copies.values()) if (copy.node && !copy.isBound) await this.#bound(copy);
  }

  /** Takes a Pod that was turned away out of the scheduler's queue. False if it has been bound after all. */
  async withdraw(copy: Copy): Promise<boolean> {
    for (let { version } = copy; !copy.node; { version } = copy) {
      const options = { ...this.#options, preconditions: { resourceVersion: version }, gracePeriodSeconds: 0 };
      if (
        await unlessCode(
          this.cluster.delete(POD_RESOURCE, copy, options).then(() => true),
          409,
        )
      ) {
        const isHeld = Boolean(copy.heard.waits) && copy.refusal === undefined;
        await this.#forget(copy, () => Boolean(copy.heard.unqueued) && (!isHeld || Boolean(copy.heard.forgotten)));
        return true;
      }
      await this.activity.heard('its own change to a Pod', () => copy.version !== version);
    }
    return false;
  }

  /** For a Pod that no scheduler has taken. */
  async discard(copy: Copy): Promise<void> {
    await this.#delete(copy, 0);
    this.#copies.delete(keyOf(copy));
  }

  /** Frees a bound Pod's room. */
  remove(copy: Copy): Promise<void> {
    this.victims.delete(copy);
    const removing = this.#bound(copy)
      .then(() => this.erase(keyOf(copy)))
      .then(() => this.#forget(copy, () => Boolean(copy.heard.removed)));
    return this.#inBackground(removing);
  }

  /** A terminating Pod holds its room, but no longer counts when others are spread. */
  terminate(copy: Copy): Promise<void> {
    return this.#update(copy, () => this.#delete(copy, LONG_GRACE_SECONDS));
  }

  setStartTime(copy: Copy, startTime: string): Promise<void> {
    const options = { ...this.#options, subresource: 'status' };
    return this.#update(copy, () => this.cluster.patch(POD_RESOURCE, copy, { status: { startTime } }, options));
  }

  async ungate(copy: Copy): Promise<void> {
    await this.cluster.patch(POD_RESOURCE, copy, { spec: { schedulingGates: null } }, this.#options);
  }

  /** Binds a Pod to the Node that the scheduler chose for it. */
  async bind({ name, namespace }: Copy, node: string): Promise<void> {
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name, namespace },
      target: { kind: 'Node', name: node },
    };
    await unlessCode(
      this.cluster.create(POD_RESOURCE, binding, { signal: this.activity.signal, subresource: 'binding' }),
      409,
    );
  }

  /** Resolves once the scheduler has taken in every change so far. */
  async allHeard(): Promise<void> {
    while (this.#unheard.size > 0) await Promise.all(this.#unheard);
    this.activity.signal.throwIfAborted();
  }

  get #options() {
    return { signal: this.activity.signal, metadataOnly: true };
  }

  /** The profile's answer to a class that disagrees with the Pod. Undefined where the POST is worth another try. */
  async #mend(pod: KubeObject, error: ApiError): Promise<string | undefined> {
    try {
      return (await ruleOf(POD_RESOURCE).afterRefusal?.(pod, error, this.helpers as CreateContext))
        ? undefined
        : error.message;
    } catch (failure) {
      if (failure instanceof Refusal || failure instanceof ApiError) return failure.message;
      throw failure;
    }
  }

  #delete(copy: Copy, gracePeriodSeconds: number): Promise<unknown> {
    return unlessCode(
      this.cluster.delete(POD_RESOURCE, copy, { ...this.#options, preconditions: {}, gracePeriodSeconds }),
      404,
    );
  }

  async #update(copy: Copy, write: () => Promise<unknown>): Promise<void> {
    await this.#bound(copy);
    // Its delete may follow at once, and must not overtake it.
    await write();
    const expected = ++copy.updates;
    await this.#inBackground(this.activity.heard("a Pod's update", () => (copy.heard.updated ?? 0) >= expected));
  }

  #bound(copy: Copy): Promise<void> {
    return this.activity.heard('a binding succeed', () => copy.isBound === true);
  }

  async #forget(copy: Copy, isHeard: () => boolean): Promise<void> {
    await this.activity.heard("a Pod's delete", isHeard);
    this.#copies.delete(keyOf(copy));
    this.victims.delete(copy);
  }

  /** The caller goes on at once, unless much is under way already. */
  async #inBackground(work: Promise<void>): Promise<void> {
    const tracked = work.catch(this.activity.fail).finally(() => this.#unheard.delete(tracked));
    this.#unheard.add(tracked);
    if (this.#unheard.size > MOST_UNHEARD) await this.#unheard.values().next().value;
  }

  #observe({ object: pod }: WatchEvent): void {
    const copy = this.#copies.get(keyOf(pod.metadata));
    if (!copy) return;
    const condition = scheduledCondition(pod);
    const isRefused = condition?.status === 'False' && condition.reason !== 'SchedulingGated';
    copy.version = pod.metadata.resourceVersion;
    const { nodeName } = podSpec(pod);
    copy.node = nodeName ?? copy.node;
    copy.isBound = nodeName !== undefined;
    copy.refusal = isRefused ? (condition.message ?? condition.reason ?? '') : undefined;
    copy.nominated = isRefused ? podStatus(pod).nominatedNodeName : undefined;
    if (copy.node && disruptionOf(pod) === 'PreemptionByScheduler' && pod.metadata.deletionTimestamp)
      this.victims.add(copy);
  }
}
