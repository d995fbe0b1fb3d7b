import { decisionChart, loadChart } from './charts.ts';
import { figure, type Table } from './format.ts';
import { headlineOf } from './headline.ts';
import { html, type Markup, wholePage } from './markup.ts';
import type { Report } from './report.ts';
import { caveats, measuresOf, nodeTable, reasonTable, summaryTable, zoneTable } from './tables.ts';
import { type Check, describeCheck } from './thresholds.ts';

const MOST_DIFFERENCES = 1000;

// Blue and orange stay apart for colour-blind readers.
const style = html`
:root { color-scheme: light dark; --ink: #1c2430; --soft: #566171; --rule: #dde2e9; --card: #fff; --page: #f4f6f9;
  --reference: #2f6fc4; --candidate: #e07b12; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #a3aebd; --rule: #333c49; --card: #1b212b; --page: #12161d; --reference: #6aa5f5; }
}
* { box-sizing: border-box; }
body { max-width: 1180px; margin: 0 auto; padding: 24px; font: 15px/1.45 system-ui, sans-serif; color: var(--ink);
  background: var(--page); overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 26px; } h2, summary, figcaption { margin: 0 0 10px; font-size: 16px; font-weight: 600; }
summary { margin: 0; cursor: pointer; } details[open] summary { margin-bottom: 10px; }
p { margin: 4px 0; color: var(--soft); } section p { margin-top: 10px; font-size: 13px; }
main { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 14px; margin-top: 16px; }
main > * { margin: 0; padding: 14px 18px; border: 1px solid var(--rule); border-radius: 8px; background: var(--card);
  overflow-x: auto; }
.wide { grid-column: 1 / -1; } .caveat { border-left: 4px solid #c63d3d; color: var(--ink); }
.passed, .failed { padding-left: 8px; border-left: 4px solid #2e9e5b; font-size: 13px; } .failed { border-color: #c63d3d; }
@media (max-width: 800px) { main > * { grid-column: 1 / -1; } }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 0 4px 16px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
tr > :first-child { padding-left: 0; min-width: 8em; text-align: left; white-space: normal; }
tbody tr:last-child td { border: 0; } th { color: var(--soft); font-weight: 600; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 20px; margin: 8px 0 0; padding: 0; list-style: none; }
i { display: inline-block; width: .7em; height: .7em; margin-right: .35em; border-radius: 2px; background: currentColor; }
svg { display: block; } svg text { font-size: 12px; fill: var(--soft); } line { stroke: var(--rule); }
rect { fill: currentColor; } .decisions { border-radius: 4px; background: var(--rule); }
path { fill: currentColor; fill-opacity: .13; stroke: currentColor; stroke-width: 2; }
.reference, .part3 { color: var(--reference); } .candidate, .part2 { color: var(--candidate); }
.part0 { color: #8d99a9; } .part1 { color: #7b5cc7; } .part4 { color: #c63d3d; }
`;

function table({ header, rows }: Table): Markup {
  const cells = rows.map(
    (row) => html`<tr>${row.map((cell) => html`<td>${typeof cell === 'number' ? figure(cell) : cell}</td>`)}</tr>\n`,
  );
  return html`<table><thead><tr>${header.map((cell) => html`<th scope="col">${cell}</th>`)}</tr></thead><tbody>${cells}</tbody></table>`;
}

export function renderPage(report: Report, checks: Check[], doubt?: string): string {
  const { reference, candidate, decisions, differences } = report;
  const reasons = reasonTable(report);
  const nodes = nodeTable(report);
  const direction = `${reference.name} → ${candidate.name}`;
  const moved = {
    header: ['Pod', 'Owner', reference.name, candidate.name],
    rows: differences
      .slice(0, MOST_DIFFERENCES)
      .map((it) => [it.pod, it.owner ?? '-', it.reference ?? 'not placed', it.candidate ?? 'not placed']),
  };
  const body = html`<h1><i class="reference"></i>${reference.name} → <i class="candidate"></i>${candidate.name}</h1>
<p>${headlineOf(report)}</p>
<ul class="legend">${checks.map((check) => html`<li class="${check.failed ? 'failed' : 'passed'}">${describeCheck(check)}</li>`)}</ul>
<main>
${[...(doubt ? [`No verdict: ${doubt}.`] : []), ...caveats(report)].map((text) => html`<p class="wide caveat">${text}</p>`)}
<section id="summary">${table(summaryTable(report))}</section>
<section id="decisions"><h2>Decisions: ${figure(decisions.total)}</h2>${decisionChart(report)}
<p>Pinned, DaemonSet and baseline Pods count as load, but not as decisions. Free capacity on a node in use is
stranded by the share of the load's demand that does not fit into it.</p>
${reasons.rows.length > 0 && html`<br>${table(reasons)}`}</section>
${measuresOf(report).map((measure) => loadChart(report, measure))}
<section id="zones" class="wide"><h2>Requests by zone, ${direction}</h2>${table(zoneTable(report))}</section>
<details id="nodes" class="wide"><summary>Requests by node: ${figure(nodes.rows.length)}</summary>${table(nodes)}</details>
<details id="differences" class="wide"><summary>Decisions that differ: ${figure(differences.length)}</summary>${table(moved)}
${differences.length > MOST_DIFFERENCES && html`<p>These are the first ${figure(MOST_DIFFERENCES)}; --json lists all.</p>`}</details>
</main>`;
  return wholePage(`${direction}: kube-syncer compare`, style, body);
}
