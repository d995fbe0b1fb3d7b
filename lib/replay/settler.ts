import type { Outcome } from '../apply/outcome.ts';
import { backoff, type Clock } from '../base/clock.ts';
import { Outage } from '../base/errors.ts';
import { readAnyStamp } from '../copy/stamp.ts';
import { type Cluster, hasCode, type Source, unlessCode } from '../kube/api.ts';
import { type Key, type KubeObject, nameOf, type ObjectName } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { POD_RESOURCE } from '../kube/well-known.ts';
import { annotate } from '../profiles/common/metadata.ts';
import { isFinished, podSpec, podStatus, scheduledCondition } from '../profiles/common/pod-types.ts';
import { podDependents } from '../profiles/common/pods.ts';
import { WAITED } from '../profiles/simulator/annotations.ts';
import { owedRunOf } from '../profiles/simulator/run-times.ts';
import { recordedWait, rejectionOf } from '../profiles/simulator/waits.ts';
import { type Waiting, waitingOf } from './retries.ts';

/** A Pod may be held for others of its gang that the recording has yet to bring. */
export const PATIENCE_MS = 10_000;
/** A scheduler that turns a Pod away again writes nothing, so its retry can only be given time. */
const RETRY_MS = { first: 50, each: 2 };
const READS_AT_ONCE = 16;
/** Each Pod in line costs a delete and a create, every time that room is freed. From this many on, that is felt. */
const LONG_LINE = 32;

export interface SettlerOptions {
  target: Cluster;
  namespaceMap: Record<string, string>;
  clock: Clock;
  /** Its clock has kept pace with the scheduler from the start, so the waits on it are true. */
  notesWaits: boolean;
  /** True for a bound copy whose start the engine has yet to note. The clock must stand still for that. */
  isUnnoted(copy: KubeObject): boolean;
  /** When a job that has yet to run came before the scheduler, on the recording's clock. */
  arrivalOf(copy: KubeObject): number | undefined;
  /** Aborted once the engine brings back no more copies. */
  engineSignal: AbortSignal;
  onNote(text: string): void;
}

/** Waits for the target's scheduler to give its verdict on each Pod that was handed to it. */
export class Settler {
  private readonly undecided = new Set<Key>();
  private readonly turnedAway = new Map<Key, Waiting>();
  /** Copies that were deleted here, until the engine has brought them back. */
  private readonly renewing = new Set<Key>();
  private readonly answering = new Set<string>();
  private readonly absent = new Set<string>();
  private wasLineLong = false;
  /** The recording's clock. */
  private now = 0;

  constructor(private readonly options: SettlerOptions) {}

  /** Takes over the Pods that an earlier run left waiting. None has waited since before `start`. */
  async resume(source: Source, start: number, signal?: AbortSignal): Promise<void> {
    for await (const copy of listObjects(this.options.target, POD_RESOURCE, {
      fieldSelector: 'spec.nodeName=',
      signal,
    })) {
      const key = readAnyStamp('pods', copy.metadata)?.origin.key;
      if (!key || isFinished(copy)) continue;
      this.undecided.add(key);
      if (!isTurnedAway(copy)) continue;
      const born = Date.parse((await source.get(POD_RESOURCE, nameOf(key)))?.metadata.creationTimestamp ?? '');
      const since = this.options.arrivalOf(copy) ?? Math.max(start, born || (owedRunOf(copy)?.from ?? 0));
      this.turnedAway.set(key, waitingOf(copy, since));
    }
  }

  observe({ resource, key, result }: Outcome): void {
    if (resource !== 'pods' || result === 'unchanged' || result === 'skipped') return;
    this.renewing.delete(key);
    if (result === 'deleted') for (const keys of [this.undecided, this.turnedAway]) keys.delete(key);
    else this.undecided.add(key);
  }

  /** `applied` resolves once the engine is idle, which it is not while it brings back a preempted Pod. */
  async settle(
    { roomChanged, at }: { roomChanged: boolean; at: number },
    applied: () => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    this.now = at;
    const waiting = roomChanged ? [...this.turnedAway.keys()] : [];
    if (waiting.length > 0) await this.options.clock.sleep(RETRY_MS.first + RETRY_MS.each * waiting.length, signal);
    for (const key of waiting) this.undecided.add(key);
    await this.awaitVerdicts(applied, signal);

    const hopeless = new Set<string>();
    for (const key of roomChanged ? this.inLine() : []) {
      const likeness = this.turnedAway.get(key)?.likeness;
      if (!likeness || hopeless.has(likeness) || signal.aborted) continue;
      await this.askAgain(key, applied, signal);
      if (this.turnedAway.has(key)) hopeless.add(likeness);
    }

    // A scheduler that skips backoff may still be slow. Its verdict on a new copy shows that it has caught up.
    const [first] = roomChanged ? this.inLine() : [];
    if (first === undefined || this.turnedAway.get(first)?.likeness) return;
    await this.askAgain(first, applied, signal);
    for (const key of this.turnedAway.keys()) this.undecided.add(key);
    await this.awaitVerdicts(applied, signal);
  }

