import { equalJson } from '../../base/json.ts';
import type { Ledger } from '../../compare/ledger.ts';
import { nodeResources } from '../../compare/requests.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { PRIORITY_CLASSES, SYSTEM_CLASSES } from '../../profiles/common/pod-classes.ts';
import { podSpec } from '../../profiles/common/pod-types.ts';
import { nativeGangOf } from '../../profiles/simulator/gangs.ts';
import type { Arrival, ObjectStep, Step } from '../input/steps.ts';
import { LedgerWriter, openStay } from '../ledger-writer.ts';
import type { Target } from '../target/target.ts';
import { HeldClaims } from './held-claims.ts';
import { Placer } from './placer.ts';
import { demandsOf, type Pod } from './pod.ts';
import { Room } from './room.ts';
import { Seats } from './seats.ts';
import { Waiting } from './waiting.ts';

export type Placement = 'reschedule' | 'baseline';

export interface Progress {
  /** The recording's clock. */
  at: number;
  /** How many have been played, the opening objects aside. */
  steps: number;
}

/** Plays steps into a target on the recording's clock, and writes down what becomes of every Pod and Node. */
export class Player {
  readonly #ledger = new LedgerWriter();
  readonly #room = new Room();
  readonly #waiting: Waiting;
  readonly #seats: Seats;
  readonly #placer: Placer;
  readonly #claims = new HeldClaims();
  readonly #pods = new Map<string, Pod>();
  /** By class. The empty name is the default one's. */
  readonly #priorities = new Map([...SYSTEM_CLASSES].map(([value, name]) => [name, value]));
  #now: number;

  constructor(
    private readonly target: Target,
    private readonly span: Pick<Ledger, 'start' | 'end'>,
    private readonly progress: Progress = { at: 0, steps: 0 },
  ) {
    const gangOf = ({ traits, body }: Pod): string | undefined =>
      target.options.isOwnBuild || (target.knowsNativeGangs && nativeGangOf(body)) ? traits.gang?.name : undefined;
    this.#waiting = new Waiting(this.#room, gangOf);
    this.#seats = new Seats(target, this.#ledger, this.#room, this.#waiting);
    this.#placer = new Placer(target, this.#room, this.#waiting, this.#seats);
    this.#now = span.start;
  }

