import { canonicalBytes } from '../../base/canonical.ts';
import { shortHash } from '../../copy/stamp.ts';
import { podSpec, type SelectingTerm } from '../../profiles/common/pod-types.ts';
import { byTurn, type Pod, placeIn } from './pod.ts';
import type { Refusal } from './refusal.ts';
import type { Room } from './room.ts';

// Pods wait here, and not in the scheduler, whose backoff runs on the wall clock. Pods that would get the same answer
// share a line. A line whose first Pod was turned away sleeps until something changes that could alter the answer, so a
// long queue costs few offers.

interface Line {
  key: string;
  /** In the order of their turns. */
  pods: Pod[];
  refusal?: Refusal;
  /** The resources that its scheduler is known to count. */
  counted: Set<string>;
  /** Nodes that had room when the line was turned away, so that more room there changes nothing. */
  barred: Set<string>;
  /** Nodes that may take it now. `anywhere`: each has to be looked at. */
  hopes: Set<string> | 'anywhere';
}

export class Waiting {
  readonly #lines = new Map<string, Line>();
  readonly #lineOf = new Map<Pod, Line>();
  readonly #awake = new Set<Line>();
  readonly #counted = new Map<string, Set<string>>();
  /** Lines that another Pod's placement could help. */
  readonly #sociable = new Set<Line>();

  constructor(
    private readonly room: Room,
    /** The name of the Pod's gang, if the scheduler places that as a whole. */
    readonly gangOf: (pod: Pod) => string | undefined,
  ) {}

  get dependsOnPlacements(): boolean {
    return this.#sociable.size > 0;
  }

  add(pod: Pod): void {
    const gang = this.gangOf(pod);
    const own = gang ? `gang ${gang}` : narrowKey(pod);
    const line = this.#join(pod, gang || this.#lines.has(own) ? own : pod.shape);
    if (gang) this.#wake(line);
  }

  /** Takes a Pod out, and leaves the last word on its line in the ledger. */
  remove(pod: Pod): void {
    const line = this.#lineOf.get(pod);
    if (!line) return;
    this.#lineOf.delete(pod);
    line.pods.splice(line.pods.indexOf(pod), 1);
    pod.entry.reason = line.refusal?.message ?? pod.entry.reason;
    if (line.pods.length > 0) return;
    this.#lines.delete(line.key);
    this.#awake.delete(line);
    this.#sociable.delete(line);
  }

  has(pod: Pod): boolean {
    return this.#lineOf.has(pod);
  }

  /** These Pods have preempted others, so their next answer will differ. */
  retry(pods: Pod[]): void {
    for (const pod of pods) {
      if (!this.has(pod)) this.add(pod);
      this.#wake(this.#lineOf.get(pod) as Line);
    }
  }

