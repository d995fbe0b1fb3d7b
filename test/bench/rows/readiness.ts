import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Json } from '../../local/api.ts';
import { deployment, namespaceForPods, node } from '../../local/builders.ts';
import { DIST } from '../../local/deployment.ts';
import type { Plane } from '../../local/plane.ts';
import { tempDir } from '../../local/process.ts';

import { SOURCE_CIDR, startPlane } from '../../local/start-plane.ts';
import { inParallel } from '../../local/wait.ts';
import { expectCount, type Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { median } from '../rounds.ts';

const NAMESPACES = 10;
const AT_ONCE = 32;
const METADATA = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };

const range = (length: number) => Array.from({ length }, (_, index) => index);

async function timed(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Lists the workloads on both sides and sends two dry runs for each, from prepared bodies. It parses no reply. */
async function bareClient(source: Plane, target: Plane) {
  const all = '/apis/apps/v1/deployments';
  const writes = (await target.list(all)).flatMap((copy: Json) => {
    const { namespace, name } = copy.metadata;
    const { metadata, spec } = copy.spec.template;
    return [
      [
        'PUT',
        `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`,
        { ...copy, spec: { ...copy.spec, replicas: 2 } },
      ],
      ['POST', `/api/v1/namespaces/${namespace}/pods`, { metadata: { ...metadata, name }, spec }],
    ].map(([method, path, body]) => ({ method, path: `${path}?dryRun=All`, body: JSON.stringify(body) }));
  });
  return async () => {
    for (const plane of [source, target]) await plane.raw('GET', all);
    await inParallel(writes, AT_ONCE, async ({ method, path, body }) => {
      const { status } = await target.raw(method, path, body, METADATA);
      if (status >= 300) throw new Error(`The bare client's ${method} got ${status}`);
    });
  };
}

export const readiness: Row = async (bench) => {
  const workloads = Math.ceil(bench.size.pods / 10);
  const [source, target] = await Promise.all([
    bench.forThisRow(startPlane({ serviceCidr: SOURCE_CIDR })),
    bench.freshTarget(),
  ]);
  await source.createAll(...range(NAMESPACES).map((index) => namespaceForPods(`team-${index}`)));
  await inParallel(range(workloads), AT_ONCE, (index) =>
    source.create(deployment(`team-${index % NAMESPACES}/app-${index}`, { spec: { replicas: 2 } })),
  );
  await inParallel(range(Math.ceil(workloads / 20)), AT_ONCE, (index) => target.createNode(node(`node-${index}`)));

  const flags = [
    '--source',
    source.kubeconfig,
    '--target',
    target.kubeconfig,
    '--profile',
    'standby',
    '--state',
    tempDir('state'),
  ];
  // It exits 0 only where the standby is in step, or ready.
  const cli = (...args: string[]) =>
    promisify(execFile)(process.execPath, [join(DIST, 'cli/main.js'), ...args, ...flags]);
  await cli('run', '--once');

  const bare = await bareClient(source, target);
  const [bareMs, ownMs]: number[][] = [[], []];
  const tried = () => target.requests({ verb: 'POST', resource: 'pods', dryRun: true });
  for (const _ of range(bench.settings.rounds)) {
    bareMs.push(await timed(bare));
    const before = await tried();
    ownMs.push(await timed(() => cli('readiness')));
    expectCount('Pods that were tried', (await tried()) - before, workloads);
  }
  return [
    figure('A bare list of the workloads on both sides, and their dry runs', median(bareMs), 'ms'),
    figure(`readiness of ${counted(workloads)} workloads, start-up included`, median(ownMs), 'ms', {
      atMost: 3 * median(bareMs),
    }),
  ];
};