  /**
   * Called before room is freed. A Pod's backoff grows with each try and runs on the wall clock, so in a fast replay the
   * youngest would get the room. New copies, made in order, have all had one try.
   */
  async lineUp(applied: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const line = this.inLine();
    if (line.length > LONG_LINE && !this.wasLineLong) {
      this.wasLineLong = true;
      this.options.onNote(
        `more than ${LONG_LINE} Pods wait at once, and keeping their order is slow. "kube-syncer simulate" is faster`,
      );
    }
    for (const key of line.length > 1 ? line : []) if (!signal.aborted) await this.renew(key, signal);
    await this.awaitVerdicts(applied, signal);
  }

  isWaiting(key: Key): boolean {
    return this.turnedAway.has(key);
  }

  /** By priority, and then by how long they have waited. */
  private inLine(): Key[] {
    return [...this.turnedAway]
      .sort(([, a], [, b]) => b.priority - a.priority || a.since - b.since)
      .map(([key]) => key);
  }

  private async askAgain(key: Key, applied: () => Promise<void>, signal: AbortSignal): Promise<void> {
    await this.renew(key, signal);
    await this.awaitVerdicts(applied, signal);
  }

  /** A new copy has no backoff, and gets a verdict that can be waited for. It returns once the engine has brought the copy back. */
  private async renew(key: Key, signal: AbortSignal): Promise<void> {
    const { target, clock, engineSignal } = this.options;
    this.undecided.add(key);
    await unlessPassing(signal, async () => {
      const pod = await target.get(POD_RESOURCE, this.placeOf(key), { signal });
      if (!pod || podSpec(pod).nodeName || podStatus(pod).nominatedNodeName) return;
      // The claims that were generated for it name its UID, and the source no longer has them to copy again.
      if (owedRunOf(pod) && podDependents(pod).length > 0) return;
      const { uid, resourceVersion } = pod.metadata;
      this.renewing.add(key);
      // An interrupt waits from here on, since the copy is all that is left of a job that has ended in the source.
      const preconditions = { uid, resourceVersion };
      const deleting = target.delete(POD_RESOURCE, pod.metadata, { preconditions, signal: engineSignal });
      if (
        await unlessCode(
          deleting.then(() => true),
          404,
          409,
        )
      ) {
        const patientUntil = clock.now() + PATIENCE_MS;
        while (this.renewing.has(key) && clock.now() < patientUntil && !engineSignal.aborted)
          await clock.sleep(1, engineSignal);
      }
    });
    this.renewing.delete(key);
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
    for (const key of keys) this.undecided.delete(key);
    for (const name of new Set(schedulers)) {
      if (name === '' || this.answering.has(name)) continue;
      this.absent.add(name);
      this.options.onNote(
        `no scheduler named ${name} has answered in ${PATIENCE_MS / 1000} s, so the replay waits for it no more`,
      );
    }
  }

  /** The name of the scheduler that the Pod still waits for. It is empty where the wait is for something else. */
  private async check(key: Key, signal: AbortSignal): Promise<string | undefined> {
    // Taken out first, so that a copy which is made anew during the read is not forgotten.
    this.undecided.delete(key);
    let scheduler: string | undefined = '';
    await unlessPassing(signal, async () => {
      const pod = await this.options.target.get(POD_RESOURCE, this.placeOf(key), { signal });
      if (pod && this.options.isUnnoted(pod)) return;
      const since = this.turnedAway.get(key)?.since;
      if (pod && podSpec(pod).nodeName) await this.noteWait(pod, (this.now - (since ?? this.now)) / 1000, signal);
      scheduler = pod && this.awaited(pod);
      if (pod && isTurnedAway(pod))
        this.turnedAway.set(key, waitingOf(pod, since ?? this.options.arrivalOf(pod) ?? this.now));
      else if (scheduler === undefined) this.turnedAway.delete(key);
    });
    if (scheduler !== undefined) this.undecided.add(key);
    return scheduler;
  }

  /** The target's own times tell of the replay's pace. */
  private async noteWait(copy: KubeObject, seconds: number, signal: AbortSignal): Promise<void> {
    if (!this.options.notesWaits || recordedWait(copy) !== undefined || seconds < 1) return;
    annotate(copy, WAITED, String(Math.round(seconds)));
    await this.options.target.replace(POD_RESOURCE, copy, { signal });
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
    if (!(signal.aborted || error instanceof Outage || hasCode(error, 404, 409, 429, 500, 503, 504))) throw error;
  }
}
