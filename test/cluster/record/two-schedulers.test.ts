// The worked example in docs/compare.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  container,
  eventually,
  type Json,
  namespaceForPods,
  node,
  pod,
  runCli,
  tempDir,
  useCluster,
  useClusters,
} from '../../local/index.ts';
import { podsIn, startRecorder, succeeds, textOf } from './helpers.ts';

const [{ source, target: least }, most] = await Promise.all([useClusters(), useCluster('third')]);

const manual = readFileSync(new URL('../../../docs/compare.md', import.meta.url), 'utf8');
const documented = /```yaml\n(# most-allocated\.yaml[^`]*)```/.exec(manual)?.[1] as string;
const profilesFor = (strategy: string) => ({ profiles: parse(documented.replace('MostAllocated', strategy)).profiles });

const NODES = ['node-1', 'node-2', 'node-3', 'node-4', 'node-5', 'node-6'];
const asks = (name: string, millis: number, mebibytes: number, extra = {}) => ({
  ...container({ cpu: `${millis}m`, memory: `${mebibytes}Mi` }),
  name,
  ...extra,
});

/** Each Pod's spec, and its effective requests in millicores and MiB, worked out without the product's code. */
const SHAPES: Record<string, [Json, number, number]> = {
  web: [{ containers: [asks('app', 500, 1024)] }, 500, 1024],
  api: [
    { containers: [asks('app', 1000, 2048)], initContainers: [asks('proxy', 250, 512, { restartPolicy: 'Always' })] },
    1250,
    2560,
  ],
  job: [{ containers: [asks('app', 1000, 4096)], initContainers: [asks('fetch', 2000, 1024)] }, 2000, 4096],
  agent: [{ containers: [asks('app', 100, 256)] }, 100, 256],
  huge: [{ containers: [asks('app', 12_000, 1024)] }, 12_000, 1024],
};
const shapeOf = (name: string) => SHAPES[name.split('-')[0]];
const shaped = (name: string, metadata = {}) => pod(`shop/${name}`, { metadata, spec: shapeOf(name)[0] });

async function figuresOf(cluster) {
  const pods = Object.entries(await podsIn(cluster));
  const on = (node: string) =>
    pods.filter(([, it]) => it.spec.nodeName === node && it.status.phase !== 'Succeeded').map(([name]) => name);
  const sum = (names: string[], column: number) => names.reduce((total, name) => total + shapeOf(name)[column], 0);
  const nodes = NODES.map((name) => ({
    name,
    pods: on(name).length,
    inUse: on(name).some((pod) => !pod.startsWith('agent')),
    requested: { cpuMillis: sum(on(name), 1), memoryBytes: sum(on(name), 2) * 2 ** 20 },
  }));
  const zones = [0, 1, 2].map((zone) => ({
    requested: { cpuMillis: nodes[zone].requested.cpuMillis + nodes[zone + 3].requested.cpuMillis },
  }));
  const nodeOf = Object.fromEntries(pods.map(([name, it]) => [name, it.spec.nodeName]));
  return { nodeOf, side: { nodes, zones, nodesInUse: nodes.filter(({ inUse }) => inUse).length } };
}

test('one recording under LeastAllocated and MostAllocated gives the right figures, and the second uses fewer nodes', async () => {
  await source.createAll(namespaceForPods('shop'));
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'a1', controller: true }];
  for (const [index, name] of NODES.entries()) {
    await source.createNode(
      node(name, { metadata: { labels: { 'topology.kubernetes.io/zone': `zone-${'abc'[index % 3]}` } } }),
    );
    await source.bind(await source.create(shaped(`agent-${index}`, { ownerReferences })), name);
  }
  await source.bind(await source.create(shaped('api-baseline')), 'node-1');
  const cwd = tempDir('example');
  const [recorder] = await Promise.all([
    startRecorder(['prod.jsonl.gz', '--source', source.kubeconfig], { cwd }),
    least.startScheduler(profilesFor('LeastAllocated')),
    most.startScheduler(profilesFor('MostAllocated')),
  ]);
  const arrivals = Array.from({ length: 21 }, (_, i) => `${['web', 'api', 'job'][i % 3]}-${i}`);
  for (const [i, name] of arrivals.entries())
    await source.bind(await source.create(shaped(name)), NODES[(i + Math.floor(i / 6)) % 6]);
  await source.patchStatus(shaped('job-2'), { phase: 'Succeeded' });
  await source.delete(shaped('web-0'));
  await source.create(shaped('huge-0'));
  await eventually(() => textOf(join(cwd, 'prod.jsonl.gz')).includes('huge-0'));
  await recorder.stop();

  writeFileSync(join(cwd, 'spreading.yaml'), readFileSync(least.kubeconfig));
  writeFileSync(join(cwd, 'packing.yaml'), readFileSync(most.kubeconfig));
  await Promise.all(
    ['spreading.yaml', 'packing.yaml'].map((target) =>
      succeeds(['replay', 'prod.jsonl.gz', '--target', target, '--speed', 'max', '--settle'], { cwd }),
    ),
  );
  const pair = ['compare', '--target', 'packing.yaml', '--against', 'spreading.yaml'];
  const page = join(process.env.KUBE_SYNCER_SCREENSHOTS ?? cwd, 'report.html');
  const [json, table, againstSource, reversed] = await Promise.all([
    succeeds([...pair, '--json'], { cwd }),
    succeeds([...pair, '--html', page, '--fail-on', 'unschedulable>+0,nodes>+0'], { cwd }),
    succeeds(['compare', '--target', 'packing.yaml', '--json'], { cwd }),
    runCli(['compare', '--target', 'spreading.yaml', '--against', 'packing.yaml', '--fail-on', 'nodes>+0'], { cwd }),
  ]);

  const [inSource, inLeast, inMost] = await Promise.all([source, least, most].map(figuresOf));
  const decisions = (a, b) => {
    const same = arrivals.slice(1).filter((name) => a.nodeOf[name] === b.nodeOf[name]).length;
    return { total: 21, same, elsewhere: 20 - same, placedByNeither: 1 };
  };
  const verdicts = { placed: 20, unschedulable: 1, reasons: [{ reason: 'Insufficient cpu', pods: ['shop/huge-0'] }] };
  expect(JSON.parse(json.stdout)).toMatchObject({
    decisions: decisions(inLeast, inMost),
    reference: { name: 'spreading', ...inLeast.side, ...verdicts },
    candidate: { name: 'packing', ...inMost.side, ...verdicts },
  });
  expect(JSON.parse(againstSource.stdout)).toMatchObject({
    decisions: decisions(inSource, inMost),
    reference: inSource.side,
  });
  expect([inLeast.side.nodesInUse, inMost.side.nodesInUse]).toEqual([6, 4]);
  expect(table.stdout).toMatch(/Nodes in use +6 of 6 +4 of 6/);
  expect(readFileSync(page, 'utf8')).toContain('uses 2 fewer nodes');
  expect(reversed).toMatchObject({ code: 1, stdout: expect.stringContaining('FAILED nodes>+0: 6, with a limit of 4') });
});
