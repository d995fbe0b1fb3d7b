import { counted, figure, percent, type Table } from './format.ts';
import type { Report } from './report.ts';
import { isGpu, MEASURES, type Measure } from './requests.ts';
import { runTimeFaults } from './run-times.ts';
import type { NodeReport, Side, Totals } from './side.ts';

// The report in words, for the terminal and the page alike.

export const MEASURE_NAMES: Record<Measure, string> = { cpuMillis: 'CPU', memoryBytes: 'Memory', gpus: 'GPU' };

export function formatAmount(measure: Measure, value: number): string {
  if (measure === 'memoryBytes') return `${figure(value / 2 ** 30)} GiB`;
  return figure(measure === 'cpuMillis' ? value / 1000 : value);
}

/** GPUs only where there are any. */
export function measuresOf({ reference, candidate }: Report): Measure[] {
  const hasGpus = [reference, candidate].some((side) => side.allocatable.gpus + side.requested.gpus > 0);
  return MEASURES.filter((measure) => measure !== 'gpus' || hasGpus);
}

export function formatLoad(measure: Measure, load: Totals | NodeReport | undefined): string {
  if (!load) return '-';
  const [requested, allocatable] = [load.requested[measure], load.allocatable[measure]];
  const isSized = allocatable > 0 && !('unknownNodes' in load && load.unknownNodes > 0);
  const share = isSized ? ` (${Math.round((100 * requested) / allocatable)}%)` : '';
  return formatAmount(measure, requested) + share;
}

export function decisionParts({ decisions, reference, candidate }: Report): [string, number][] {
  return [
    ['on the same node', decisions.same],
    ['elsewhere', decisions.elsewhere],
    [`placed only by ${candidate.name}`, decisions.placedByCandidateOnly],
    [`placed only by ${reference.name}`, decisions.placedByReferenceOnly],
    ['placed by neither', decisions.placedByNeither],
  ];
}

export function summaryTable(report: Report): Table {
  const sides = [report.reference, report.candidate];
  const row = (label: string, cell: (side: Side) => string | undefined): string[] => [
    label,
    ...sides.map((side) => cell(side) ?? '-'),
  ];
  const ifAny = (label: string, count: (side: Side) => number): string[][] =>
    sides.some((side) => count(side) > 0) ? [row(label, (side) => figure(count(side)))] : [];
  const measures = measuresOf(report);
  const others = Object.keys(report.candidate.resources).filter((name) => !/^(cpu|memory)$/.test(name) && !isGpu(name));
  const other = (name: string, part: 'requested' | 'stranded'): string[] =>
    row(`${name} ${part}`, ({ resources: { [name]: it }, unknownNodes }) => {
      const share =
        part === 'requested' && it?.allocatable && !unknownNodes ? ` (${percent(it.requested / it.allocatable)})` : '';
      return it && `${figure(it[part])}${it.unit && ` ${it.unit}`}${share}`;
    });
  return {
    header: row('', ({ name }) => name),
    rows: [
      row('Pods placed', ({ placed }) => figure(placed)),
      row('Pods unschedulable', ({ unschedulable }) => figure(unschedulable)),
      ...ifAny('Refused, of those', ({ refused }) => refused),
      ...ifAny('Pods pending', ({ pending }) => pending),
      ...ifAny('Pods displaced', ({ displaced }) => displaced ?? 0),
      row('Nodes in use', ({ nodesInUse, nodeCount }) => `${figure(nodesInUse)} of ${figure(nodeCount)}`),
      ...measures.map((measure) => row(`${MEASURE_NAMES[measure]} requested`, (side) => formatLoad(measure, side))),
      ...others.map((name) => other(name, 'requested')),
      ...measures.map((measure) =>
        row(`${MEASURE_NAMES[measure]} stranded`, ({ stranded }) => formatAmount(measure, stranded[measure])),
      ),
      ...others.map((name) => other(name, 'stranded')),
      row('Preemptions', ({ preemptions }) => (preemptions === null ? undefined : figure(preemptions))),
      row('Time to schedule (median, p99)', ({ secondsToSchedule: time }) =>
        time ? `${time.median} s, ${time.p99} s` : undefined,
      ),
    ],
  };
}

