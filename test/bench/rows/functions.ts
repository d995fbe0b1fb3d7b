import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { configMap, namespace } from '../../local/builders.ts';
import { DIST, deployLocally } from '../../local/deployment.ts';
import { kubeconfigText } from '../../local/kubeconfig.ts';
import { startProxy } from '../../local/proxy.ts';
import { startTable } from '../../local/table.ts';
import { eventually } from '../../local/wait.ts';
import { expectCount, type Row } from '../bench.ts';
import { figure } from '../figures.ts';
import { median } from '../rounds.ts';
import { deploySync } from '../worker.ts';

const TICK_MS = 60_000;

async function medianOf(times: number, measure: () => Promise<number> | number) {
  const values: number[] = [];
  while (values.length < times) values.push(await measure());
  return median(values);
}

export const coldStart: Row = async (bench) => {
  const times = Math.min(7, bench.settings.seconds);
  const bareMs = await medianOf(times, () => {
    const began = performance.now();
    spawnSync(process.execPath, ['-e', ''], { env: {} });
    return performance.now() - began;
  });
  const cluster = await bench.forThisRow(startProxy(await bench.emptyStub(), { tls: true }));
  cluster.on({}, 'silent');
  const coldMs = await medianOf(times, async () => {
    const lambda = await deploySync({ source: cluster, target: cluster, table: await bench.forThisRow(startTable()) });
    cluster.requests.length = 0;
    const { startedAt } = lambda.startWorker();
    const { time } = await eventually(() => cluster.requests[0] ?? false).finally(lambda.stop);
    return time - startedAt;
  });
  const bundle = join(DIST, 'functions/worker');
  const files: string[] = JSON.parse(readFileSync(join(bundle, 'files.json'), 'utf8'));
  return [
    figure('A bare node start', bareMs, 'ms'),
    figure("A worker's start to its first request to a cluster, secrets read", coldMs, 'ms', {
      atMost: 4 * bareMs + 300,
    }),
    figure(
      "The worker's bundle",
      files.reduce((sum, file) => sum + statSync(join(bundle, file)).size, 0) / 2 ** 20,
      'MB',
    ),
  ];
};

export const manySyncs: Row = async (bench) => {
  const [source, target] = [await bench.source(), await bench.freshTarget()];
  const names = Array.from({ length: bench.settings.syncs }, (_, index) => `tenant-${String(index).padStart(3, '0')}`);
  for (const name of names) await source.createAll(namespace(name), configMap(`${name}/settings`));
  const syncs = names.map((name) => ({
    name,
    source: { secret: 'source' },
    target: { secret: 'target' },
    profile: 'mirror',
    mode: 'catch-up',
    resources: ['namespaces', 'configmaps'],
    select: { namespaces: [name] },
  }));
  const table = await bench.forThisRow(startTable());
  const proxy = await bench.forThisRow(startProxy(table));
  const secrets = { source: kubeconfigText(source), target: kubeconfigText(target) };
  const lambda = await bench.forThisRow(
    deployLocally({ config: { syncs }, table: { ...table, url: proxy.url }, secrets }),
  );

  const timeToStart = async (count: number) => {
    const before = lambda.workers().length;
    const { startedAt } = lambda.invoke('dispatcher');
    const last = await eventually(() => lambda.workers()[before + count - 1] ?? false, { timeoutMs: 2 * TICK_MS });
    return last.startedAt - startedAt;
  };
  const allMs = await timeToStart(names.length);
  await lambda.idle();
  expectCount(
    'Copies made',
    (await target.list('/api/v1/configmaps?fieldSelector=metadata.name=settings')).length,
    names.length,
  );
  const warmMs = await timeToStart(names.length);
  await lambda.idle();
  proxy.on({ when: ({ body }) => body.includes(names[0] as string) }, 'silent');
  const othersMs = await timeToStart(names.length - 1);
  return [
    figure(`From a cold tick until all ${names.length} syncs have a worker`, allMs, 'ms', { atMost: TICK_MS }),
    figure('The same from a warm tick', warmMs, 'ms'),
    figure('The same for all others, while the first hangs', othersMs, 'ms', { atMost: 1.5 * warmMs }),
  ];
};