  /** `open` starts the scheduler. It is called once the opening objects are in. */
  async play(steps: Iterable<Step>, placement: Placement, open: () => Promise<void>): Promise<Ledger> {
    const script = steps[Symbol.iterator]();
    let step: Step | undefined = script.next().value;
    const opening: Step[] = [];
    for (; step?.isOpening; step = script.next().value) {
      if ('object' in step) await this.#change(step);
      else opening.push(step);
    }
    await open();
    await this.#open(opening.splice(0), placement);

    for (;;) {
      // Until a Pod's verdict is in, only arrivals are known not to depend on it.
      const isArrival = step?.is === 'arrives' && step.at < Math.min(this.#placer.horizon, this.#seats.nextCompletion);
      if (!isArrival) await this.#settle();
      const now = Math.min(step?.at ?? Number.POSITIVE_INFINITY, this.#seats.nextCompletion);
      if (now === Number.POSITIVE_INFINITY) break;
      this.#now = this.progress.at = now;
      for (let pod = this.#seats.takeCompleted(now); pod; pod = this.#seats.takeCompleted(now)) await this.#end(pod);
      for (; step?.at === now; step = script.next().value) await this.#take(step);
      await this.#placer.offerAll(now);
    }
    await this.target.allHeard();
    await this.target.pods.allBound();
    this.#waiting.clear();
    return { start: this.span.start, end: this.span.end, nodes: this.#ledger.nodes, pods: this.#ledger.pods };
  }

  async #settle(): Promise<void> {
    await this.#placer.finish();
    // A refusal can show that the next Pod in its line needs a turn of its own.
    while (this.#waiting.next()) {
      await this.#placer.offerAll(this.#now);
      await this.#placer.finish();
    }
  }

  /** Pods that keep their Nodes come first. The others are offered one by one, in the order of the steps. */
  async #open(steps: Step[], placement: Placement): Promise<void> {
    const fixed: { pod: Pod; node: string }[] = [];
    const rest: Pod[] = [];
    for (const step of steps) {
      if (step.is !== 'arrives') {
        await this.#take(step);
        continue;
      }
      const { isPinned, home, openingNode } = step.traits;
      const node = isPinned ? home : placement === 'baseline' ? openingNode : undefined;
      const isFixed = node !== undefined && this.#room.has(node);
      if (isFixed && step.traits.role === 'scheduled') step.traits.role = 'fixed';
      const pod = this.#arrive(step);
      if (isFixed) fixed.push({ pod, node });
      else rest.push(pod);
    }
    await this.#placer.fix(fixed, this.#now);
    for (const pod of rest) {
      this.progress.steps++;
      this.#queue(pod);
      // A gang is offered whole, when the last Pod has come.
      if (!this.#waiting.gangOf(pod)) await this.#placer.offerAll(this.#now);
    }
    await this.#placer.offerAll(this.#now);
  }

  async #take(step: Step): Promise<void> {
    this.progress.steps++;
    if (step.is === 'arrives') {
      const pod = this.#arrive(step);
      const { isPinned, home = '' } = step.traits;
      if (isPinned) await this.#placer.finish();
      // A kubelet turns away a Pod for which its Node has no room. Here it waits for that room.
      if (isPinned && this.#room.admits(pod, home)) await this.#placer.fix([{ pod, node: home }], this.#now);
      else this.#queue(pod);
      return;
    }
    await this.#placer.finish();
    if ('object' in step) return this.#change(step);
    const pod = this.#pods.get(step.id);
    if (!pod) return;
    if (step.is === 'changes') return this.#reshape(pod, step.pod);
    // A Pod that comes and goes in one instant still gets its turn.
    if (!step.isOpening && pod.entry.arrival === this.#now) await this.#settle();
    if (step.is === 'ends') return this.#end(pod);
    // A delayed job is not where the recording has it in its run.
    if (pod.traits.runMs !== undefined) return;
    pod.isTerminating = true;
    if (pod.copy) {
      await this.target.pods.terminate(pod.copy);
      this.#waiting.podLeft(pod, openStay(pod.entry)?.node ?? '');
    } else if (!step.isOpening) await this.#end(pod);
  }

  #arrive({ id, pod: body, traits }: Arrival): Pod {
    const demands = demandsOf(body, traits);
    const { priority, priorityClassName = '' } = podSpec(body);
    const pod = {
      ...{ ...demands, id, traits, age: this.#ledger.pods.length },
      entry: this.#ledger.arrive(body, traits, demands.requests, this.#now),
      priority: priority ?? this.#priorities.get(priorityClassName) ?? 0,
    };
    this.#pods.set(id, pod);
    this.#claims.use(pod);
    return pod;
  }

  #queue(pod: Pod): void {
    if (!pod.traits.isGated) this.#waiting.add(pod);
  }

  async #end(pod: Pod): Promise<void> {
    if (pod.copy) await this.#seats.unseat(pod, 'ended', this.#now);
    else if (pod.entry.outcome !== 'placed') this.#ledger.end(pod.entry, this.#now);
    this.#waiting.remove(pod);
    this.#pods.delete(pod.id);
    for (const removal of this.#claims.release(pod)) await this.#change(removal);
  }

  /** A bound Pod keeps its Node through a change of its labels or size, unless it has outgrown the Node. */
  async #reshape(pod: Pod, body: KubeObject): Promise<void> {
    const node = pod.copy && openStay(pod.entry)?.node;
    const [isWaiting, { requests }] = [this.#waiting.has(pod), pod];
    this.#waiting.remove(pod);
    await this.#seats.detach(pod);
    const removals = this.#claims.exchange(pod, () => Object.assign(pod, demandsOf(body, pod.traits)));
    for (const removal of removals) await this.#change(removal);
    this.#ledger.resize(pod.entry, pod.requests, this.#now);
    if (node === undefined) return isWaiting ? this.#waiting.add(pod) : undefined;
    const stays = equalJson(requests, pod.requests) || this.#room.admits(pod, node);
    const copy = stays ? await this.#placer.createOn(pod, node, this.#now) : undefined;
    if (copy) return this.#seats.attach(pod, copy, node);
    this.#ledger.unseat(pod.entry, 'displaced', this.#now);
    this.#waiting.add(pod);
  }

  async #change(step: ObjectStep): Promise<void> {
    if (this.#claims.defers(step)) return;
    const { object } = step;
    const name = keyOf(object.metadata);
    if (step.resource === PRIORITY_CLASSES) {
      for (const key of object.globalDefault ? [name, ''] : [name]) this.#priorities.set(key, Number(object.value));
    }
    if (step.resource !== 'nodes') this.#waiting.objectChanged();
    else if (step.is === 'put') {
      this.#ledger.putNode(object, this.#now);
      this.#room.setNode(name, nodeResources(object));
    } else await this.#removeNode(name);
    if (step.resource === 'nodes') this.#waiting.nodeChanged(name);
    await this.target.apply(step);
  }

  async #removeNode(name: string): Promise<void> {
    for (const pod of this.#room.podsOn(name)) {
      if (pod.traits.role === 'daemon' || pod.isTerminating) await this.#end(pod);
      else {
        await this.#seats.unseat(pod, 'displaced', this.#now);
        this.#waiting.add(pod);
      }
    }
    this.#ledger.removeNode(name, this.#now);
    this.#room.setNode(name, undefined);
  }
}
