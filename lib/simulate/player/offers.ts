import type { KubeObject } from '../../kube/objects.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import { PATIENCE_MS } from '../target/activity.ts';
import type { Copy } from '../target/pods.ts';
import type { Target } from '../target/target.ts';
import type { Pod } from './pod.ts';
import { parseRefusal } from './refusal.ts';
import type { Seats } from './seats.ts';
import type { Waiting } from './waiting.ts';

const GATE = { name: 'kube-syncer/gang' };

const schedulerOf = ({ body }: Pod): string => podSpec(body).schedulerName || 'default-scheduler';
const isDecided = (copy: Copy): boolean => copy.node !== undefined || copy.refusal !== undefined;

/** Hands Pods to the scheduler, and sees each verdict through: a binding, a preemption, or a return to the queue. */
export class Offers {
  /** By name, the schedulers that have stopped answering. */
  readonly #silent = new Set<string>();

  constructor(
    private readonly target: Target,
    private readonly waiting: Waiting,
    private readonly seats: Seats,
  ) {}

  hasScheduler(pod: Pod): boolean {
    const name = schedulerOf(pod);
    return this.target.options.candidate.schedulerNames.includes(name) && !this.#silent.has(name);
  }

  giveUp(pod: Pod): void {
    const name = schedulerOf(pod);
    this.waiting.remove(pod);
    pod.entry.outcome = 'unanswered';
    pod.entry.reason = this.#silent.has(name)
      ? `the scheduler ${name} gave no answer in ${this.#patienceWith(pod) / 1000} s`
      : `no scheduler is named ${name}`;
  }

  /** Undefined where the API server refuses the Pod. That is final. */
  async create(pod: Pod, body: KubeObject, at: number): Promise<Copy | undefined> {
    const copy = await this.target.pods.create(body, at);
    if (typeof copy !== 'string') return copy;
    this.waiting.remove(pod);
    pod.entry.reason = copy;
    if (pod.entry.stays.length === 0) pod.entry.outcome = 'refused';
    return undefined;
  }

  async offer(pod: Pod, body: KubeObject, at: number): Promise<void> {
    // The scheduler reads claims from caches of which it logs nothing, so a first refusal may rest on an old view.
    for (let looks = pod.volumeClaims.length + pod.deviceClaims.length > 0 ? 2 : 1; looks > 0; looks--) {
      const unbound = await this.target.volumes.unbound(pod.volumeClaims);
      const copy = await this.create(pod, body, at);
      if (!copy) return;
      await this.#supplyVolumes(copy, unbound);
      if ((await this.decide(pod, copy, at)) !== 'hindered') return;
      await this.target.allHeard();
    }
  }

