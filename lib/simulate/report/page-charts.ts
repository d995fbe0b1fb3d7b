import type { Figures } from '../../compare/figures.ts';
import { brief, figure, percent, resourceLabel } from '../../compare/format.ts';
import { html, type Markup } from '../../compare/markup.ts';
import { unitOf } from '../../compare/requests.ts';
import { type Axis, type Line, lineChart, ontoAxis, roundTicks, timeAxis } from './charts.ts';
import { type Column, middleRun } from './column.ts';
import { columnsOf, isSnapshot, runsOf, type SimulationReport } from './report.ts';
import { amount, isRequested, resourcesOf } from './tables.ts';

export function chartSection(report: SimulationReport): Markup {
  const resources = resourcesOf(report).filter((name) => isRequested(report, name));
  return isSnapshot(report) ? fullness(report, resources) : overTime(report, resources);
}

/** The recording has no line in a chart of Nodes if it does not say where its Pods ran. */
const ofNodes = ({ recorded }: SimulationReport, lines: Line[]): Line[] => lines.slice(recorded.unlocated > 0 ? 1 : 0);

function overTime(report: SimulationReport, resources: string[]): Markup {
  const runs = runsOf(report);
  const { start, end, waitingSeries } = report.source.recorded;
  const last = Math.max(...runs.flat().map((run) => run.last));
  const axis = timeAxis(start, end, last, waitingSeries.length);
  const linesOf = (
    seriesOf: (run: Figures) => number[] | undefined,
    remark: (column: Column) => string,
    hasBand = false,
  ): Line[] =>
    columnsOf(report).map((column, index) => {
      const own = runs[index] ?? [];
      const placed = (run: Figures) => ontoAxis(seriesOf(run) ?? [0], (run.last - start) / (last - start), axis.steps);
      const [values, all] = [placed(middleRun(own)), own.map(placed)];
      const edge = (pick: typeof Math.min) => values.map((value, i) => pick(...all.map((it) => it[i] ?? value)));
      return {
        name: column.name,
        column: index,
        values,
        band: hasBand ? [edge(Math.min), edge(Math.max)] : undefined,
        remark: remark(column),
      };
    });
  const counts = { axis, show: figure, isCount: true };
  const nodes = linesOf(
    (run) => run.series.nodes,
    ({ peakNodes }) => `peak ${figure(peakNodes)}`,
    true,
  );
  const waiting = linesOf(
    (run) => run.waitingSeries,
    ({ timeline }) => `peak ${figure(Math.max(...timeline.waiting))}`,
    true,
  );
  const perResource = resources.map((name) => [
    lineChart({
      title: `${resourceLabel(name)} utilisation`,
      unit: 'of the Nodes in use',
      lines: ofNodes(
        report,
        linesOf(
          (run) => run.series.utilisation[name],
          (it) => `mean ${percent(it.resources[name]?.utilisation ?? 0)}`,
        ),
      ),
      ...{ axis, show: percent, atLeast: 1 },
    }),
    lineChart({
      title: `${resourceLabel(name)} stranded`,
      unit: unitOf(name),
      lines: ofNodes(
        report,
        linesOf(
          (run) => run.series.stranded[name],
          (it) => `mean ${amount(it.resources[name]?.stranded ?? 0)}`,
        ),
      ),
      ...{ axis, show: brief },
    }),
  ]);
  const bands = report.repeat > 1 ? ' A line is the middle run, and a band covers all runs.' : '';
  return html`<section id="charts"><h2>Over time</h2>
<p class="soft">Times are UTC. Each point is the highest value of its stretch, so no peak is lost.${bands}</p>
<div class="grid">${lineChart({ title: 'Nodes in use', lines: ofNodes(report, nodes), className: 'wide tall', ...counts })}
${waiting.some(({ band }) => band?.[1].some(Boolean)) && lineChart({ title: 'Pods waiting for a Node', lines: waiting, className: 'wide', ...counts })}
${perResource}</div></section>`;
}

function fullness(report: SimulationReport, resources: string[]): Markup {
  const middles = runsOf(report).map(middleRun);
  const charts = resources.map((name, index) => {
    const shares = middles.map((run) => run.fullness?.[name] ?? []);
    const ranks = roundTicks(Math.max(...shares.map(({ length }) => length)), true);
    const steps = ranks.at(-1) ?? 1;
    const axis: Axis = {
      steps,
      ticks: ranks.map((rank) => ({ at: rank / steps, label: figure(rank) })),
      labelAt: (share) => `Node ${figure(Math.floor(share * steps) + 1)}`,
    };
    const lines = columnsOf(report).map((it, column) => {
      const values = shares[column] ?? [];
      return { name: it.name, column, values, remark: `mean ${percent(it.resources[name]?.utilisation ?? 0)}` };
    });
    const className = index === resources.length - 1 && index % 2 === 0 ? 'wide' : '';
    return lineChart({
      title: `${resourceLabel(name)} requested`,
      lines: ofNodes(report, lines),
      axis,
      show: percent,
      atLeast: 1,
      className,
    });
  });
  return html`<section id="charts"><h2>How full the Nodes are</h2>
<p class="soft">The Nodes in use, from the fullest to the emptiest. A shorter line needs fewer Nodes.</p>
<div class="grid">${charts}</div></section>`;
}
