import type { Outcome } from '../apply/outcome.ts';
import { backoff, type Clock } from '../base/clock.ts';
import { Outage } from '../base/errors.ts';
import { type Cluster, hasCode, unlessCode } from '../kube/api.ts';
import { type Key, type KubeObject, nameOf, type ObjectName } from '../kube/objects.ts';
import { isFinished, podSpec, podStatus, scheduledCondition } from '../profiles/common/pod-types.ts';
import { rejectionOf } from '../profiles/simulator/departures.ts';
import { coreResource } from '../sources/catalog.ts';
import { type Waiting, waitingOf } from './retries.ts';

/** A Pod may be held for others of its gang that the recording has yet to bring. */
export const PATIENCE_MS = 10_000;
/** A scheduler that turns a Pod away again writes nothing, so its retry can only be given time. */
const RETRY_MS = { first: 50, each: 2 };
const READS_AT_ONCE = 16;

export interface SettlerOptions {
  target: Cluster;
  namespaceMap: Record<string, string>;
  clock: Clock;
  onNote(text: string): void;
}

/** Waits for the target's scheduler to give its verdict on each Pod that was handed to it. */
export class Settler {
  private readonly pods = coreResource('pods');
  private readonly undecided = new Set<Key>();
  /** In the order in which they began to wait. */
  private readonly turnedAway = new Map<Key, Waiting>();
  /** Copies that were deleted here, until the engine has brought them back. */
  private readonly renewing = new Set<Key>();
  private readonly answering = new Set<string>();
  private readonly absent = new Set<string>();
  /** How many Pods that ran in the recorded cluster ended while they still waited here. */
  neverRan = 0;

  constructor(private readonly options: SettlerOptions) {}

  observe({ resource, key, result }: Outcome): void {
    if (resource !== 'pods' || result === 'unchanged' || result === 'skipped') return;
    if (result === 'deleted' && this.turnedAway.get(key)?.ranInSource) this.neverRan++;
    if (result === 'deleted') for (const keys of [this.undecided, this.turnedAway, this.renewing]) keys.delete(key);
    else this.undecided.add(key);
  }

  /** `applied` resolves once the engine is idle, which it is not while it brings back a preempted Pod. */
  async settle(roomChanged: boolean, applied: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const waiting = roomChanged ? [...this.turnedAway.keys()] : [];
    if (waiting.length > 0) await this.options.clock.sleep(RETRY_MS.first + RETRY_MS.each * waiting.length, signal);
    for (const key of waiting) this.undecided.add(key);
    await this.awaitVerdicts(applied, signal);

    const priorityOf = (key: Key): number => this.turnedAway.get(key)?.priority ?? 0;
    const hopeless = new Set<string>();
    for (const key of waiting.sort((a, b) => priorityOf(b) - priorityOf(a))) {
      const likeness = this.turnedAway.get(key)?.likeness;
      if (!likeness || hopeless.has(likeness) || signal.aborted) continue;
      await this.renew(key, signal);
      await this.awaitVerdicts(applied, signal);
      if (this.turnedAway.has(key)) hopeless.add(likeness);
    }
  }

  /** A new copy has no backoff, and gets a verdict that can be waited for. The engine brings back what is deleted. */
  private async renew(key: Key, signal: AbortSignal): Promise<void> {
    const { target } = this.options;
    this.undecided.add(key);
    await unlessPassing(signal, async () => {
      const pod = await target.get(this.pods, this.placeOf(key), { signal });
      if (!pod || podSpec(pod).nodeName || podStatus(pod).nominatedNodeName) return;
      const { uid, resourceVersion } = pod.metadata;
      const deleting = target.delete(this.pods, pod.metadata, { preconditions: { uid, resourceVersion }, signal });
      await unlessCode(
        deleting.then(() => this.renewing.add(key)),
        404,
        409,
      );
    });
  }

  private async awaitVerdicts(applied: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const { clock } = this.options;
    let [progressAt, tries] = [clock.now(), 0];
    while (this.undecided.size > 0 && !signal.aborted) {
      const keys: Key[] = [];
      for (const key of this.undecided) if (keys.push(key) === READS_AT_ONCE) break;
      const waiting = (await Promise.all(keys.map((key) => this.check(key, signal)))).filter(
        (name) => name !== undefined,
      );
      if (waiting.length < keys.length) [progressAt, tries] = [clock.now(), 0];
      else if (clock.now() - progressAt < PATIENCE_MS) await clock.sleep(backoff(++tries, 2, 100), signal);
      else this.giveUp(keys, waiting);
      if (this.undecided.size === 0) await applied();
    }
  }

  private giveUp(keys: Key[], schedulers: string[]): void {
    for (const key of keys) for (const held of [this.undecided, this.renewing]) held.delete(key);
    for (const name of new Set(schedulers)) {
      if (name === '' || this.answering.has(name)) continue;
      this.absent.add(name);
      this.options.onNote(
        `no scheduler named ${name} has answered in ${PATIENCE_MS / 1000} s, so --settle waits for it no more`,
      );
    }
  }

  /** The name of the scheduler that the Pod still waits for. It is empty where the Pod could not be read. */
  private async check(key: Key, signal: AbortSignal): Promise<string | undefined> {
    // Taken out first, so that a copy which is made anew during the read is not forgotten.
    this.undecided.delete(key);
    let scheduler: string | undefined = '';
    await unlessPassing(signal, async () => {
      const pod = await this.options.target.get(this.pods, this.placeOf(key), { signal });
      if (this.renewing.has(key) && !pod) return;
      this.renewing.delete(key);
      scheduler = pod && this.awaited(pod);
      if (pod && isFinished(pod) && !podSpec(pod).nodeName && this.turnedAway.get(key)?.ranInSource) this.neverRan++;
      if (pod && isTurnedAway(pod)) this.turnedAway.set(key, waitingOf(pod));
      else if (scheduler === undefined) this.turnedAway.delete(key);
    });
    if (scheduler !== undefined) this.undecided.add(key);
    return scheduler;
  }

  private placeOf(key: Key): ObjectName {
    const { namespaceMap } = this.options;
    const { namespace = '', name } = nameOf(key);
    return { namespace: Object.hasOwn(namespaceMap, namespace) ? namespaceMap[namespace] : namespace, name };
  }

  private awaited(pod: KubeObject): string | undefined {
    const { nodeName, schedulingGates, schedulerName } = podSpec(pod);
    const scheduler = String(schedulerName);
    if (schedulingGates?.length || isFinished(pod)) return undefined;
    if (scheduledCondition(pod)) this.answering.add(scheduler);
    if (nodeName || isTurnedAway(pod)) return undefined;
    return this.absent.has(scheduler) && !this.answering.has(scheduler) ? undefined : scheduler;
  }
}

/** A nominated node means that a preemption is under way. */
function isTurnedAway(pod: KubeObject): boolean {
  return rejectionOf(pod) !== undefined && !isFinished(pod) && !podStatus(pod).nominatedNodeName;
}

/** Ignores a failure that will pass, since the caller comes back. */
async function unlessPassing(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(signal.aborted || error instanceof Outage || hasCode(error, 429, 500, 503, 504))) throw error;
  }
}
