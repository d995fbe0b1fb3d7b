import { SyncError } from '../base/errors.ts';
import { generalReason } from '../compare/reasons.ts';
import type { Key, KubeObject } from '../kube/objects.ts';
import { keyOf } from '../kube/objects.ts';
import { parseCandidates, prepareCandidates } from './control-plane/candidates.ts';
import { ControlPlane } from './control-plane/control-plane.ts';
import type { Candidate } from './control-plane/scheduler.ts';
import { readScript } from './input/script.ts';
import { play } from './player/play.ts';

export interface Trial {
  /** The cluster's Kubernetes version, such as `v1.34.3-eks-1`. */
  version: string;
  /** Its Namespaces and Nodes, and the Pods that are bound there. */
  objects: KubeObject[];
  /** Unbound, in the order in which they would be created. */
  pods: KubeObject[];
  signal?: AbortSignal;
  onNote?(text: string): void;
}

/** Would these Pods fit this cluster, by the real default scheduler? Gives the reason for each that is left without a Node. */
export async function scheduleOnCopy(trial: Trial): Promise<Map<Key, string>> {
  const { objects, pods, signal, onNote = () => {} } = trial;
  if (pods.length === 0) return new Map();
  if (!objects.some(({ kind }) => kind === 'Node')) {
    return new Map(pods.map(({ metadata }) => [keyOf(metadata), 'no nodes available to schedule pods']));
  }
  const at = Date.now();
  const events = [...objects, ...pods].map((object) => ({
    at,
    isOpening: true,
    isDelete: false,
    object: structuredClone(object),
  }));
  const script = await readScript({ name: 'the target', kind: 'cluster', events }, signal);
  const candidate = await defaultScheduler(trial);
  const plane = await ControlPlane.start(candidate, { isLean: true, signal });
  try {
    const ledger = await play({
      plane,
      candidate,
      script,
      steps: script.steps(),
      placement: 'baseline',
      signal,
      onNote,
    });
    const outcomes = new Map(ledger.pods.map((pod) => [pod.key, pod]));
    return new Map(
      pods.flatMap(({ metadata }): [Key, string][] => {
        const { outcome = 'unplaced', reason } = outcomes.get(keyOf(metadata)) ?? {};
        return outcome === 'placed' ? [] : [[keyOf(metadata), reason ? generalReason(reason) : `it was ${outcome}`]];
      }),
    );
  } finally {
    await plane.stop();
  }
}

/** Of the cluster's own version if that can be had. */
async function defaultScheduler({ version, signal, onNote }: Trial): Promise<Candidate> {
  const prepare = async (text: string): Promise<Candidate> =>
    (await prepareCandidates(await parseCandidates([text]), { signal }))[0] as Candidate;
  const atHand = await prepare('default');
  const minor = /\d+\.\d+/.exec(version)?.[0];
  if (!minor || atHand.version?.startsWith(`v${minor}.`)) return atHand;
  return prepare(`default@${minor}`).catch((error: unknown) => {
    if (!(error instanceof SyncError)) throw error;
    onNote?.(`the scheduler of Kubernetes ${minor} cannot be had, so that of ${atHand.version} stands in`);
    return atHand;
  });
}
