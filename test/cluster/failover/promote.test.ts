import { rmSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Lease } from '../../../lib/state/lease.ts';
import {
  configMap,
  deployment,
  forThisTest,
  freePort,
  type Json,
  namespaceForPods,
  runCli,
  startProxy,
  useCluster,
  useClusters,
} from '../../local/index.ts';
import { cronJob, job } from '../profiles/builders.ts';
import { briskSync, erase } from '../profiles/support.ts';
import { STANDBY } from './support.ts';

const { source, target } = await useClusters();
const third = await useCluster('third');
const settings = { ...STANDBY, resources: ['cm', 'deploy', 'cronjobs'] };
const [web, api, config] = [deployment('web', { spec: { replicas: 3 } }), deployment('api'), configMap('config')];
const replicas = async (each: Json) => (await target.get(each)).spec.replicas;
const forced = (...args: string[]) =>
  runCli(['promote', '--force', '--yes', '--target', target.kubeconfig, '--sync', 'copy', ...args]);

// `promote` tries a Pod of each workload, and admission waits for up to two seconds for an account that is missing.
beforeEach(async () => void (await target.createAll(namespaceForPods())));

async function standby(through: Json = target) {
  await source.createAll(web, api, config);
  const sync = briskSync(source, through, settings);
  await sync.inStep();
  return sync;
}

test('changes nothing in a dry run, or without consent', async () => {
  const sync = await standby();
  const writes = await target.writes();
  const rehearsal = await sync.cli('promote', '--dry-run');
  expect(rehearsal.code).toBe(0);
  expect(rehearsal.stdout).toMatch(/deployments\.apps +default\/web +replicas: 3/);
  const unasked = await sync.cli('promote');
  expect([unasked.code, unasked.stderr]).toEqual([2, expect.stringContaining('pass --yes')]);
  expect(await target.writes()).toBe(writes);
  expect((await sync.inStep()).status.phase).toBe('idle');
});

test('goes on after a refusal or an interruption, and never touches what it has promoted', async () => {
  const proxy = await forThisTest(startProxy(target));
  const sync = await standby(proxy);
  const refusal = proxy.on({ method: 'PUT', path: /deployments\/api/ }, { status: 403 });
  const first = await sync.cli('promote', '--yes');
  expect([first.code, first.stdout]).toEqual([1, expect.stringMatching(/default\/api.*403/)]);
  expect([await replicas(web), await replicas(api)]).toEqual([3, 0]);
  refusal.remove();
  await target.patch(web, { spec: { replicas: 7 } });

  const cut = proxy.on({ method: 'PUT' }, 'reset');
  const second = await sync.cli('promote', '--yes');
  expect([second.code, second.stderr]).toEqual([2, expect.stringContaining('again')]);
  cut.remove();

  expect((await sync.cli('promote', '--yes')).code).toBe(0);
  expect([await replicas(web), await replicas(api)]).toEqual([7, 1]);
  const { labels, annotations } = (await target.get(web)).metadata;
  expect([labels, annotations]).toEqual([{ 'kube-syncer/promoted': 'copy' }, undefined]);
  const again = await sync.cli('promote', '--yes');
  expect([again.code, again.stdout]).toEqual([0, expect.stringContaining('already promoted')]);
});

test('is undone neither by resume, resync or remove, nor by lost state, even with adopt', async () => {
  const sync = await standby();
  await sync.cli('promote', '--yes');
  await source.delete(config);
  await source.createAll(configMap('later'));
  const writes = await target.writes();
  for (const command of [['resume'], ['resync'], ['run', '--once'], ['remove', '--yes']]) await sync.cli(...command);
  rmSync(sync.state, { recursive: true, force: true });
  const { status } = await briskSync(source, target, { ...settings, onConflict: 'adopt' }).once();
  expect(status.phase).toBe('promoted');
  expect(await target.writes()).toBe(writes);
});

test('with --force it needs only the target, and a worker that still runs stops', async () => {
  const sync = await standby();
  const running = await sync.follow();
  const state = ['--state', 'dynamodb://down'];
  const env = { AWS_ENDPOINT_URL_DYNAMODB: `http://127.0.0.1:${await freePort()}` };
  const args = ['promote', '--yes', '--json', '--target', target.kubeconfig, '--sync', 'copy', ...state];
  expect(await runCli(args, { env })).toMatchObject({ code: 2, stdout: expect.stringContaining('--force') });
  expect(await replicas(web)).toBe(0);

  const { code, stdout } = await runCli([...args, '--force'], { env });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ promoted: 3, stalenessSeconds: null, lastWriteAt: expect.any(String) });
  expect((await running.done).status.phase).toBe('promoted');
  expect(await replicas(web)).toBe(3);
});

