import { writeWhole } from '../base/files.ts';
import { figure, listed } from '../compare/format.ts';
import { renderSimulationPage } from '../simulate/report/page.ts';
import { columnsOf, type SimulationReport, type Verdict } from '../simulate/report/report.ts';
import {
  breakdownsOf,
  checkLines,
  describeInput,
  describeRuns,
  groupCell,
  plainTable,
  resourceRows,
  summaryRows,
  troublesOf,
} from '../simulate/report/tables.ts';
import { EXIT, exitWith, print, printJson, printTable, warn } from './output.ts';

const MOST_GROUPS = 12;
const MOST_REASONS = 5;
const EXIT_CODES: Record<Verdict, number> = {
  none: EXIT.ok,
  passed: EXIT.ok,
  failed: EXIT.notInStep,
  unsound: EXIT.error,
};

export async function showSimulation(
  report: SimulationReport,
  flags: { json?: boolean; html?: string },
): Promise<void> {
  const { source, ...result } = report;
  // The result comes first: a page that cannot be written must not cost the user a long run.
  if (flags.json) printJson(result);
  else printReport(report);
  warn(...report.notes.map((text) => `note: ${text}`));
  if (flags.json)
    warn(...report.candidates.flatMap(({ name, doubts }) => doubts.map((it) => `${name}: no verdict: ${it}`)));
  exitWith(EXIT_CODES[report.verdict]);
  if (flags.html === undefined) return;
  await writeWhole(flags.html, renderSimulationPage(report));
  if (!flags.json) warn(`Wrote ${flags.html}`);
}

function printReport(report: SimulationReport): void {
  const columns = columnsOf(report);
  print(report.headline, '', `${report.input.name} is ${describeInput(report)}. ${describeRuns(report)}`, '');
  const { header, rows } = plainTable(report, [...summaryRows(report), ...resourceRows(report)]);
  printTable(header, rows);

  for (const { title, measures, rows } of breakdownsOf(report)) {
    if (rows.length < 2) continue;
    print('');
    printTable(
      [`${title}: ${measures.map(({ label }) => label).join(' / ')}`, ...columns.map(({ name }) => name)],
      rows
        .slice(0, MOST_GROUPS)
        .map(({ name, groups }) => [
          name,
          ...groups.map((group) => (group ? measures.map((it) => groupCell(group, it)).join(' / ') : '-')),
        ]),
    );
    if (rows.length > MOST_GROUPS) print(`and ${figure(rows.length - MOST_GROUPS)} more, which --json and --html list`);
  }

  for (const { columns: alike, troubles } of troublesOf(report)) {
    print('', `Without a Node (${alike.map((index) => columns[index]?.name).join(', ')}):`);
    for (const { reason, names } of troubles.slice(0, MOST_REASONS)) print(`  ${reason}`, `    ${listed(names, 5)}`);
    if (troubles.length > MOST_REASONS)
      print(`  and ${figure(troubles.length - MOST_REASONS)} more reasons, which --json lists`);
  }

  const lines = report.candidates.flatMap((column) => checkLines(column).map(({ text }) => `${column.name}: ${text}`));
  if (lines.length > 0) print('', ...lines);
}
