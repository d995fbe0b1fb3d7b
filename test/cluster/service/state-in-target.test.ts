import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  configMap,
  deployment,
  eventually,
  forThisTest,
  namespace,
  startProxy,
  useClusters,
} from '../../local/index.ts';
import { project, syncOf } from '../cli/project.ts';
import { STATE, stateMap, stateMaps } from './support.ts';

const { source, target } = await useClusters();
const ofConfigMaps = { profile: 'mirror', resources: ['namespaces', 'configmaps'] };

function inTarget(...syncs: object[]) {
  const cli = project();
  cli.configure({ state: STATE, syncs });
  return cli;
}

test('a sync never copies, prunes or counts state, and remove deletes its own', async () => {
  await target.create(namespace('ops'));
  await source.createAll(namespace('ops'), configMap('ops/settings'));
  const forward = inTarget(syncOf(source, target, { ...ofConfigMaps, onConflict: 'adopt' }));
  expect(await forward.json('run', '--once')).toMatchObject({ code: 0, syncs: [{ status: { inStep: true } }] });
  const [{ metadata }] = await stateMaps(target);

  // The other way, as in a failback: the state is now in the source.
  const back = inTarget(
    syncOf(target, source, {
      ...ofConfigMaps,
      name: 'back',
      onConflict: 'skip',
      select: { labels: 'kube-syncer/state' },
    }),
  );
  expect(await back.json('run', '--once')).toMatchObject({ code: 0, syncs: [{ counts: { created: 0 } }] });
  expect((await stateMaps(source)).map(({ data }) => data.key)).toEqual(['back/checkpoint']);

  await forward.run('resync');
  const again = await forward.json('run', '--once');
  expect(again).toMatchObject({ code: 0, syncs: [{ counts: { created: 0, updated: 0, deleted: 0, parked: 0 } }] });
  expect((await stateMap(target, 'demo/checkpoint')).metadata.uid).toBe(metadata.uid);
  expect(await forward.json('remove', '--yes')).toMatchObject({ code: 0, syncs: [{ result: 'removed' }] });
  expect(await stateMaps(target)).toEqual([]);
});

test.each(['remove', 'a delete in the source'])(
  'a copied namespace that holds the state outlives %s',
  async (cause) => {
    await source.createAll(namespace('ops'), configMap('ops/settings'));
    const cli = inTarget(syncOf(source, target, { ...ofConfigMaps, select: { namespaces: ['ops'] } }));
    expect(await cli.run('run', '--once', '--state', 'earlier')).toMatchObject({ code: 0 });
    expect(await cli.run('run', '--once')).toMatchObject({ code: 0 });
    if (cause === 'remove') expect(await cli.run('remove', '--yes')).toMatchObject({ code: 0 });
    else {
      await source.delete(configMap('ops/settings'));
      await source.delete(namespace('ops'));
      const { metadata } = await source.get(namespace('ops'));
      await source.request('PUT', '/api/v1/namespaces/ops/finalize', { ...namespace('ops'), metadata, spec: {} });
      expect(await cli.run('run', '--once')).toMatchObject({ code: 0 });
    }
    const { labels, deletionTimestamp } = (await target.get(namespace('ops'))).metadata;
    expect([labels['kube-syncer/sync'], deletionTimestamp]).toEqual([undefined, undefined]);
    expect(await target.find(configMap('ops/settings'))).toBeUndefined();
  },
);