test.each([
  ['starts from its old checkpoint', false],
  ["waits for a dead worker's lease", true],
])('after --force, a worker that %s stops before any write', async (_, waits) => {
  const sync = await standby();
  expect((await forced()).code).toBe(0);
  const dead = waits && (await Lease.acquire({ store: sync.store, name: 'copy', clock: systemClock, leaseMs: 2000 }));
  expect(Boolean(dead)).toBe(waits);
  await source.delete(config);
  await source.patch(web, { spec: { replicas: 5 } });
  await source.createAll(['a', 'b', 'c'].map((name) => configMap(name)));
  const [writes, earlier] = [await target.writes(), sync.events.length];
  expect((await sync.once({ waitForLeaseMs: 30_000 })).status.phase).toBe('promoted');
  // Once a window has started, its writes race with the news of the promotion.
  expect(sync.events.slice(earlier).filter(({ type }) => type === 'started')).toEqual([]);
  expect(await target.writes()).toBe(writes);
});

test('a sync of a new name can make a promoted cluster a standby again', async () => {
  await (await standby()).cli('promote', '--yes');
  const again = briskSync(source, target, { ...settings, name: 'again', onConflict: 'adopt' });
  await again.inStep();
  expect(await replicas(web)).toBe(0);
  expect((await again.cli('promote', '--yes')).code).toBe(0);
  expect(await replicas(web)).toBe(3);
});

test('keeps apart two syncs of one name from different sources', async () => {
  const sync = await standby();
  const other = await third.create(deployment('other'));
  const namesake = briskSync(third, target, settings);
  await namesake.inStep();
  const { code, stderr } = await forced();
  expect([code, stderr]).toEqual([2, expect.stringMatching(/2 sources.*--source-id/)]);
  expect((await sync.cli('promote', '--yes')).code).toBe(0);
  expect([await replicas(web), await replicas(other)]).toEqual([3, 0]);

  // The mark names no source, so that it also stops the old one when that is rebuilt as a new cluster.
  expect((await namesake.once()).status.phase).toBe('promoted');
  expect(await replicas(other)).toBe(0);
  expect((await namesake.cli('promote', '--yes')).code).toBe(0);
  expect(await replicas(other)).toBe(1);
});

test('a CronJob does not repeat a run that the source has made', async () => {
  const report = await source.create(cronJob('report'));
  const sync = await standby();
  const before = Date.now() - 1000;
  await sync.inStep();
  await sync.cli('promote', '--yes');
  const { spec, status } = await target.get(report);
  expect(spec.suspend).toBe(false);
  expect(Date.parse(status.lastScheduleTime)).toBeGreaterThanOrEqual(before - 1000);
});

test('a Job that the source has cleaned up does not run again because the guard held its delete', async () => {
  const [first, second, underWay] = await source.createAll(job('first'), job('second'), job('under-way'));
  const sync = briskSync(source, target, { ...STANDBY, resources: ['jobs'], guard: { protect: ['jobs'] } });
  await sync.inStep();
  for (const each of [first, second]) await erase(source, each);
  expect((await sync.once()).status.heldCount).toBe(2);
  const { restored } = JSON.parse((await sync.cli('promote', '--dry-run', '--json')).stdout);
  expect(restored.map(({ key }: Json) => key)).toEqual(['default/under-way']);
  expect((await sync.cli('promote', '--yes')).code).toBe(0);
  const copies = await Promise.all([first, second, underWay].map((each) => target.get(each)));
  expect(copies.map(({ spec }) => spec.suspend)).toEqual([true, true, false]);
});

test('refuses another profile, a sync without state, and a target without copies', async () => {
  const refusal = async (result: Json) => {
    const { code, stderr } = await result;
    expect(code).toBe(2);
    return stderr;
  };
  const mirror = briskSync(source, target, { profile: 'mirror' });
  expect(await refusal(mirror.cli('promote', '--yes'))).toMatch(/only a standby/);
  expect(await refusal(briskSync(source, target, settings).cli('promote', '--yes'))).toMatch(/no state.*--force/);
  expect(await refusal(forced())).toMatch(/no copies/);
});
