import { groupBy } from '../../base/collections.ts';
import {
  brief,
  counted,
  duration,
  figure,
  listed,
  money,
  percent,
  resourceLabel,
  type Table,
} from '../../compare/format.ts';
import type { Group } from '../../compare/node-figures.ts';
import { describeCheck } from '../../compare/thresholds.ts';
import type { Column, RunFigures } from './column.ts';
import { fallsBehind, figureOf, LEFT_OUT, signAgainst } from './metrics.ts';
import { type CandidateColumn, columnsOf, isSnapshot, runsOf, type SimulationReport, type Verdict } from './report.ts';

// The report in words, for the terminal and the page alike.

export interface Cell {
  text: string;
  value?: number;
  ends?: [number, number];
  /** The lowest and highest run, where they differ. */
  range?: string;
  /** Against the recording, beyond the noise. */
  change?: 'better' | 'worse';
}

export interface FigureRow {
  label: string;
  cells: Cell[];
}

export function resourcesOf(report: SimulationReport): string[] {
  return [...new Set(columnsOf(report).flatMap(({ resources }) => Object.keys(resources)))];
}

export const isRequested = (report: SimulationReport, name: string): boolean =>
  columnsOf(report).some(({ resources }) => resources[name]?.peakRequested);

export const amount = (value: number): string => brief(Math.round(value * 100) / 100);

export const moneyIn =
  ({ currency }: SimulationReport) =>
  (value: number) =>
    money(value, currency ?? '');

export function rowMaker(report: SimulationReport) {
  const [reference = [], ...runs] = runsOf(report);
  // A candidate that drops or delays load needs less of everything, which is no gain.
  const dropsLoad = runs.map((it) => signAgainst(LEFT_OUT, it, reference) > 0 || fallsBehind(it, reference));
  return (
    label: string,
    of: (run: RunFigures) => number | null | undefined,
    show = brief,
    metric?: string,
  ): FigureRow => ({
    label,
    cells: columnsOf(report).map((column, index): Cell => {
      const [value, min, max] = [column, column.range.min, column.range.max].map(of);
      // An input that does not say where its Pods ran would seem to have needed no Node.
      if (value !== undefined && metric && index === 0 && figureOf(metric, report.source.recorded) === null)
        return { text: 'unknown' };
      if (typeof value !== 'number') return { text: value === null ? 'unknown' : '-' };
      const ends = [show(min ?? value), show(max ?? value)];
      const sign = metric && index > 0 ? signAgainst(metric, runs[index - 1] ?? [], reference) : 0;
      const change = sign > 0 ? 'worse' : sign < 0 && !dropsLoad[index - 1] ? 'better' : undefined;
      const range = ends[0] === ends[1] ? undefined : ends.join('–');
      return { text: show(value), value, ends: [min ?? value, max ?? value], range, change };
    }),
  });
}

export function fitRow(report: SimulationReport): FigureRow | undefined {
  const selector = report.source.candidates[0]?.fit?.selector;
  const cells = columnsOf(report).map(({ fit }) =>
    fit === null ? { text: 'none fits' } : { text: figure(fit), value: fit },
  );
  return selector === undefined ? undefined : { label: `Nodes like ${selector}`, cells };
}

export function summaryRows(report: SimulationReport): FigureRow[] {
  const [row, columns] = [rowMaker(report), columnsOf(report)];
  const ifAny = (label: string, of: (run: RunFigures) => number, metric?: string): FigureRow | false =>
    columns.some(({ range }) => of(range.max) > 0) && row(label, of, figure, metric);
  const [hasTime, hasPrices] = [!isSnapshot(report), report.source.prices !== undefined];
  const rows = [
    fitRow(report),
    row(hasTime ? 'Peak Nodes in use' : 'Nodes in use', (run) => run.peakNodes, figure, 'nodes'),
    hasTime && row('Node-hours', (run) => run.nodeHours, brief, 'node-hours'),
    hasTime && hasPrices && row('Cost', (run) => run.cost, moneyIn(report), 'cost'),
    !hasTime && hasPrices && row('Cost for an hour', (run) => run.hourlyCost, moneyIn(report), 'hourly-cost'),
    row('Pods handed to the scheduler', (run) => run.pods, figure),
    row('Unplaced', (run) => run.unplaced, figure, 'unschedulable'),
    ifAny('Refused, of those', (run) => run.outcomes.refused, 'refused'),
    ifAny('Unanswered, of those', (run) => run.outcomes.unanswered, 'pending'),
    row('Preemptions', (run) => run.preemptions, figure, 'preemptions'),
    ifAny('Displaced from a lost Node', (run) => run.displaced, 'displaced'),
    ifAny('Never placed again', ({ lost }) => lost.preempted + lost.displaced),
    columns.some(({ gangs }) => gangs > 0) &&
      row('Gangs partly placed', (run) => run.partialGangs, figure, 'partial-gangs'),
    hasTime && row('Wait, median', (run) => run.waitSeconds.median, duration, 'wait-median'),
    hasTime && row('Wait, p99', (run) => run.waitSeconds.p99, duration, 'time-to-schedule'),
    hasTime && row('Wait, longest', (run) => run.waitSeconds.max, duration, 'wait-max'),
  ];
  return rows.flatMap((it) => it || []);
}

export function resourceRows(report: SimulationReport): FigureRow[] {
  const row = rowMaker(report);
  return resourcesOf(report).flatMap((name) => {
    const unit = columnsOf(report).find(({ resources }) => resources[name])?.resources[name]?.unit;
    return [
      row(`${resourceLabel(name)} utilisation`, ({ resources }) => resources[name]?.utilisation, percent),
      row(
        `${resourceLabel(name)} stranded${unit ? `, ${unit}` : ''}`,
        ({ resources }) => resources[name]?.stranded,
        amount,
        `stranded-${name}`,
      ),
    ];
  });
}

