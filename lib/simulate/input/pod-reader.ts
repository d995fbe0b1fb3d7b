import type { LedgerPod } from '../../compare/ledger.ts';
import { gangOf, isDaemon } from '../../compare/pod-traits.ts';
import { podResources } from '../../compare/requests.ts';
import { shortHash } from '../../copy/stamp.ts';
import { type Key, type KubeObject, keyOf } from '../../kube/objects.ts';
import { isFinished, podSpec, podStatus, scheduledCondition } from '../../profiles/common/pod-types.ts';
import { disruptionOf, finishedOfItself, isMeantToFinish } from '../../profiles/simulator/endings.ts';
import { ownerOf } from '../../profiles/simulator/owners.ts';
import { isPinned } from '../../profiles/simulator/placement.ts';
import { runStartOf } from '../../profiles/simulator/recorded-run.ts';
import { workloadOf } from '../../rules/sample.ts';
import { type LedgerWriter, openStay } from '../ledger-writer.ts';
import type { InputEvent } from './open.ts';
import { defaultRequests, podBody } from './pod-body.ts';
import { heldNodeOf } from './pod-life.ts';
import type { PodStep, Traits } from './steps.ts';

/** A Pod that has arrived and not yet ended. */
interface Live {
  id: string;
  entry: LedgerPod;
  digest: string;
  isMeantToFinish: boolean;
  isTerminating: boolean;
  disruption?: string;
}

/** Turns a source's Pod events into steps, and into the ledger of the input as it was recorded. */
export class PodReader {
  /** By id. It is known only at a Pod's end, long after its arrival went on the tape. */
  readonly runMs = new Map<string, number>();
  /** Pods that had finished when they were first seen, at the start and after it. */
  readonly finished = { before: 0, unseen: 0 };
  readonly #uids = new Map<Key, string | undefined>();
  readonly #live = new Map<Key, Live>();
  readonly #gated = new Map<Key, KubeObject>();
  readonly #onNode = new Map<string, Set<Live>>();
  #count = 0;

  constructor(
    private readonly ledger: LedgerWriter,
    private readonly emit: (step: PodStep, at: number, source?: KubeObject) => void,
  ) {}