test('promote needs only the target, and knows how stale it is', async () => {
  await target.create(namespace('ops'));
  await source.createAll(namespace('shop'), deployment('shop/web', { spec: { replicas: 3 } }));
  const way = await forThisTest(startProxy(source));
  const cli = inTarget(syncOf(way, target, { profile: 'standby', resources: ['deployments'] }));
  expect(await cli.run('run', '--once')).toMatchObject({ code: 0 });
  way.on({}, 'reset');

  const flags = ['--state', STATE, '--target', target.kubeconfig, '--sync', 'demo'];
  const report = await project().json('promote', '--yes', ...flags);
  expect(report).toMatchObject({ code: 0, stalenessSeconds: expect.any(Number), failures: [] });
  expect((await target.get(deployment('shop/web'))).spec.replicas).toBe(3);
  expect(await cli.json('status')).toMatchObject({ syncs: [{ phase: 'promoted' }] });
  // As with an EKS cluster whose region is down, the source cannot even be opened.
  rmSync(way.kubeconfig);
  const supervised = await cli.run('run', '--wait');
  expect(supervised).toMatchObject({ code: 0, stderr: expect.stringContaining('has been promoted') });
});

test('a namespace that is missing or forbidden gets one message, and nothing is copied', async () => {
  await source.create(configMap('default/settings'));
  const missing = inTarget(syncOf(source, target, ofConfigMaps));
  for (const command of [['run', '--once'], ['status']]) {
    const { code, stderr } = await missing.run(...command);
    expect(code).toBe(2);
    expect(stderr).toMatch(
      /^error: state configmap:\/\/ops: .* has no namespace ops\. .*kubectl create namespace ops.*\n$/,
    );
  }
  await target.create(namespace('ops'));
  const forbidden = await inTarget(syncOf(source, target.user('bob'), ofConfigMaps)).run('run', '--once');
  expect(forbidden.code).toBe(2);
  expect(forbidden.stderr).toMatch(/^error: state configmap:\/\/ops: .*"bob" cannot get .*rbac --side target.*\n$/);
  expect(await target.find(configMap('default/settings'))).toBeUndefined();
});

test('a record that someone has made immutable gets a remedy that works', async () => {
  await target.create(namespace('ops'));
  const cli = inTarget(syncOf(source, target, ofConfigMaps));
  await cli.run('run', '--once');
  const frozen = await target.patch(await stateMap(target, 'demo/checkpoint'), { immutable: true });
  expect(await cli.run('run', '--once')).toMatchObject({ code: 2, stderr: expect.stringContaining('delete that') });
  await target.delete(frozen);
  expect(await cli.run('run', '--once')).toMatchObject({ code: 0 });
});

test('an edited record is reported and left, and resync mends it without losing a change or a pause', async () => {
  await target.create(namespace('ops'));
  await source.create(configMap('default/settings', { data: { n: '1' } }));
  const cli = inTarget(syncOf(source, target, ofConfigMaps));
  const edit = async (key: string, change: (value: string) => string) => {
    const map = await stateMap(target, key);
    return target.patch(map, { data: { value: change(map.data.value) } });
  };
  const running = await cli.start('run', '--wait');
  await eventually(() => target.get(configMap('default/settings')));
  await target.patch(await stateMap(target, 'demo/checkpoint'), { metadata: { labels: { team: 'platform' } } });
  await eventually(() => running.stdout.includes('demo: in step'));
  expect(running.stderr).not.toContain('edited');
  expect(await cli.run('pause')).toMatchObject({ code: 0 });

  // Still valid, but a cursor from the future would skip the next change.
  const edited = await edit('demo/checkpoint', (value) => value.replaceAll('"*":"', '"*":"9'));
  await edit('demo/control', (value) => `${value}\n`);
  await source.patch(configMap('default/settings'), { data: { n: '2' } });
  await eventually(() => running.stderr.includes('someone has edited'));
  const status = await cli.run('status');
  expect(status.code).toBe(2);
  expect(status.stderr).toMatch(
    /^error: .*someone has edited the ConfigMap ops\/kube-syncer-demo-.*resync --sync demo.*\n$/,
  );
  expect(await target.get(edited)).toEqual(edited);

  expect(await cli.run('resync')).toMatchObject({ code: 0, stdout: expect.stringContaining('It is paused') });
  await cli.run('resume');
  await eventually(async () => expect((await target.get(configMap('default/settings'))).data.n).toBe('2'));
  expect((await stateMap(target, 'demo/checkpoint')).metadata.labels.team).toBe('platform');
});
