import type { Key } from '../kube/objects.ts';
import { byName } from './format.ts';
import { podVector, RequestMix, resourceNames } from './fragmentation.ts';
import type { Layout, PodFacts } from './layout.ts';
import { type Amounts, amounts, amountsOf } from './requests.ts';
import { type Side, sideOf } from './side.ts';
import { percentiles } from './statistics.ts';

/** The shape of `compare --json`. */
export interface Report {
  decisions: {
    total: number;
    same: number;
    elsewhere: number;
    /** Of those elsewhere: on a node of the same size and zone, between which a scheduler picks at random. */
    elsewhereAlike: number;
    placedByReferenceOnly: number;
    placedByCandidateOnly: number;
    placedByNeither: number;
    /** Pods that only one side was asked to place. They are in no other count of decisions. */
    unmatched: number;
  };
  /** The median requests. */
  typicalPod: Amounts;
  reference: Side;
  candidate: Side;
  /** Every decision that differs. */
  differences: { pod: Key; owner: string | null; reference: string | null; candidate: string | null }[];
}

/** A Pod that finished in the source while it waited here is no decision, but the load did hold it. */
function wasAskedToPlace(pod: PodFacts | undefined): boolean {
  return pod !== undefined && (pod.isDecision || (pod.finished && !pod.node));
}

/** The other side may have run the job sooner, and deleted it. */
const hasOutlasted = (pod: PodFacts | undefined): boolean => pod?.finishedInSource === true && !pod.finished;

export function buildReport(reference: Layout, candidate: Layout): Report {
  const decisionsOf = ({ pods }: Layout): Key[] => [...pods].flatMap(([key, pod]) => (pod.isDecision ? [key] : []));
  const keys = decisionsOf(candidate)
    .filter((key) => reference.pods.get(key)?.isDecision)
    .sort(byName);
  const onlyIn = (side: Layout, { pods }: Layout): number =>
    decisionsOf(side).filter((key) => !wasAskedToPlace(pods.get(key)) && !hasOutlasted(side.pods.get(key))).length;
  const pairs = keys.map((pod) => ({
    pod,
    owner: candidate.pods.get(pod)?.owner ?? null,
    reference: reference.pods.get(pod)?.node ?? null,
    candidate: candidate.pods.get(pod)?.node ?? null,
  }));
  const placed = (first: boolean, second: boolean) =>
    pairs.filter((pair) => Boolean(pair.reference) === first && Boolean(pair.candidate) === second);
  const same = placed(true, true).filter((pair) => pair.reference === pair.candidate).length;

  const isAlike = (pair: (typeof pairs)[number]): boolean => {
    const [first, second] = [reference.nodes.get(pair.reference ?? ''), candidate.nodes.get(pair.candidate ?? '')];
    return pair.reference !== pair.candidate && first !== undefined && JSON.stringify(first) === JSON.stringify(second);
  };

  const pods = [...reference.pods.values(), ...candidate.pods.values()];
  const work = pods.filter((pod) => !pod.finished && !pod.followsNode).map(({ requests }) => requests);
  const sizes = work.map(amountsOf);
  const typicalPod = amounts((measure) => percentiles(sizes.map((size) => size[measure])).median);
  const nodes = [...reference.nodes.values(), ...candidate.nodes.values()];
  const names = resourceNames([
    ...nodes.map(({ allocatable }) => allocatable),
    ...pods.map(({ requests }) => requests),
  ]);
  const mix = new RequestMix(work.map((requests) => podVector(names, requests)));
  return {
    decisions: {
      total: keys.length,
      same,
      elsewhere: placed(true, true).length - same,
      elsewhereAlike: placed(true, true).filter(isAlike).length,
      placedByReferenceOnly: placed(true, false).length,
      placedByCandidateOnly: placed(false, true).length,
      placedByNeither: placed(false, false).length,
      unmatched: onlyIn(candidate, reference) + onlyIn(reference, candidate),
    },
    typicalPod,
    reference: sideOf(reference, keys, names, mix),
    candidate: sideOf(candidate, keys, names, mix),
    differences: pairs.filter((pair) => pair.reference !== pair.candidate),
  };
}
