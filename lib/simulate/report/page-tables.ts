import { counted, figure, listed } from '../../compare/format.ts';
import { html, type Markup } from '../../compare/markup.ts';
import type { Group } from '../../compare/node-figures.ts';
import { bar, colourOf } from './charts.ts';
import { columnsOf, type SimulationReport } from './report.ts';
import {
  type Breakdown,
  breakdownsOf,
  type Cell,
  describeRuns,
  groupCell,
  resourceRows,
  summaryRows,
  type Trouble,
  troublesOf,
} from './tables.ts';

const MOST_OPEN_GROUPS = 6;
const MOST_REASONS = 8;
const [MOST_OPEN_NAMES, MOST_NAMES] = [4, 500];

export const labelOf = (name: string, column: number): Markup => html`<i class="${colourOf(column)}"></i>${name}`;

export function figureSection(report: SimulationReport): Markup {
  const cell = ({ text, range, change }: Cell): Markup =>
    html`<td><span class="${change ?? ''}">${text}</span>${range ? html` <small>${range}</small>` : false}</td>`;
  const rows = [...summaryRows(report), ...resourceRows(report)];
  return html`<section id="figures" class="short"><h2>All figures</h2>
<p class="soft">${describeRuns(report)} Colour marks what is <span class="better">better</span> or <span class="worse">worse</span> than recorded, beyond the noise.</p>
<div class="grid"><div class="card wide scrolls"><table>
<thead><tr><td></td>${columnsOf(report).map(({ name }, i) => html`<th scope="col">${labelOf(name, i)}</th>`)}</tr></thead>
<tbody>${rows.map(({ label, cells }) => html`<tr><th scope="row">${label}</th>${cells.map(cell)}</tr>\n`)}</tbody></table></div></div></section>`;
}

function breakdown(report: SimulationReport, { title, measures, rows }: Breakdown, isWide: boolean): Markup {
  const sizeOf = (group: Group | undefined): number => (group && measures.at(-1)?.of(group)) ?? 0;
  const most = rows.reduce((highest, { groups }) => Math.max(highest, ...groups.map(sizeOf)), 0);
  const names = columnsOf(report).map(({ name }) => name);
  const body = ({ name, groups }: Breakdown['rows'][number]): Markup =>
    html`<tbody>${groups.map(
      (group, column) =>
        html`<tr>${column === 0 && html`<th rowspan="${groups.length}" scope="rowgroup">${name}</th>`}
<td class="bars" title="${names[column] ?? ''}">${bar(column, most, sizeOf(group))}</td>${measures.map((it) => html`<td>${groupCell(group, it)}</td>`)}</tr>`,
    )}</tbody>\n`;
  const table = (part: Breakdown['rows']): Markup =>
    html`<table class="groups"><thead><tr><th scope="col" colspan="2">${title}</th>${measures.map(({ label }) => html`<th scope="col"><small>${label}</small></th>`)}</tr></thead>${part.map(body)}</table>`;
  const rest = rows.slice(MOST_OPEN_GROUPS);
  return html`<div class="card scrolls short${isWide ? ' wide' : ''}">${table(rows.slice(0, MOST_OPEN_GROUPS))}
${rest.length > 0 && html`<details><summary>${figure(rest.length)} more, each smaller</summary>${table(rest)}</details>`}</div>`;
}

export function groupSection(report: SimulationReport): Markup | false {
  const all = breakdownsOf(report);
  const title = report.source.prices ? 'Where the cost is' : 'Where the Nodes are';
  return (
    all.length > 0 &&
    html`<section id="groups"><h2>${title}</h2><p class="soft">Each row has its own peak and median, so rows need not add up to the whole.</p>
<ul class="legend">${columnsOf(report).map(({ name }, i) => html`<li>${labelOf(name, i)}</li>`)}</ul>
<div class="grid">${all.map((it, index) => breakdown(report, it, index === 0 && all.length % 2 === 1))}</div></section>`
  );
}

function trouble({ reason, names }: Trouble): Markup {
  const all = html`<details><summary>Show ${names.length > MOST_NAMES ? `the first ${MOST_NAMES}` : 'all'}</summary><p>${names.slice(0, MOST_NAMES).join(', ')}</p></details>`;
  return html`<li><b>${figure(names.length)}</b><div>${reason}<p>${listed(names, MOST_OPEN_NAMES)}</p>${names.length > MOST_OPEN_NAMES && all}</div></li>`;
}

export function troubleSection(report: SimulationReport): Markup | false {
  const names = columnsOf(report).map(({ name }) => name);
  const cards = troublesOf(report).map(({ columns, troubles }) => {
    const rest = troubles.length - MOST_REASONS;
    return html`<div class="card wide troubles"><h3>${columns.map((i) => html`<span>${labelOf(names[i] ?? '', i)}</span> `)}</h3>
<ul>${troubles.slice(0, MOST_REASONS).map(trouble)}</ul>${rest > 0 && html`<p>and ${counted(rest, 'more reason')}, which --json lists</p>`}</div>`;
  });
  return (
    cards.length > 0 &&
    html`<section id="unplaced"><h2>Pods without a Node</h2><p class="soft">Every Pod that any run left out, by reason.</p><div class="grid">${cards}</div></section>`
  );
}