  clear(): void {
    for (const pod of [...this.#lineOf.keys()]) this.remove(pod);
  }

  /** The Pod whose turn it is, or its whole gang. They stay here until they are removed. */
  next(): { pods: Pod[]; wasRefused: boolean } | undefined {
    for (;;) {
      let best: Line | undefined;
      for (const line of this.#awake) if (!best || byTurn(firstOf(line), firstOf(best)) < 0) best = line;
      if (!best) return undefined;
      const pods = this.gangOf(firstOf(best)) ? [...best.pods] : [firstOf(best)];
      if (this.#hasHope(best)) return { pods, wasRefused: best.refusal !== undefined };
      this.#awake.delete(best);
    }
  }

  /** The scheduler has turned these Pods away, as things stand now. */
  refuse(pods: Pod[], refusal: Refusal): void {
    const [first] = pods as [Pod];
    const gang = this.gangOf(first);
    // Where other Pods or objects are in the way, the answer holds only for Pods that are alike in every way.
    const own = gang ? `gang ${gang}` : narrowKey(first);
    const key = gang || refusal.obstacles.size > 0 || this.#lines.has(own) ? own : first.shape;
    let line: Line | undefined;
    for (const pod of pods) {
      this.remove(pod);
      line = this.#join(pod, key);
    }
    if (!line) return;
    for (const resource of refusal.lacking) line.counted.add(resource);
    const byPreempting = refusal.triedPreempting && refusal.obstacles.size === 0;
    const roomy = gang
      ? []
      : [...this.room.names()].filter((node) => this.room.fits(first, node, line.counted, byPreempting));
    // Where room alone was lacking, the scheduler counts more than `Room` does, such as the overhead that admission adds.
    const barred = new Set(refusal.isChoosy || refusal.obstacles.size > 0 ? roomy : []);
    Object.assign(line, { refusal, barred, hopes: new Set() });
    this.#awake.delete(line);
    const isSociable = !gang && (refusal.obstacles.has('pods') || refusal.obstacles.has('unknown'));
    this.#sociable[isSociable ? 'add' : 'delete'](line);
  }

  podPlaced(pod: Pod): void {
    for (const line of this.#sociable) {
      if (line.refusal?.obstacles.has('unknown') || selects(firstOf(line), pod)) this.#wake(line);
    }
  }

  /** The Pod has left the Node, or has begun to, or has changed. */
  podLeft(pod: Pod, node: string): void {
    const mayHinder = pod.repels || pod.hasPorts || pod.volumeClaims.length > 0;
    for (const line of this.#lines.values()) {
      const { obstacles } = line.refusal ?? {};
      const isAbout = obstacles?.has('pods') && (mayHinder || selects(firstOf(line), pod));
      if (isAbout || obstacles?.has('unknown') || this.gangOf(firstOf(line))) this.#wake(line);
      else this.#hope(line, node);
    }
  }

  nodeChanged(node: string): void {
    for (const line of this.#lines.values()) {
      line.barred.delete(node);
      if (line.refusal?.obstacles.size || this.gangOf(firstOf(line))) this.#wake(line);
      else this.#hope(line, node);
    }
  }

  objectChanged(): void {
    for (const line of this.#lines.values()) if (line.refusal?.obstacles.size) this.#wake(line);
  }

  #join(pod: Pod, key: string): Line {
    let line = this.#lines.get(key);
    if (!line) {
      const scheduler = podSpec(pod.body).schedulerName ?? '';
      const counted = this.#counted.get(scheduler) ?? new Set<string>();
      this.#counted.set(scheduler, counted);
      line = { key, pods: [], counted, barred: new Set(), hopes: new Set() };
      this.#lines.set(key, line);
      this.#awake.add(line);
    }
    line.pods.splice(placeIn(line.pods, pod, byTurn), 0, pod);
    this.#lineOf.set(pod, line);
    return line;
  }

  #wake(line: Line): void {
    line.hopes = 'anywhere';
    this.#awake.add(line);
  }

  #hope(line: Line, node: string): void {
    if (!line.refusal || line.hopes === 'anywhere' || line.barred.has(node) || !this.#fits(line, node)) return;
    line.hopes.add(node);
    this.#awake.add(line);
  }

  #hasHope(line: Line): boolean {
    const pod = firstOf(line);
    // Devices can stand in for a resource that a Node does not list.
    if (!line.refusal || (line.refusal.obstacles.has('unknown') && !this.gangOf(pod))) return true;
    if (line.hopes === 'anywhere') line.hopes = new Set(this.room.names());
    for (const node of line.hopes) {
      if (this.#fits(line, node)) return true;
      line.hopes.delete(node);
      // It is short of room now, whatever else was in the way.
      line.barred.delete(node);
    }
    return false;
  }

  #fits(line: Line, node: string): boolean {
    const pod = firstOf(line);
    return this.room.fits(pod, node, line.counted, this.room.hasVictimFor(pod));
  }
}

const firstOf = (line: Line): Pod => line.pods[0] as Pod;

function narrowKey({ shape, terms, hasPorts, body }: Pod): string {
  const { namespace, labels } = body.metadata;
  const ports = hasPorts && podSpec(body).containers?.map((container) => container.ports);
  return shortHash(canonicalBytes([shape, namespace, labels, terms, podSpec(body).affinity, ports]));
}

/** Whether one of the waiting Pod's terms may select the other. It errs on the side of yes. */
function selects({ terms }: Pod, { body }: Pod): boolean {
  const { labels = {} } = body.metadata;
  const mayMatch = ({ labelSelector }: SelectingTerm): boolean =>
    Object.entries(labelSelector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (labelSelector?.matchExpressions ?? []).every(
      ({ key, operator, values }) => operator !== 'In' || values?.includes(labels[key] ?? ''),
    );
  // A scheduler's config can give spreading rules to a Pod that has none.
  return terms.length === 0 || terms.some(mayMatch);
}