  read({ object: pod, at, isDelete, isOpening }: InputEvent): void {
    const key = keyOf(pod.metadata);
    const [known, { uid }] = [this.#uids.get(key), pod.metadata];
    const isAnother = Boolean(known && uid && known !== uid);
    if (isAnother && isDelete) return;
    if (isAnother) this.#forget(key, at);
    const isNew = !this.#uids.has(key);
    this.#uids.set(key, uid ?? known);
    defaultRequests(pod);
    if (isNew && isFinished(pod)) this.finished[isOpening ? 'before' : 'unseen']++;
    else if (isNew ? !isDelete : this.#gated.has(key) && pod.spec) {
      this.#gated.delete(key);
      if (podSpec(pod).schedulingGates?.length) this.#gated.set(key, pod);
      else this.#arrive(pod, at, isOpening, isNew);
    }
    const live = this.#live.get(key);
    // Another tool's Delete holds only the name.
    if (live && (!isDelete || pod.spec)) this.#update(live, pod, at, isDelete);
    if (isDelete) this.#forget(key, at);
  }

  nodeRemoved(name: string, at: number): void {
    for (const { entry } of this.#onNode.get(name) ?? []) {
      this.ledger.unseat(entry, entry.role === 'daemon' ? 'ended' : 'displaced', at);
    }
    this.#onNode.delete(name);
  }

  /** Accounts for the Pods that are still behind a gate when the input ends. */
  close(at: number): void {
    for (const pod of this.#gated.values()) this.#arrive(pod, at, false, false);
  }

  #arrive(pod: KubeObject, at: number, isOpening: boolean, isNew: boolean): void {
    const { nodeName, schedulingGates } = podSpec(pod);
    const [daemon, pinned] = [isDaemon(pod), isNew && isPinned(pod)];
    const traits: Traits = {
      role: daemon ? 'daemon' : pinned ? 'fixed' : 'scheduled',
      isPinned: pinned,
      home: daemon || pinned ? nodeName || heldNodeOf(pod) : undefined,
      ...(isOpening && nodeName && { openingNode: nodeName, startTime: podStatus(pod).startTime }),
      ...(schedulingGates?.length && { isGated: true }),
      owner: ownerOf(pod),
      gang: gangOf(pod),
      workload: workloadOf(pod),
    };
    const id = String(++this.#count);
    const entry = this.ledger.arrive(pod, traits, podResources(pod), at);
    const live = { id, entry, digest: digestOf(pod), isMeantToFinish: isMeantToFinish(pod), isTerminating: false };
    this.#live.set(entry.key, live);
    this.emit({ is: 'arrives', id, pod: podBody(pod), traits }, at, pod);
  }

  #update(live: Live, pod: KubeObject, at: number, isDelete: boolean): void {
    const { id, entry } = live;
    const { nodeName } = podSpec(pod);
    const hasFinished = isFinished(pod);
    const hasCompleted = hasFinished && !live.isTerminating && finishedOfItself(pod);
    live.disruption = disruptionOf(pod) ?? live.disruption;
    const from = entry.stays.length === 0 ? runStartOf(pod, entry.arrival, at) : undefined;
    // A trace that shows no binding has the Pod on a Node that it does not name.
    if (from !== undefined) this.#place(live, nodeName ?? '', from);
    else if (nodeName && !openStay(entry) && this.ledger.hasNode(nodeName)) this.#place(live, nodeName, at);
    if (!nodeName && !hasFinished) entry.reason = scheduledCondition(pod)?.message ?? entry.reason;
    if (hasFinished) this.#end(live, at, hasCompleted);
    if (hasFinished || isDelete) return;

    const digest = digestOf(pod);
    if (digest !== live.digest) {
      live.digest = digest;
      this.ledger.resize(entry, podResources(pod), at);
      this.emit({ is: 'changes', id, pod: podBody(pod) }, at);
    }
    if (pod.metadata.deletionTimestamp && !live.isTerminating) {
      live.isTerminating = true;
      this.emit({ is: 'terminates', id }, at);
    }
  }

  #place(live: Live, node: string, at: number): void {
    this.ledger.place(live.entry, node, at);
    this.#onNode.set(node, (this.#onNode.get(node) ?? new Set()).add(live));
  }

  #end(live: Live, at: number, hasCompleted: boolean): void {
    const { id, entry } = live;
    const [first, last] = [entry.stays[0], entry.stays.at(-1)];
    if (live.disruption === 'PreemptionByScheduler' && openStay(entry)) this.ledger.unseat(entry, 'preempted', at);
    if (openStay(entry) || !last) this.ledger.end(entry, at);
    else entry.left = last.to;
    const runsToCompletion = entry.role !== 'daemon' && (hasCompleted || live.isMeantToFinish);
    if (first && last && runsToCompletion) this.runMs.set(id, (last.to ?? at) - first.from);
    else this.emit({ is: 'ends', id }, at);
    if (last) this.#onNode.get(last.node)?.delete(live);
    this.#live.delete(entry.key);
  }

  #forget(key: Key, at: number): void {
    const gated = this.#gated.get(key);
    if (gated) this.#arrive(gated, at, false, false);
    const live = this.#live.get(key);
    if (live) this.#end(live, at, false);
    this.#gated.delete(key);
    this.#uids.delete(key);
  }
}

/** Of all that can change in a Pod and matters to a scheduler. A kubelet's reports leave it as it is. */
function digestOf(pod: KubeObject): string {
  const parts = [
    pod.metadata.labels,
    podSpec(pod).tolerations,
    podResources(pod),
    podStatus(pod).resourceClaimStatuses,
  ];
  return shortHash(JSON.stringify(parts));
}
