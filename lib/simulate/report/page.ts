import { basename } from 'node:path';
import { brief, duration, figure, percent } from '../../compare/format.ts';
import { html, type Markup, wholePage } from '../../compare/markup.ts';
import { bar, colourOf } from './charts.ts';
import { LEFT_OUT } from './metrics.ts';
import { chartSection } from './page-charts.ts';
import { figureSection, groupSection, troubleSection } from './page-tables.ts';
import { columnsOf, isSnapshot, type SimulationReport } from './report.ts';
import { style } from './style.ts';
import { checkLines, describeInput, type FigureRow, fitRow, instant, moneyIn, rowMaker } from './tables.ts';

const VERDICTS = { passed: 'All limits hold', failed: 'A limit fails', unsound: 'No sound verdict' };

export function renderSimulationPage(report: SimulationReport): string {
  const { headline, input, verdict, notes } = report;
  const badge = verdict !== 'none' && html`<b class="badge ${verdict}">${VERDICTS[verdict]}</b>`;
  const body = html`<header><p class="soft">Scheduling simulation of <b>${basename(input.name)}</b></p>
<h1>${headline}</h1>
<p class="soft">${badge}From ${describeInput(report)}, ${timeSpan(report)}.</p></header>
<main>
${notes.map((note) => html`<p class="card note">${note}</p>`)}
<div id="tiles" class="grid tiles">${keyFigures(report).map((row) => tile(report, row))}</div>
${findings(report)}
${chartSection(report)}
${groupSection(report)}
${troubleSection(report)}
${figureSection(report)}
${about(report)}
</main>`;
  return wholePage(`${input.name}: kube-syncer simulate`, style, body);
}

function timeSpan(report: SimulationReport): string {
  const [start, end] = [instant(report.input.start), instant(report.input.end)];
  if (start === end) return `${start} UTC`;
  return `${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end} UTC`;
}

function keyFigures(report: SimulationReport): FigureRow[] {
  const [row, hasTime] = [rowMaker(report), !isSnapshot(report)];
  const hasWaits = columnsOf(report).some(({ waitSeconds }) => waitSeconds.p99 > 0);
  const hasCost = report.candidates.every(({ cost }) => cost !== null);
  const rows = [
    fitRow(report) ?? row(hasTime ? 'Peak Nodes in use' : 'Nodes in use', (run) => run.peakNodes, figure, 'nodes'),
    hasCost && hasTime && row('Cost', (run) => run.cost, moneyIn(report), 'cost'),
    hasCost && !hasTime && row('Cost for an hour', (run) => run.hourlyCost, moneyIn(report), 'hourly-cost'),
    !hasCost && hasTime && row('Node-hours', (run) => run.nodeHours, brief, 'node-hours'),
    row('Pods without a Node', ({ unplaced, lost }) => unplaced + lost.preempted + lost.displaced, figure, LEFT_OUT),
    hasWaits && row('Wait for a Node, p99', (run) => run.waitSeconds.p99, duration, 'time-to-schedule'),
    row('CPU utilisation', (run) => run.resources.cpu?.utilisation, percent),
    row('Memory utilisation', (run) => run.resources.memory?.utilisation, percent),
  ];
  return rows.flatMap((it) => it || []).slice(0, 4);
}

function tile(report: SimulationReport, { label, cells }: FigureRow): Markup {
  const most = Math.max(
    label.endsWith('utilisation') ? 1 : 0,
    ...cells.map(({ ends, value = 0 }) => ends?.[1] ?? value),
  );
  const base = cells[0]?.value;
  // A share of a very small figure says nothing.
  const shares = cells.map(({ value = 0, change }) =>
    change && base && value < 3 * base ? `${value > base ? '+' : '−'}${percent(Math.abs(value - base) / base)}` : '',
  );
  const items = cells.map(({ text, value = 0, ends, change = '' }, column) => {
    const share = shares.some(Boolean) && html`<em class="${change}">${shares[column] ?? ''}</em>`;
    const name = columnsOf(report)[column]?.name ?? '';
    return html`<li><p><span>${name}</span><b class="${change}">${text}</b></p><div>${bar(column, most, value, ends)}${share}</div></li>`;
  });
  return html`<div class="card"><h3>${label}</h3><ul>${items}</ul></div>`;
}

function findings({ candidates }: SimulationReport): Markup | false {
  const items = candidates.map((column, index) => {
    const checks = checkLines(column).map(({ text, verdict }) => html`<li class="${verdict}">${text}</li>`);
    const { name, finding } = column;
    return html`<li><i class="${colourOf(index + 1)}"></i><b>${name}</b>${finding.slice(name.length)}<ul>${checks}</ul></li>`;
  });
  const saysMore = candidates.length > 1 || candidates.some(({ verdict }) => verdict !== 'none');
  return saysMore && html`<div class="grid"><ul id="findings" class="card wide findings">${items}</ul></div>`;
}

const TERMS: [string, string][] = [
  [
    'In use',
    "A Node that runs any Pod other than a DaemonSet's. Node-hours and cost count only these, as if idle Nodes were given back at once.",
  ],
  ['Utilisation', 'What Pods request, as a share of what the Nodes in use can give. It is not measured consumption.'],
  ['Stranded', "Free capacity on Nodes in use, weighed by the share of the load's demand that does not fit into it."],
  ['Wait', 'The time without a Node, of the Pods that ran.'],
  ['Noise', 'A scheduler breaks ties at random. A difference counts only if it is too large to come from that.'],
];

function about(report: SimulationReport): Markup {
  const { input, repeat, source } = report;
  const facts: [string, string][] = [
    ['Input', `${input.name}, ${describeInput(report)}`],
    ['Time', timeSpan(report)],
    ['Runs', `${repeat} of each candidate`],
    ...(source.prices ? [['Prices', source.prices.file] satisfies [string, string]] : []),
  ];
  const list = (pairs: Iterable<[string, string]>) =>
    [...pairs].map(([term, text]) => html`<dt>${term}</dt><dd>${text}</dd>`);
  return html`<section id="about"><h2>Settings and terms</h2>
<p class="soft">kube-syncer played the input into real Kubernetes schedulers. The recorded column is the input as it was, before any what-if.</p>
<div class="grid"><dl class="card">${list(new Map([...facts, ...source.settings]))}</dl><dl class="card">${list(TERMS)}</dl></div></section>`;
}
