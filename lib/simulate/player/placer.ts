import { inParallel } from '../../base/collections.ts';
import { cloneJson } from '../../base/json.ts';
import { type Key, type KubeObject, keyOf } from '../../kube/objects.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import { RESOURCE_CLAIMS } from '../../profiles/common/pods.ts';
import { nativeGangOf } from '../../profiles/simulator/gangs.ts';
import { holdToNode } from '../../profiles/simulator/placement.ts';
import { heldNodeOf } from '../input/pod-life.ts';
import type { Copy } from '../target/pods.ts';
import type { Target } from '../target/target.ts';
import { Offers } from './offers.ts';
import type { Pod } from './pod.ts';
import { awaitingObject } from './refusal.ts';
import type { Room } from './room.ts';
import type { Seats } from './seats.ts';
import type { Waiting } from './waiting.ts';

const MOST_UNDECIDED = 16;
const BOUND_AT_ONCE = 16;

/** Gives the waiting Pods their turns, in order. Offers that cannot affect each other overlap. */
export class Placer {
  readonly #offers: Offers;
  /** Oldest first. */
  readonly #undecided: { pod: Pod; copy: Copy; at: number }[] = [];
  /** How many members of each gang are on a Node. */
  readonly #gangs = new Map<string, Set<Pod>>();

  constructor(
    private readonly target: Target,
    private readonly room: Room,
    private readonly waiting: Waiting,
    private readonly seats: Seats,
  ) {
    this.#offers = new Offers(target, waiting, seats);
  }

  /** The earliest time at which a Pod whose verdict is still to come could finish. */
  get horizon(): number {
    return Math.min(...this.#undecided.map(({ pod, at }) => at + (pod.traits.runMs ?? Number.POSITIVE_INFINITY)));
  }

  /** Offers every Pod that could fit. It may return before the last verdicts, where those can change no other. */
  async offerAll(now: number): Promise<void> {
    for (let turn = this.waiting.next(); turn; turn = this.waiting.next()) {
      const { pods, wasRefused } = turn;
      const [pod] = pods as [Pod];
      const isCalm = !wasRefused && this.#isCalm(pod);
      const last = this.#undecided.at(-1)?.pod;
      // The scheduler takes its queue by priority, so a higher one would overtake.
      if (last && (!isCalm || pod.priority > last.priority)) await this.finish();
      else if (this.#undecided.length >= MOST_UNDECIDED) await this.#decideOldest();
      else if (this.#isAnswerable(pods)) await this.#offer(pods, isCalm, now);
    }
  }

  /** Waits for every verdict. */
  async finish(): Promise<void> {
    while (this.#undecided.length > 0) await this.#decideOldest();
  }

  /** Creates Pods on their Nodes, past the scheduler. */
  async fix(pods: { pod: Pod; node: string }[], now: number): Promise<void> {
    await this.finish();
    // Admission reads the classes.
    await this.target.objects.allHeard();
    const copies = new Map<Pod, Copy | undefined>();
    await inParallel(pods, BOUND_AT_ONCE, async ({ pod, node }) => {
      copies.set(pod, await this.createOn(pod, node, now));
    });
    for (const { pod, node } of pods) {
      const copy = copies.get(pod);
      if (!copy) continue;
      await this.target.devices.keep(pod.deviceClaims, copy);
      await this.seats.seat(pod, copy, node, now);
    }
  }

  async createOn(pod: Pod, nodeName: string, now: number): Promise<Copy | undefined> {
    const copy = await this.#offers.create(pod, { ...pod.body, spec: { ...podSpec(pod.body), nodeName } }, now);
    if (copy) await this.target.pods.expectAdded(copy);
    return copy;
  }

  async #offer(pods: Pod[], isCalm: boolean, now: number): Promise<void> {
    const [pod] = pods as [Pod];
    if (this.room.hasVictimFor(pod)) await this.seats.stampVictimsOf(pod);
    await this.target.allHeard();
    if (this.waiting.gangOf(pod)) return this.#offers.offerGang(pods, pods.map(unboundBody), now);
    if (!isCalm) return this.#offers.offer(pod, unboundBody(pod), now);
    this.waiting.remove(pod);
    const copy = await this.#offers.create(pod, unboundBody(pod), now);
    if (copy) this.#undecided.push({ pod, copy, at: now });
  }

  async #decideOldest(): Promise<void> {
    const oldest = this.#undecided.shift();
    if (oldest) await this.#offers.decide(oldest.pod, oldest.copy, oldest.at);
  }

  /** Whether the Pod's verdict can neither move another Pod nor let a waiting one in. */
  #isCalm(pod: Pod): boolean {
    const isEntangled =
      pod.terms.length + pod.volumeClaims.length + pod.deviceClaims.length > 0 || this.waiting.gangOf(pod);
    const endsAtOnce = pod.isTerminating || pod.traits.runMs === 0;
    return !isEntangled && !endsAtOnce && !this.waiting.dependsOnPlacements && !this.room.hasVictimFor(pod);
  }

  /** A scheduler says nothing at all about some Pods. Those are dealt with here. */
  #isAnswerable(pods: Pod[]): boolean {
    const strangers = pods.filter((pod) => !this.#offers.hasScheduler(pod));
    for (const pod of strangers) this.#offers.giveUp(pod);
    const lack = strangers.length > 0 ? undefined : pods.map((pod) => this.#lackOf(pod, pods)).find(Boolean);
    if (lack) this.waiting.refuse(pods, awaitingObject(lack));
    return strangers.length === 0 && !lack;
  }

  #lackOf(pod: Pod, offered: Pod[]): string | undefined {
    const has = (resource: string, key: Key): boolean => this.target.objects.has(resource, key);
    const isNamed = pod.deviceClaims.length === (podSpec(pod.body).resourceClaims?.length ?? 0);
    if (!isNamed || !pod.deviceClaims.every((key) => has(RESOURCE_CLAIMS, key)))
      return 'its ResourceClaim does not exist';
    const [definition, { gang }] = [this.target.knowsNativeGangs && nativeGangOf(pod.body), pod.traits];
    if (!definition || !gang) return undefined;
    if (!has(definition.resource, keyOf(definition))) return `its gang is not among the ${definition.resource}`;
    const seen = (this.#gangs.get(gang.name) ?? new Set()).add(pod);
    this.#gangs.set(gang.name, seen);
    const present = offered.length + [...seen].filter(({ copy }) => copy).length;
    return present < (gang.minimum ?? 0) ? `its gang has fewer than the ${gang.minimum} Pods that it needs` : undefined;
  }
}

function unboundBody({ body, traits: { home, openingNode } }: Pod): KubeObject {
  if (home === undefined) return body;
  const held = cloneJson(body);
  const spec = podSpec(held);
  if (heldNodeOf(body) !== home) holdToNode(spec, home);
  // It ran there at the start, so a taint that it does not tolerate came later, as when an autoscaler drains the Node.
  if (openingNode) spec.tolerations = [...(spec.tolerations ?? []), { operator: 'Exists' }];
  return held;
}
