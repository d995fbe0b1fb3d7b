import { parse, resolve } from 'node:path';
import type { Command } from 'commander';
import { messageOf, SyncError } from '../../base/errors.ts';
import { writeWhole } from '../../base/files.ts';
import { figure } from '../../compare/format.ts';
import { checkThresholds, noiseIn } from '../../compare/gate.ts';
import { headlineOf } from '../../compare/headline.ts';
import { readHistory } from '../../compare/history.ts';
import { type Layout, readLayout, readNodes, sourceLayout } from '../../compare/layout.ts';
import { renderPage } from '../../compare/page.ts';
import { readReceipt } from '../../compare/receipt.ts';
import { buildReport, type Report } from '../../compare/report.ts';
import { caveats, decisionParts, nodeTable, reasonTable, summaryTable, zoneTable } from '../../compare/tables.ts';
import { type Check, describeCheck, parseThresholds } from '../../compare/thresholds.ts';
import type { ClusterRef, SyncConfig } from '../../config/types.ts';
import { openCluster, openSource, openStore, withOpened } from '../../run/connect.ts';
import { loadSync } from '../choose-syncs.ts';
import { reportFailure } from '../failure.ts';
import { collect, type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, print, printJson, printTable, warn } from '../output.ts';

const MOST_NODES = 30;
const SOURCE_WAIT_MS = 30_000;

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
      'It judges the present instant; "simulate" judges a whole recording.',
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
  unschedulable, refused, pending, unmatched, elsewhere, nodes, preemptions, displaced,
  gone (Pods that have finished or left), stranded-cpu (cores), stranded-memory (GiB), stranded-gpu,
  stranded-RESOURCE, time-to-schedule (the 99th percentile, in seconds)
An increase fails only beyond the noise, which is assumed: 5% or one node. METRIC>N allows none.
Nothing passes on part of the load: Pods that are pending, unmatched, refused, unschedulable or gone
stop the gate, unless a threshold allows them.
The sync's state tells of refused and deleted Pods, so after "run" use the same folder, config or --state.

Exit codes:
  0  no threshold is exceeded
  1  a threshold is exceeded
  2  a usage or config error, a target cannot be read, or the figures cannot be judged`,
  })
    .option('--against <kubeconfig>', 'another target, as the reference in place of the source')
    .option('--against-context <name>', "the other target's context (default: the current one)")
    .option('--html <file>', 'also write a self-contained page with charts')
    .option('--fail-on <thresholds>', 'exit 1 past a threshold; may be repeated', collect)
    .action(compare);
}

async function compare(flags: CompareFlags): Promise<void> {
  const thresholds = parseThresholds(flags.failOn ?? []);
  const { sync, state } = await loadSync(flags, { sides: ['target'], check: 'schema' });
  const report = await reportOf(sync, state, otherTarget(flags, sync));
  // The figures show why there is no verdict, so they are printed all the same.
  let checks: Check[] = [];
  let doubt: SyncError | undefined;
  try {
    checks = checkThresholds(thresholds, report);
  } catch (error) {
    if (!(error instanceof SyncError)) throw error;
    doubt = error;
  }
  if (flags.html !== undefined) await writeWhole(flags.html, renderPage(report, checks, doubt?.problem.cause));

  const failure = doubt && { type: 'failure', problems: [doubt.problem] };
  const noise = { nodes: noiseIn('nodes', report) };
  if (flags.json)
    printJson({ headline: headlineOf(report), ...report, noise, checks, ...failure }, { line: Boolean(doubt) });
  else printReport(report);
  if (!flags.json && checks.length > 0) print('', ...checks.map((check) => describeCheck(check)));
  warn(...caveats(report).map((text) => `note: ${text}`));
  if (checks.some(({ failed }) => failed)) exitWith(EXIT.notInStep);
  if (doubt) reportFailure(doubt, false);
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

async function reportOf(sync: SyncConfig, state: string, other: ClusterRef | undefined): Promise<Report> {
  if (!other) {
    const target = await read(sync, state, sync.target, 'target');
    return buildReport(sourceLayout(target, await sourceNodes(sync, target)), target);
  }
  const [first, second] = [other, sync.target].map((ref) =>
    'kubeconfig' in ref ? (ref.context ?? parse(ref.kubeconfig).name) : undefined,
  );
  const named = first && second && first !== second;
  const reference = await read(sync, state, other, named ? first : 'reference');
  const candidate = await read(sync, state, sync.target, named ? second : 'target');
  if (reference.endpoint === candidate.endpoint) {
    throw new SyncError({
      object: '--against',
      cause: `it is the target itself, ${candidate.endpoint}`,
      remedy: 'name another target; check both contexts',
    });
  }
  return buildReport(reference, candidate);
}

/** The source's Nodes, where `select` may have kept some from the target. A source that is out of reach has none. */
async function sourceNodes(sync: SyncConfig, { history }: Layout): Promise<Layout['nodes'] | undefined> {
  if (history?.isReplay) return history.sourceNodes;
  if (Object.keys(sync.select).length === 0) return undefined;
  const signal = AbortSignal.timeout(SOURCE_WAIT_MS);
  return withOpened(async (own) => readNodes(own(await openSource(sync.source)), signal)).catch(() => undefined);
}

async function read(
  sync: SyncConfig,
  state: string,
  ref: ClusterRef,
  name: string,
): Promise<Layout & { endpoint: string }> {
  const cluster = await openCluster(ref, { side: 'target', limits: sync.limits.target });
  const layout = await withOpened(async (own) => {
    own(cluster);
    // The figures need no state, so one that is out of reach, such as a table without credentials, only stops a pass.
    const stored = await readHistory(own(await openStore(state, { target: ref })), sync.name, cluster).catch(
      (error) => {
        warn(`note: the state cannot be read: ${messageOf(error)}`);
        return null;
      },
    );
    const receipt = await readReceipt(cluster);
    // A state that began elsewhere is of an earlier replay, made from another folder.
    const history = receipt && receipt.began?.version !== stored?.began?.version ? receipt : stored;
    return readLayout(cluster, name, history);
  });
  const wasFilled = layout.history?.deleted.pods || [...layout.pods.values()].some(({ isCopy }) => isCopy);
  if (wasFilled) return { ...layout, endpoint: cluster.endpoint };
  throw new SyncError({
    object: cluster.endpoint,
    cause: 'it holds no Pod that the simulator profile has copied',
    remedy: 'fill it with "kube-syncer run" or "kube-syncer replay" first',
  });
}

function printReport(report: Report): void {
  const parts = decisionParts(report).flatMap(([label, pods]) => (pods > 0 ? [`${figure(pods)} ${label}`] : []));
  print(headlineOf(report), '');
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
