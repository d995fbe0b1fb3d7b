import { parse, resolve } from 'node:path';
import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { writeWhole } from '../../base/files.ts';
import { figure } from '../../compare/format.ts';
import { checkThresholds } from '../../compare/gate.ts';
import { type Layout, readLayout, sourceLayout } from '../../compare/layout.ts';
import { renderPage } from '../../compare/page.ts';
import { buildReport, type Report } from '../../compare/report.ts';
import { caveats, decisionParts, nodeTable, reasonTable, summaryTable, zoneTable } from '../../compare/tables.ts';
import { describeCheck, parseThresholds } from '../../compare/thresholds.ts';
import type { ClusterRef, SyncConfig } from '../../config/types.ts';
import { openCluster } from '../../run/connect.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, print, printJson, printTable, warn } from '../output.ts';

const MOST_NODES = 30;

interface CompareFlags extends SharedFlags {
  against?: string;
  againstContext?: string;
  html?: string;
  failOn?: string[];
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      "Sets the decisions of the target's scheduler beside the source's, or beside another target's. " +
      "It reads targets only: each copy notes its Pod's node in the source.",
    examples: [
      ['Compare the target with the source', 'compare'],
      [
        'Compare two schedulers that were given the same recording',
        'compare --target new.yaml --against old.yaml --html report.html',
      ],
      [
        'Fail if the new one leaves more Pods out, or needs over 5% more nodes',
        "compare --fail-on 'unschedulable>+0,nodes>+5%'",
      ],
    ],
    footer: `Thresholds are METRIC>N, or METRIC>+N and METRIC>+N% for an increase over the reference. The metrics:
  unschedulable, pending, unmatched, elsewhere, nodes, preemptions, stranded-cpu (cores),
  stranded-memory (GiB), stranded-gpu, time-to-schedule (the 99th percentile, in seconds)
Pods that are pending, or that only one side was given, stop the gate unless a threshold allows them.
Pods that a target refused are not seen here, so check the exit code of replay too.

Exit codes:
  0  no threshold is exceeded
  1  a threshold is exceeded
  2  a usage or config error, a target cannot be read, or the figures cannot be judged`,
  })
    .option('--against <kubeconfig>', 'another target, as the reference in place of the source')
    .option('--against-context <name>', "the other target's context (default: the current one)")
    .option('--html <file>', 'also write a self-contained page with charts')
    .option('--fail-on <thresholds>', 'exit 1 past a threshold; may be repeated', (text, earlier?: string[]) => [
      ...(earlier ?? []),
      text,
    ])
    .action(compare);
}

async function compare(flags: CompareFlags): Promise<void> {
  const thresholds = parseThresholds(flags.failOn ?? []);
  const { sync } = await loadSync(flags, { sides: ['target'], check: 'schema' });
  const report = await reportOf(sync, otherTarget(flags, sync));
  const checks = checkThresholds(thresholds, report);
  if (flags.html !== undefined) await writeWhole(flags.html, renderPage(report, checks));

  if (flags.json) printJson({ ...report, checks });
  else printReport(report);
  if (!flags.json && checks.length > 0) print('', ...checks.map((check) => describeCheck(check)));
  warn(...caveats(report).map((text) => `note: ${text}`));
  if (checks.some(({ failed }) => failed)) exitWith(EXIT.notInStep);
}

function otherTarget(
  { against, againstContext: context }: CompareFlags,
  { target }: SyncConfig,
): ClusterRef | undefined {
  if (against !== undefined) return { kubeconfig: resolve(against), context };
  if (context === undefined) return undefined;
  if ('kubeconfig' in target) return { ...target, context };
  throw new SyncError({
    object: '--against-context',
    cause: 'the target has no kubeconfig',
    remedy: 'add --against KUBECONFIG',
  });
}

async function reportOf(sync: SyncConfig, other: ClusterRef | undefined): Promise<Report> {
  if (!other) {
    const target = await read(sync, sync.target, 'target');
    return buildReport(sourceLayout(target), target);
  }
  const [first, second] = [other, sync.target].map((ref) =>
    'kubeconfig' in ref ? (ref.context ?? parse(ref.kubeconfig).name) : undefined,
  );
  const named = first && second && first !== second;
  const reference = await read(sync, other, named ? first : 'reference');
  const candidate = await read(sync, sync.target, named ? second : 'target');
  if (reference.endpoint === candidate.endpoint) {
    throw new SyncError({
      object: '--against',
      cause: `it is the target itself, ${candidate.endpoint}`,
      remedy: 'name another target; check both contexts',
    });
  }
  return buildReport(reference, candidate);
}

async function read(sync: SyncConfig, ref: ClusterRef, name: string): Promise<Layout & { endpoint: string }> {
  const cluster = await openCluster(ref, { side: 'target', limits: sync.limits.target });
  const layout = await readLayout(cluster, name).finally(() => cluster.close());
  if ([...layout.pods.values()].some(({ isCopy }) => isCopy)) return { ...layout, endpoint: cluster.endpoint };
  throw new SyncError({
    object: cluster.endpoint,
    cause: 'it holds no Pod that the simulator profile has copied',
    remedy: 'fill it with "kube-syncer run" or "kube-syncer replay" first',
  });
}

function printReport(report: Report): void {
  const parts = decisionParts(report).flatMap(([label, pods]) => (pods > 0 ? [`${figure(pods)} ${label}`] : []));
  print(`${count(report.decisions.total, 'decision')}${parts.length > 0 ? ': ' : ''}${parts.join(', ')}`);
  const nodes = nodeTable(report);
  const fits = nodes.rows.length <= MOST_NODES;
  for (const { header, rows } of [
    summaryTable(report),
    reasonTable(report),
    zoneTable(report),
    ...(fits ? [nodes] : []),
  ]) {
    if (rows.length === 0) continue;
    print('');
    printTable(header, rows);
  }
  if (!fits) print('', `--json and --html list all ${figure(nodes.rows.length)} nodes.`);
}
