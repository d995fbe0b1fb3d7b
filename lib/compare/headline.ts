import { counted, figure } from './format.ts';
import { noiseIn } from './gate.ts';
import type { Report } from './report.ts';

/** With more of the Pods gone than this, the present says too little about the nodes that the load needs. */
const MOST_GONE = 0.1;

/** The answer of `compare` in a sentence. It counts nodes only where both sides carry the same, whole load. */
export function headlineOf(report: Report): string {
  const { reference, candidate, decisions } = report;
  const { name, refused, gone, present } = candidate;
  const partial = 'so the figures are of part of the load.';
  const unfinished = [candidate, reference].find(({ pending }) => pending > 0);
  const more = candidate.unschedulable - reference.unschedulable;
  if (refused > 0) return `${name} refused ${counted(refused, 'Pod')}, ${partial}`;
  if (more > noiseIn('unschedulable', report))
    return `Compared with ${reference.name}, ${name} leaves ${counted(more, 'more Pod')} without a node.`;
  if (unfinished) return `${unfinished.name} has no verdict yet on ${counted(unfinished.pending, 'Pod')}, ${partial}`;
  if (decisions.unmatched > 0) return `Only one side was given ${counted(decisions.unmatched, 'Pod')}, ${partial}`;
  if (candidate.behind) return `${name} is not in step with its source, ${partial}`;
  if (candidate.runTimes.cutShort > 0)
    return `${name} ran ${counted(candidate.runTimes.cutShort, 'job')} for less time than the source did, ${partial}`;
  const share = `${figure(present)} of ${counted(present + gone.pods, 'Pod')}`;
  if (gone.pods > MOST_GONE * (present + gone.pods)) {
    const left = present === 0 ? 'Every Pod has finished or left' : `Only ${share} are still there`;
    return `${left}, so this instant does not show what the load needs; "kube-syncer simulate" does.`;
  }

  const pods =
    more < 0
      ? `places ${counted(-more, 'more Pod')}`
      : more > 0
        ? `places ${counted(more, 'fewer Pod')}`
        : 'places as many Pods';
  const opening = gone.pods > 0 ? `With ${share} still there, and compared` : 'Compared';
  return `${opening} with ${reference.name}, ${name} ${pods} ${describeNodes(report)}.`;
}

function describeNodes(report: Report): string {
  const { reference, candidate } = report;
  const [had, has] = [reference.nodeCount, candidate.nodeCount - candidate.unknownNodes];
  // Nodes that it was never given are no saving of its scheduler's.
  if (has < had)
    return `on ${counted(candidate.nodesInUse, 'node')}; it has only ${figure(has)} of the ${figure(had)} nodes of ${reference.name}`;
  const difference = candidate.nodesInUse - reference.nodesInUse;
  if (difference === 0) return 'and uses as many nodes';
  if (Math.abs(difference) > noiseIn('nodes', report))
    return `and uses ${counted(Math.abs(difference), difference > 0 ? 'more node' : 'fewer node')}`;
  return `and shows no difference in nodes beyond the noise (${figure(candidate.nodesInUse)} against ${figure(reference.nodesInUse)})`;
}