export function reasonTable({ reference, candidate }: Report): Table {
  const sides = [reference, candidate];
  const reasons = new Set([candidate, reference].flatMap((side) => side.reasons.map(({ reason }) => reason)));
  const count = (side: Side, reason: string): number => side.reasons.find((it) => it.reason === reason)?.count ?? 0;
  return {
    header: ['Unschedulable because', ...sides.map(({ name }) => name)],
    rows: [...reasons].map((reason) => [reason, ...sides.map((side) => count(side, reason))]),
  };
}

/** The same zone or node on each side, in the order of their names. */
function paired<T extends { name: string }>(first: T[], second: T[]): [string, T | undefined, T | undefined][] {
  const [before, after] = [first, second].map((items) => new Map(items.map((item) => [item.name, item])));
  const names = new Set([...first, ...second].map(({ name }) => name));
  return [...names].map((name) => [name, before?.get(name), after?.get(name)]);
}

export const pairedNodes = ({ reference, candidate }: Report) => paired(reference.nodes, candidate.nodes);

function change(first: number | undefined, second: number | undefined): string {
  return [first, second].map((count) => (count === undefined ? '-' : figure(count))).join(' → ');
}

function loadCells(report: Report, first?: Totals | NodeReport, second?: Totals | NodeReport): string[] {
  return [
    change(first?.pods, second?.pods),
    ...measuresOf(report).map((measure) => `${formatLoad(measure, first)} → ${formatLoad(measure, second)}`),
  ];
}

const loadHeader = (report: Report): string[] => [
  'Pods',
  ...measuresOf(report).map((measure) => MEASURE_NAMES[measure]),
];

export function zoneTable(report: Report): Table {
  const zonesOf = ({ zones }: Side) => zones.map((each) => ({ ...each, name: each.zone ?? '(no zone)' }));
  const zones = paired(zonesOf(report.reference), zonesOf(report.candidate));
  return {
    header: ['Zone', 'Nodes in use', ...loadHeader(report)],
    rows: zones.map(([zone, first, second]) => [
      zone,
      change(first?.nodesInUse, second?.nodesInUse),
      ...loadCells(report, first, second),
    ]),
  };
}

export function nodeTable(report: Report): Table {
  return {
    header: ['Node', 'Zone', ...loadHeader(report)],
    rows: pairedNodes(report).map(([name, first, second]) => [
      name,
      (second ?? first)?.zone ?? '-',
      ...loadCells(report, first, second),
    ]),
  };
}

/** What a reader must know before trusting the figures. */
export function caveats({ decisions, reference, candidate }: Report): string[] {
  const notes = [reference, candidate].flatMap(({ name, pending }) =>
    pending > 0
      ? [
          `${name} has no verdict yet on ${figure(pending)} of the Pods: they are gated or in the middle of a preemption, or its scheduler is busy or not running.`,
        ]
      : [],
  );
  if (decisions.unmatched > 0)
    notes.push(
      `Only one side was asked to place ${figure(decisions.unmatched)} of the Pods. They count as load, but not as decisions.`,
    );
  for (const { name } of candidate.hasState ? [reference].filter((side) => !side.hasState) : [candidate])
    notes.push(
      `The state of the sync that filled ${name} was not found, so Pods that it refused or that have left are not counted.`,
    );
  for (const fault of [reference, candidate].flatMap(runTimeFaults))
    notes.push(`${fault}. "kube-syncer simulate" keeps each job's run time.`);
  if (candidate.behind) notes.push(`${candidate.name} may lack part of the load: ${candidate.behind}.`);
  if (reference.unknownNodes > 0)
    notes.push(
      `The size of ${counted(reference.unknownNodes, 'node')} of ${reference.name} is not known, so it has no shares of capacity.`,
    );
  if (decisions.elsewhereAlike > 0)
    notes.push(
      `Of the Pods that are elsewhere, ${figure(decisions.elsewhereAlike)} are on a node of the same size and zone. A scheduler breaks ties at random, so that may be noise.`,
    );
  if (decisions.total === 0 && candidate.gone.pods === 0)
    notes.push(
      'No Pod was handed to the scheduler. With `placement: baseline`, only Pods made after the first list are.',
    );
  return notes;
}
