import { counted, figure, listed } from '../../compare/format.ts';
import { html, type Markup } from '../../compare/markup.ts';
import { bar, colourOf } from './charts.ts';
import { columnsOf, type SimulationReport } from './report.ts';
import {
  type Breakdown,
  breakdownsOf,
  describeRuns,
  type FigureRow,
  groupCell,
  resourceRows,
  summaryRows,
  troublesOf,
} from './tables.ts';

const MOST_OPEN_GROUPS = 12;
const MOST_REASONS = 8;
const [MOST_OPEN_NAMES, MOST_NAMES] = [4, 500];

export const labelOf = (name: string, column: number): Markup => html`<i class="${colourOf(column)}"></i>${name}`;

export function figureSection(report: SimulationReport): Markup {
  const columns = columnsOf(report);
  const table = (
    rows: FigureRow[],
  ): Markup => html`<div class="card scrolls short${columns.length > 3 ? ' wide' : ''}"><table>
<thead><tr><td></td>${columns.map(({ name }, i) => html`<th scope="col">${labelOf(name, i)}</th>`)}</tr></thead>
<tbody>${rows.map(
    ({ label, cells }) =>
      html`<tr><td class="name">${label}</td>${cells.map(
        ({ text, range, change }) =>
          html`<td class="${change ?? ''}">${text}${range ? html`<small>${range}</small>` : false}</td>`,
      )}</tr>\n`,
  )}</tbody></table></div>`;
  return html`<section id="figures"><h2>All figures</h2>
<p class="soft">${describeRuns(report)} Colour marks what is <span class="better">better</span> or <span class="worse">worse</span> than recorded, beyond the noise.</p>
<div class="grid">${table(summaryRows(report))}${table(resourceRows(report))}</div></section>`;
}

function breakdown(report: SimulationReport, { title, measures, rows }: Breakdown): Markup {
  const main = measures.at(-1);
  const size = (group: Breakdown['rows'][number]['groups'][number]): number => (group && main?.of(group)) ?? 0;
  const most = rows.reduce((highest, { groups }) => Math.max(highest, ...groups.map(size)), 0);
  const columns = columnsOf(report);
  const edge = (index: number): string => (index === 0 ? 'first' : '');
  const table = (part: Breakdown['rows']): Markup => html`<table><thead>
<tr><th class="name" rowspan="2" scope="col">${title}</th>${columns.map(({ name }, i) => html`<th colspan="${measures.length}" scope="colgroup">${labelOf(name, i)}</th>`)}</tr>
<tr>${columns.map(() => measures.map(({ label }, i) => html`<th class="${edge(i)}" scope="col">${label}</th>`))}</tr></thead>
<tbody>${part.map(
    ({ name, groups }) =>
      html`<tr><td class="name">${name}</td>${groups.map((group, column) =>
        measures.map(
          (measure, i) =>
            html`<td class="${edge(i)}">${groupCell(group, measure)}${measure === main && bar(column, most, size(group))}</td>`,
        ),
      )}</tr>\n`,
  )}</tbody></table>`;
  const rest = rows.slice(MOST_OPEN_GROUPS);
  return html`<div class="card wide scrolls short">${table(rows.slice(0, MOST_OPEN_GROUPS))}
${rest.length > 0 && html`<details><summary>${figure(rest.length)} smaller ones</summary>${table(rest)}</details>`}</div>`;
}

export function groupSection(report: SimulationReport): Markup | false {
  const tables = breakdownsOf(report).map((it) => breakdown(report, it));
  const title = report.source.prices ? 'Where the cost is' : 'Where the Nodes are';
  return (
    tables.length > 0 &&
    html`<section id="groups"><h2>${title}</h2><p class="soft">Each row has its own peak and median, so rows need not add up to the whole.</p>
<div class="grid">${tables}</div></section>`
  );
}

export function troubleSection(report: SimulationReport): Markup | false {
  const cards = columnsOf(report).flatMap((column, index) => {
    const troubles = troublesOf(column);
    const items = troubles.slice(0, MOST_REASONS).map(({ reason, names }) => {
      const more =
        names.length > MOST_OPEN_NAMES &&
        html`<details><summary>Show ${names.length > MOST_NAMES ? `the first ${MOST_NAMES}` : 'all'}</summary><p>${names.slice(0, MOST_NAMES).join(', ')}</p></details>`;
      return html`<li><b>${figure(names.length)}</b> · ${reason}<p>${listed(names, MOST_OPEN_NAMES)}</p>${more}</li>`;
    });
    const rest =
      troubles.length > MOST_REASONS &&
      html`<li class="soft">and ${counted(troubles.length - MOST_REASONS, 'more reason')}, which --json lists</li>`;
    return items.length > 0
      ? html`<div class="card wide troubles"><h3>${labelOf(column.name, index)}</h3><ul>${items}${rest}</ul></div>`
      : [];
  });
  return (
    cards.length > 0 &&
    html`<section id="unplaced"><h2>Pods without a Node</h2><p class="soft">Every Pod that any run left out, by reason.</p><div class="grid">${cards}</div></section>`
  );
}
