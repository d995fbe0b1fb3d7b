// `npm run bench`. docs/performance.md says what each row measures.
import { mkdirSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { DEFAULT_MEMORY_MB } from '../../infra/props.ts';
import { build } from '../local/deployment.ts';
import { runScript, UsageError } from '../local/script.ts';
import { Bench } from './bench.ts';
import { type Result, resultOf, tableOf } from './figures.ts';
import { ROWS } from './rows/index.ts';
import { openb } from './rows/openb.ts';

const USAGE = `Usage: npm run bench [-- FLAGS]

Measures the built worker and command line. A missed goal is marked; only a row that cannot run makes it exit 1.

  --only ROW[,ROW]  ${Object.keys(ROWS).join(', ')}
  --pods N          Pods in the real source (default 10000)
  --nodes N         Nodes in the real source (default: one for 100 Pods)
  --large-pods N    Pods in the row "large" (default 150000)
  --seconds N       Length of a timed phase; the idle window is three of them (default 20)
  --syncs N         Syncs in the rows "many-syncs" and "lambda-tick" (default 50)
  --crds N          CRDs in the row "lambda-crds" (default: 3 for 100 Pods)
  --memory N        The worker's size in MB, in "lambda-copy" and "lambda-crds" (default ${DEFAULT_MEMORY_MB})
  --rounds N        Times that the rows which compare rates are run; the median counts (default 3)
  --against DIR     In "first-copy" and "own-core", also measure the version that is built in DIR (its dist folder)
  --openb DIR       Instead of the rows, simulate Alibaba's GPU trace, whose nodes.csv and pods.csv are in DIR
  --every N         With --openb, keep every Nth Node (default 1)
  --day N           With --openb, keep the Pods that are alive on that day
  --profile DIR     Save a CPU profile of each worker's window there; this slows the worker
  --json            Print JSON instead of a table (use "npm run --silent bench")`;

function readFlags() {
  const { values } = parseArgs({
    options: {
      only: { type: 'string', multiple: true },
      pods: { type: 'string', default: '10000' },
      nodes: { type: 'string' },
      'large-pods': { type: 'string', default: '150000' },
      seconds: { type: 'string', default: '20' },
      syncs: { type: 'string', default: '50' },
      crds: { type: 'string' },
      memory: { type: 'string', default: String(DEFAULT_MEMORY_MB) },
      rounds: { type: 'string', default: '3' },
      against: { type: 'string' },
      openb: { type: 'string' },
      every: { type: 'string', default: '1' },
      day: { type: 'string' },
      profile: { type: 'string' },
      json: { type: 'boolean' },
    },
  });
  const count = (
    flag: 'pods' | 'nodes' | 'large-pods' | 'seconds' | 'syncs' | 'crds' | 'memory' | 'rounds' | 'every' | 'day',
    least: number,
  ) => {
    if (/^\d+$/.test(values[flag] ?? '') && Number(values[flag]) >= least) return Number(values[flag]);
    throw new UsageError(`--${flag} must be a whole number, at least ${least}.`);
  };
  const only = values.only?.flatMap((list) => list.split(',')) ?? Object.keys(ROWS);
  const unknown = only.find((name) => !Object.hasOwn(ROWS, name));
  if (unknown !== undefined) throw new UsageError(`There is no row "${unknown}".`);
  const settings = {
    pods: count('pods', 20),
    nodes: values.nodes === undefined ? Math.ceil(count('pods', 20) / 100) : count('nodes', 1),
    largePods: count('large-pods', 1),
    seconds: count('seconds', 1),
    syncs: count('syncs', 2),
    crds: values.crds === undefined ? Math.ceil(count('pods', 20) * 0.03) : count('crds', 1),
    memoryMb: count('memory', 128),
    rounds: count('rounds', 1),
    rows: only,
    against: values.against && resolve(values.against),
  };
  const cut = { every: count('every', 1), day: values.day === undefined ? undefined : count('day', 0) };
  return {
    rows: values.openb
      ? Object.entries({ openb: openb(values.openb, cut) })
      : Object.entries(ROWS).filter(([name]) => only.includes(name)),
    settings,
    json: values.json,
    profile: values.profile,
  };
}

await runScript(USAGE, async () => {
  const { rows, settings, json, profile } = readFlags();
  if (profile) {
    mkdirSync(profile, { recursive: true });
    process.env.KUBE_SYNCER_PROFILE = resolve(profile);
  }
  const bench = new Bench(settings);
  const needsSource = rows.some(([name]) => name !== 'simulate' && name !== 'openb');
  const [source] = await Promise.all([needsSource ? bench.source() : bench.sourcePlane(), build('functions', 'cli')]);
  const results: Result[] = [];
  const failures: { row: string; error: string }[] = [];
  for (const [row, measure] of rows) {
    const began = performance.now();
    try {
      results.push(...(await measure(bench)).map((figure) => resultOf(row, figure)));
      console.error(`${row}: measured in ${Math.round((performance.now() - began) / 1000)} s`);
    } catch (error) {
      failures.push({ row, error: (error as Error).message });
      console.error(`${row}: FAILED: ${(error as Error).message}`);
      process.exitCode = 1;
    }
    await bench.cleanUp();
  }

  const machine = [
    `${availableParallelism()} cores of ${cpus()[0]?.model}`,
    `${Math.round(totalmem() / 2 ** 30)} GB`,
    `${process.platform} ${process.arch}`,
    `Node ${process.versions.node}`,
    `Kubernetes ${(await source.get('/version')).gitVersion}`,
  ].join(', ');
  console.log(
    json ? JSON.stringify({ machine, settings, results, failures }, null, 2) : `\n${machine}\n\n${tableOf(results)}`,
  );
});