export interface Breakdown {
  title: string;
  /** What each group has, and what each column's cell then holds, in order. */
  measures: { label: string; of(group: Group): number | null; show(value: number): string }[];
  /** The largest first. */
  rows: { name: string; groups: (Group | undefined)[] }[];
}

export function breakdownsOf(report: SimulationReport): Breakdown[] {
  const hasTime = !isSnapshot(report);
  const measures: Breakdown['measures'] = [
    { label: hasTime ? 'peak Nodes' : 'Nodes in use', of: (it) => it.peakNodes, show: figure },
  ];
  if (hasTime) measures.push({ label: 'node-hours', of: (it) => it.nodeHours, show: brief });
  if (report.source.prices)
    measures.push({
      label: hasTime ? 'cost' : 'cost for an hour',
      of: (it) => (hasTime ? it.cost : it.hourlyCost),
      show: moneyIn(report),
    });
  const kinds = [
    ['pools', 'Pool'],
    ['instanceTypes', 'Instance type'],
    ['zones', 'Zone'],
  ] as const;
  return kinds.flatMap(([kind, title]) => {
    const columns = columnsOf(report).map((column) => new Map(column[kind].map((group) => [group.name, group])));
    const names = [...new Set(columns.flatMap((groups) => [...groups.keys()]))];
    if (names.every((name) => name === null)) return [];
    const size = (groups: (Group | undefined)[]): number =>
      Math.max(...groups.map((it) => (hasTime ? (it?.cost ?? it?.nodeHours) : (it?.hourlyCost ?? it?.peakNodes)) ?? 0));
    const rows = names.map((name) => ({ name: name ?? '(none)', groups: columns.map((groups) => groups.get(name)) }));
    return { title, measures, rows: rows.sort((a, b) => size(b.groups) - size(a.groups)) };
  });
}

export function groupCell(group: Group | undefined, { of, show }: Breakdown['measures'][number]): string {
  const value = group && of(group);
  return typeof value === 'number' ? show(value) : group ? 'no price' : '-';
}

export interface Trouble {
  reason: string;
  names: string[];
}

const OUTCOMES = {
  unplaced: '',
  unanswered: '',
  refused: 'Refused: ',
  preempted: 'Preempted: ',
  displaced: 'Displaced: ',
};

/** A column's Pods without a Node by reason, the commonest first, and then its partly placed gangs. */
function troublesIn({ unplacedPods, partlyPlacedGangs, runs }: Column): Trouble[] {
  const how = (item: { runs: number }): string =>
    item.runs < runs.length ? ` (in ${item.runs} of ${runs.length} runs)` : '';
  const pods = [...groupBy(unplacedPods, ({ outcome, reason }) => OUTCOMES[outcome] + reason)]
    .map(([reason, group]) => ({ reason, names: group.sort((a, b) => b.runs - a.runs).map((it) => it.pod + how(it)) }))
    .sort((a, b) => b.names.length - a.names.length);
  const gangs = partlyPlacedGangs.map((it) => `${it.gang} with ${it.placed} of ${it.needed}${how(it)}`);
  return gangs.length > 0 ? [...pods, { reason: 'Gangs that were only partly placed', names: gangs }] : pods;
}

/** Columns that leave out the same Pods for the same reasons share an entry. */
export function troublesOf(report: SimulationReport): { columns: number[]; troubles: Trouble[] }[] {
  const each = columnsOf(report).map((column, index) => ({ index, troubles: troublesIn(column) }));
  const alike = groupBy(
    each.filter(({ troubles }) => troubles.length > 0),
    ({ troubles }) => JSON.stringify(troubles),
  );
  return [...alike.values()].map((group) => ({
    columns: group.map(({ index }) => index),
    troubles: group[0].troubles,
  }));
}

export function checkLines({ checks, doubts }: CandidateColumn): { text: string; verdict: Verdict }[] {
  const isSound = doubts.length === 0;
  return [
    ...checks.map((check) => ({
      text: describeCheck(check, isSound ? 'passed' : 'not judged'),
      verdict: check.failed ? ('failed' as const) : isSound ? ('passed' as const) : ('unsound' as const),
    })),
    ...doubts.map((doubt) => ({ text: `no verdict: ${doubt}`, verdict: 'unsound' as const })),
  ];
}

export const instant = (iso: string): string => iso.slice(0, 16).replace('T', ' ');

export function describeInput({ input, recorded }: SimulationReport): string {
  const what = { recording: 'a recording', dump: 'a dump', cluster: 'a snapshot' }[input.kind];
  const pods = Object.values(recorded.outcomes).reduce((total, count) => total + count);
  const size = listed([counted(recorded.nodes, 'Node'), counted(pods, 'Pod')]);
  return `${what} of ${size}${input.seconds > 0 ? ` over ${duration(input.seconds)}` : ''}`;
}

export function describeRuns({ repeat }: SimulationReport): string {
  return repeat > 1 ? `Medians of ${repeat} runs, with the range where runs differ.` : 'One run of each candidate.';
}

export function plainTable(report: SimulationReport, rows: FigureRow[]): Table {
  return {
    header: ['', ...columnsOf(report).map(({ name }) => name)],
    rows: rows.map(({ label, cells }) => [
      label,
      ...cells.map(({ text, range }) => (range ? `${text} (${range})` : text)),
    ]),
  };
}
