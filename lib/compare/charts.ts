import { figure } from './format.ts';
import { html, type Markup } from './markup.ts';
import type { Report } from './report.ts';
import type { Measure } from './requests.ts';
import type { NodeReport } from './side.ts';
import { decisionParts, formatLoad, MEASURE_NAMES, pairedNodes } from './tables.ts';

const WIDTH = 520;
/** With more nodes than this, names no longer fit and the shape of the load says more. */
const MOST_NAMED_NODES = 24;
const TICKS = [0, 25, 50, 75, 100];
const SIDES = ['reference', 'candidate'] as const;

function shareOf(node: NodeReport | undefined, measure: Measure): number {
  return node?.allocatable[measure] ? Math.min(node.requested[measure] / node.allocatable[measure], 1) : 0;
}

export function decisionChart(report: Report): Markup {
  const parts = decisionParts(report);
  let before = 0;
  const bars = parts.map(([label, count], index) => {
    const share = (100 * count) / (report.decisions.total || 1);
    before += share;
    return html`<rect class="part${index}" x="${before - share}%" width="${share}%" height="22"><title>${figure(count)} ${label}</title></rect>`;
  });
  const legend = parts.map(
    ([label, count], index) => count > 0 && html`<li><i class="part${index}"></i><b>${figure(count)}</b> ${label}</li>`,
  );
  return html`<svg class="decisions" width="100%" height="22" role="img" aria-label="Decisions by result">${bars}</svg><ul class="legend">${legend}</ul>`;
}

export function loadChart(report: Report, measure: Measure): Markup {
  const nodes = pairedNodes(report).filter(([, ...sides]) => sides.some((node) => node?.allocatable[measure]));
  const named = nodes.length <= MOST_NAMED_NODES;
  const title = `${MEASURE_NAMES[measure]} requested on each node${named ? '' : ', fullest first'}`;
  const [height, body] = named ? bars(nodes, measure) : curves(report, measure);
  return html`<figure><figcaption>${title}</figcaption><svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${title}">${body}</svg></figure>`;
}

/** Generated node names share their domain, and differ at both ends of what is left. */
function shorten(name: string): string {
  const host = name.length > 24 ? name.replace(/\..*/, '') : name;
  return host.length > 24 ? `${host.slice(0, 14)}…${host.slice(-9)}` : host;
}

function bars(nodes: ReturnType<typeof pairedNodes>, measure: Measure): [number, Markup] {
  const left = 12 + 7 * Math.max(4, ...nodes.map(([name]) => shorten(name).length));
  const [span, step] = [WIDTH - left - 20, 30];
  const bottom = nodes.length * step + 4;
  const grid = TICKS.map((tick) => {
    const x = left + (span * tick) / 100;
    return html`<line x1="${x}" x2="${x}" y2="${bottom}"/><text x="${x}" y="${bottom + 15}" text-anchor="middle">${tick}%</text>`;
  });
  const rows = nodes.map(([name, ...sides], row) => [
    html`<text x="${left - 8}" y="${row * step + 20}" text-anchor="end">${shorten(name)}</text>`,
    sides.map(
      (node, side) =>
        html`<rect class="${SIDES[side] ?? ''}" x="${left}" y="${row * step + 5 + side * 11}" width="${Math.max(span * shareOf(node, measure), 1)}" height="10"><title>${name}: ${formatLoad(measure, node)}</title></rect>`,
    ),
  ]);
  return [bottom + 22, html`${grid}${rows}`];
}

function curves(report: Report, measure: Measure): [number, Markup] {
  const [left, top, span, rise] = [42, 8, WIDTH - 62, 190];
  const shares = SIDES.map((side) =>
    report[side].nodes
      .filter((node) => node.allocatable[measure])
      .map((node) => shareOf(node, measure))
      .sort((a, b) => b - a),
  );
  const count = Math.max(...shares.map(({ length }) => length));
  const [xOf, yOf] = [(rank: number) => left + (span * rank) / count, (share: number) => top + rise * (1 - share)];
  const grid = TICKS.map((tick) => {
    const [rank, y] = [Math.round((count * tick) / 100), yOf(tick / 100)];
    return html`<line x1="${left}" x2="${left + span}" y1="${y}" y2="${y}"/><text x="${left - 6}" y="${y + 4}" text-anchor="end">${tick}%</text><text x="${xOf(rank)}" y="${yOf(0) + 17}" text-anchor="middle">${figure(rank)}</text>`;
  });
  const lines = shares.map((sorted, side) => {
    const steps = sorted.map((share, rank) => share !== sorted[rank + 1] && html`V${yOf(share)}H${xOf(rank + 1)}`);
    return html`<path class="${SIDES[side] ?? ''}" d="M${left} ${yOf(0)}${steps}V${yOf(0)}"/>`;
  });
  return [
    yOf(0) + 38,
    html`${grid}${lines}<text x="${left + span / 2}" y="${yOf(0) + 34}" text-anchor="middle">nodes</text>`,
  ];
}
