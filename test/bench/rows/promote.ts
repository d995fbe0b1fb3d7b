import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../../local/api.ts';
import { configMap, deployment, namespace } from '../../local/builders.ts';
import type { Plane } from '../../local/plane.ts';
import { tempDir } from '../../local/process.ts';
import { SOURCE_CIDR, startPlane } from '../../local/start-plane.ts';
import { inParallel } from '../../local/wait.ts';
import { expectCount, type Row } from '../bench.ts';
import { putAll } from '../ceiling.ts';
import { counted, figure } from '../figures.ts';
import { medianRate, runRounds, shareFigure } from '../rounds.ts';
import { measureCli } from './replay.ts';

const NAMESPACES = 10;
const AT_ONCE = 32;
const COLLECTIONS = ['/apis/apps/v1/deployments', '/api/v1/configmaps', '/api/v1/namespaces'];

const range = (length: number) => Array.from({ length }, (_, index) => index);
const labelled = async (target: Plane, label: string) =>
  (await Promise.all(COLLECTIONS.map((path) => target.list(`${path}?labelSelector=${label}`)))).flat();

/** What `promote` sends: one update that starts each workload, and one that gives each object back to its managers. */
async function updatesIn(target: Plane) {
  const [starts, handovers]: Json[][] = [[], []];
  for (const copy of await labelled(target, 'kube-syncer/sync')) {
    const { name, namespace, annotations } = copy.metadata;
    const note = annotations['kube-syncer/managers'];
    const labels = { 'kube-syncer/promoted': 'default' };
    const path = await target.pathOf(copy);
    const update = (metadata: Json) => ({
      path,
      body: Buffer.from(JSON.stringify({ ...copy, metadata: { name, namespace, labels, ...metadata } })),
    });
    if (copy.kind === 'Deployment') {
      copy.spec.replicas = Number(annotations['kube-syncer/replicas']);
      starts.push(update({ annotations: { 'kube-syncer/managers': note } }));
    }
    handovers.push(
      update({ managedFields: JSON.parse(note).map((entry: Json) => ({ ...entry, fieldsType: 'FieldsV1' })) }),
    );
  }
  return [starts, handovers];
}

export const promote: Row = async (bench) => {
  const workloads = Math.ceil(bench.size.pods / 5);
  const source = await startPlane({ serviceCidr: SOURCE_CIDR });
  try {
    await source.createAll(range(NAMESPACES).map((index) => namespace(`team-${index}`)));
    await inParallel(range(workloads), AT_ONCE, (index) => {
      const key = `team-${index % NAMESPACES}/app-${index}`;
      return source.createAll(deployment(key, { spec: { replicas: 2 } }), configMap(key, { data: { level: 'info' } }));
    });
    const objects = 2 * workloads + NAMESPACES;
    const rounds = await runRounds(bench, ['promote', 'bare'], async (name, target) => {
      const config = join(tempDir('standby'), 'config.json');
      const sides = { source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } };
      const sync = { name: 'default', ...sides, profile: 'standby', readiness: { atAudit: false } };
      writeFileSync(config, JSON.stringify({ syncs: [sync] }));
      const flags = ['--config', config];
      await measureCli(['run', '--once', ...flags]);
      const updates = await updatesIn(target);
      const before = await target.writes();
      const durationMs =
        name === 'bare'
          ? await putAll(target, updates, AT_ONCE)
          : (await measureCli(['promote', '--yes', ...flags])).durationMs;
      expectCount('Updates', (await target.writes()) - before, objects + workloads);
      expectCount('Promoted objects', (await labelled(target, 'kube-syncer/promoted')).length, objects);
      return { rate: ((objects + workloads) * 1000) / durationMs };
    });
    return [
      figure('A bare client that sends the same updates', medianRate(rounds, 'bare'), 'updates/s'),
      figure(
        `promote of ${counted(workloads)} Deployments and as many ConfigMaps, start-up included`,
        medianRate(rounds, 'promote'),
        'updates/s',
      ),
      shareFigure(rounds, ['promote', 'bare'], "Share of the bare client's rate", 0.8),
    ];
  } finally {
    await source.stop();
  }
};
