import { equalJson } from '../base/json.ts';
import type { LedgerPod, NodeSpan, Stay } from '../compare/ledger.ts';
import { nodeResources, type Resources } from '../compare/requests.ts';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import type { Traits } from './input/steps.ts';

export const GATED = 'its scheduling gates were never lifted';

/** Fills a ledger's lists as time passes. The input's own ledger and each candidate's are written by it. */
export class LedgerWriter {
  readonly nodes: NodeSpan[] = [];
  readonly pods: LedgerPod[] = [];
  readonly #present = new Map<string, NodeSpan>();
  readonly #sizes = new Map<string, Resources>();

  hasNode(name: string): boolean {
    return this.#present.has(name);
  }

  putNode(node: KubeObject, at: number): void {
    const { name, labels = {} } = node.metadata;
    const allocatable = this.#shared(nodeResources(node));
    const last = this.#present.get(name);
    if (last?.allocatable === allocatable && equalJson(last.labels, labels)) return;
    this.removeNode(name, at);
    const span = { name, from: at, labels, allocatable };
    this.#present.set(name, span);
    this.nodes.push(span);
  }

  removeNode(name: string, at: number): void {
    const span = this.#present.get(name);
    if (span) span.to = at;
    this.#present.delete(name);
  }

  arrive(pod: KubeObject, { role, owner, gang, isGated }: Traits, amounts: Resources, at: number): LedgerPod {
    const requests = [{ from: at, amounts: this.#shared(amounts) }];
    const entry: LedgerPod = {
      key: keyOf(pod.metadata),
      owner,
      role,
      gang,
      arrival: at,
      requests,
      stays: [],
      outcome: 'unplaced',
    };
    if (isGated) entry.reason = GATED;
    this.pods.push(entry);
    return entry;
  }

  resize({ requests }: LedgerPod, wanted: Resources, at: number): void {
    const amounts = this.#shared(wanted);
    if (requests.at(-1)?.amounts !== amounts) requests.push({ from: at, amounts });
  }

  place(entry: LedgerPod, node: string, at: number): void {
    entry.stays.push({ node, from: at });
    entry.outcome = 'placed';
    entry.reason = undefined;
  }

  /** Ends the Pod's stay on its Node. */
  unseat(entry: LedgerPod, end: NonNullable<Stay['end']>, at: number): void {
    const stay = openStay(entry);
    if (!stay) return;
    Object.assign(stay, { to: at, end });
    entry.outcome = end === 'ended' ? 'placed' : end;
  }

  /** The Pod is gone for good, from its Node or from the queue. */
  end(entry: LedgerPod, at: number): void {
    if (openStay(entry)) this.unseat(entry, 'ended', at);
    else entry.left = at;
  }

  #shared(amounts: Resources): Resources {
    const key = JSON.stringify(amounts);
    if (!this.#sizes.has(key)) this.#sizes.set(key, amounts);
    return this.#sizes.get(key) ?? amounts;
  }
}

export function openStay({ stays }: LedgerPod): Stay | undefined {
  const last = stays.at(-1);
  return last?.to === undefined ? last : undefined;
}