  async decide(pod: Pod, copy: Copy, at: number): Promise<'hindered' | undefined> {
    const { activity, pods } = this.target;
    await activity.until(() => isDecided(copy) || this.#silent.has(schedulerOf(pod)), this.#patienceWith(pod));
    if (!isDecided(copy)) return this.#abandon([[pod, copy]]);
    if (copy.nominated && !this.target.preemptsAtOnce) await this.#awaitPreemption([copy], at);
    const message = copy.refusal ?? '';
    const isWithdrawn = await pods.withdraw(copy);
    const hasPreempted = await this.#evictVictims(at);
    if (!isWithdrawn) await this.seats.seat(pod, copy, copy.node as string, at);
    else if (hasPreempted) this.waiting.retry([pod]);
    else {
      const refusal = parseRefusal(message);
      // Its victims are on their way out already, and it must wait for them.
      if (copy.nominated) refusal.obstacles.add('unknown');
      this.waiting.refuse([pod], refusal);
      if (refusal.obstacles.size > 0) return 'hindered';
    }
    return undefined;
  }

  /** A scheduler that knows gangs must have all members before it, so they are created behind a gate. */
  async offerGang(members: Pod[], bodies: KubeObject[], at: number): Promise<void> {
    const { activity, pods } = this.target;
    const offered: [Pod, Copy][] = [];
    const unbound = await Promise.all(members.map((pod) => this.target.volumes.unbound(pod.volumeClaims)));
    for (const [index, pod] of members.entries()) {
      const body = bodies[index] as KubeObject;
      const copy = await this.create(pod, { ...body, spec: { ...podSpec(body), schedulingGates: [GATE] } }, at);
      if (copy) offered.push([pod, copy]);
    }
    // The rest may be too few now.
    if (offered.length < members.length) {
      for (const [, copy] of offered) await pods.withdraw(copy);
      return;
    }
    const copies = offered.map(([, copy]) => copy);
    for (const copy of copies) await pods.ungate(copy);
    // Members wait for each other. Once one is bound, those that waited will be too.
    const isSettled = (): boolean =>
      copies.every((copy) => isDecided(copy) || (copy.heard.waits && !copies.some(({ node }) => node)));
    const isChosen = (claims: string[]): boolean => claims.length > 0 && this.target.volumes.areChosen(claims);
    for (;;) {
      if (!(await activity.until(() => isSettled() || unbound.some(isChosen)))) return this.#abandon(offered);
      const index = unbound.findIndex(isChosen);
      if (index < 0) break;
      await this.#supplyVolumes(copies[index] as Copy, unbound.splice(index, 1, [])[0] ?? []);
    }
    if (copies.some(({ nominated }) => nominated) && !this.target.preemptsAtOnce)
      await this.#awaitPreemption(copies, at);
    const message = copies.find(({ refusal }) => refusal)?.refusal ?? 'the rest of its gang has not come';
    const left: Pod[] = [];
    // The last first: room that a waiting member gives back must not go to one that was turned away.
    for (const [pod, copy] of offered.reverse()) {
      if (await pods.withdraw(copy)) left.push(pod);
      else await this.seats.seat(pod, copy, copy.node as string, at);
    }
    if (await this.#evictVictims(at)) this.waiting.retry(left);
    else if (left.length > 0) this.waiting.refuse(left, parseRefusal(message));
  }

  #patienceWith(pod: Pod): number {
    return this.target.options.patienceMs?.get(schedulerOf(pod)) ?? PATIENCE_MS;
  }

  async #supplyVolumes(copy: Copy, claims: string[]): Promise<void> {
    const { activity, volumes, pods } = this.target;
    if (claims.length === 0) return;
    await activity.until(() => isDecided(copy) || volumes.areChosen(claims));
    if (!volumes.areChosen(claims)) return;
    const node = await volumes.bind(claims);
    // The scheduler would do the same, but looks at the claims only once a second.
    if (node) await pods.bind(copy, node);
  }

  /** Where victims are deleted in the background, nothing says which is the last. The preemptor stays until it is bound. */
  async #awaitPreemption(copies: Copy[], at: number): Promise<void> {
    const { activity, pods } = this.target;
    const isOver = (): boolean => copies.every(({ node, nominated }) => node || !nominated);
    while (!isOver() && (await activity.until(() => isOver() || pods.victims.size > 0))) await this.#evictVictims(at);
  }

  /** Victims leave at once, and queue again as their controllers' replacements would. */
  async #evictVictims(at: number): Promise<boolean> {
    const victims = [...this.target.pods.victims].flatMap((copy) => this.seats.podOf(copy) ?? []);
    this.target.pods.victims.clear();
    for (const victim of victims) {
      await this.seats.unseat(victim, victim.isTerminating ? 'ended' : 'preempted', at);
      if (victim.traits.isRetried) victim.entry.left = at;
      else if (!victim.isTerminating) this.waiting.add(victim);
    }
    return victims.length > 0;
  }

  async #abandon(offered: [Pod, Copy][]): Promise<undefined> {
    for (const [pod, copy] of offered) {
      this.#silent.add(schedulerOf(pod));
      await this.target.pods.discard(copy);
      this.giveUp(pod);
    }
  }
}
