import { access, constants, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Command, Option } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { unwritable } from '../../base/files.ts';
import { loadPrices } from '../../compare/prices.ts';
import { parseThresholds } from '../../compare/thresholds.ts';
import { CANDIDATE_SYNTAX, parseCandidates } from '../../simulate/control-plane/candidates.ts';
import type { Placement } from '../../simulate/player/player.ts';
import { LIMITS_HELP } from '../../simulate/report/limits.ts';
import { parseNodeSelector, simulate } from '../../simulate/simulate.ts';
import { collect, withHelp } from '../flags.ts';
import { EXIT, exitWith, warn } from '../output.ts';
import { Ticker } from '../screen.ts';
import { showSimulation } from '../simulation-view.ts';
import { interruption } from '../terminal.ts';

interface SimulateFlags {
  scheduler?: string[];
  placement: Placement;
  context?: string;
  withoutNodes?: string[];
  load: string;
  fit?: string;
  repeat: string;
  prices?: string;
  failOn?: string[];
  html?: string;
  json?: boolean;
}

const LOAD = { least: 0.01, most: 10 };
const MOST_REPEATS = 20;

export function define(command: Command): void {
  withHelp(command, {
    description:
      'Plays a recording, a dump or a snapshot of a cluster (give its kubeconfig) to real schedulers, on control planes ' +
      'of its own, and compares the results with what was recorded.',
    examples: [
      [
        'Spreading against packing',
        'simulate prod.jsonl.gz --scheduler default --scheduler most-allocated --html report.html',
      ],
      [
        'Would the cluster survive the loss of a zone?',
        "simulate prod.yaml --scheduler default --without-nodes topology.kubernetes.io/zone=us-east-1a --fail-on 'unschedulable>+0'",
      ],
      [
        'How many Nodes would 30% more load need?',
        "simulate prod.jsonl.gz --load 1.3 --fit pool=general --fail-on 'wait-max>300'",
      ],
    ],
    footer: `${CANDIDATE_SYNTAX}

${LIMITS_HELP}

Exit codes:
  0  it ran, and every limit holds
  1  a limit fails, or --fit finds no number
  2  an error, or there is no sound verdict`,
  })
    .option('--scheduler <scheduler>', 'a candidate; may be repeated (default: default and most-allocated)', collect)
    .addOption(
      new Option('--placement <mode>', 'baseline leaves the Pods that ran at the start on their Nodes')
        .choices(['reschedule', 'baseline'])
        .default('reschedule'),
    )
    .option('--context <name>', 'the context, where the input is a kubeconfig')
    .option('--without-nodes <selector>', 'lose the Nodes with these labels; may be repeated', collect)
    .option('--load <factor>', `add or drop whole workloads, from ${LOAD.least} to ${LOAD.most} times the load`, '1')
    .option('--fit <selector>', 'find the least number of Nodes like these that places every Pod within the limits')
    .option('--repeat <n>', `runs of each candidate, to show the noise; ${MOST_REPEATS} at most`, '3')
    .option('--prices <file>', 'hourly prices by instance type, as YAML, JSON or CSV')
    .option('--fail-on <limits>', 'exit 1 past any of these limits; may be repeated', collect)
    .option('--html <file>', 'also write the report as one page')
    .action(run);
}

async function run(input: string, flags: SimulateFlags): Promise<void> {
  const { context, placement, html } = flags;
  const settings = {
    ...{ input, context, placement, load: parseLoad(flags.load), repeat: parseRepeat(flags.repeat) },
    withoutNodes: (flags.withoutNodes ?? []).map((text) => parseNodeSelector('--without-nodes', text)),
    fit: flags.fit === undefined ? undefined : parseNodeSelector('--fit', flags.fit),
    thresholds: parseThresholds(flags.failOn ?? [], 'simulate'),
    prices: flags.prices === undefined ? undefined : await loadPrices(flags.prices),
    schedulers: await parseCandidates(flags.scheduler ?? ['default', 'most-allocated']),
  };
  if (html !== undefined) await requirePlaceForPage(html, [input, flags.prices ?? [], flags.scheduler ?? []].flat());

  const signal = interruption();
  const ticker = new Ticker(flags);
  let describe = (): string => '';
  ticker.start(() => describe());
  const hooks = {
    onWork(next: () => string): void {
      describe = next;
    },
    onProgress: (text: string): void => ticker.say(text),
  };
  try {
    await showSimulation(await simulate({ ...settings, ...hooks, signal }).finally(() => ticker.stop()), flags);
  } catch (error) {
    if (!signal.aborted) throw error;
    warn('Interrupted, so there is no verdict.');
    exitWith(EXIT.error);
  }
}

async function requirePlaceForPage(html: string, inputs: string[]): Promise<void> {
  await access(dirname(html), constants.W_OK).catch((error) => Promise.reject(unwritable(html, error)));
  const [old, ...read] = await Promise.all([html, ...inputs].map((path) => stat(path).catch(() => undefined)));
  const isInput = old?.isFile() && read.some((it) => it?.ino === old.ino && it.dev === old.dev);
  if (!isInput && !old?.isDirectory()) return;
  const cause = isInput ? 'the page would replace a file that this command reads' : 'it is a folder';
  throw new SyncError({ object: `--html ${html}`, cause, remedy: 'name a file such as report.html' });
}

function parseLoad(text: string): number {
  const load = Number(/^(\d*\.?\d+)x?$/.exec(text)?.[1]);
  if (load >= LOAD.least && load <= LOAD.most) return load;
  const cause = `it is not a factor from ${LOAD.least} to ${LOAD.most}`;
  throw new SyncError({ object: `--load ${text}`, cause, remedy: 'write 1.3 for 30% more, or 0.5 for half' });
}

function parseRepeat(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MOST_REPEATS) return Number(text);
  const remedy = `write a whole number from 1 to ${MOST_REPEATS}`;
  throw new SyncError({ object: `--repeat ${text}`, cause: 'it is not a number of runs', remedy });
}
