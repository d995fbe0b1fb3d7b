import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resync } from '../../../lib/engine/operations.ts';
import { readCheckpoint } from '../../../lib/state/sync-state.ts';
import { fixturePath, fixtureText, restore, withCursors } from '../../fixtures/first-release/restore.ts';
import { SYNCS } from '../../fixtures/first-release/syncs.ts';
import { configMap, deployment, pod, runCli, stampOf, tempDir, useClusters } from '../../local/index.ts';
import { promoteNow } from '../failover/support.ts';
import { rig } from '../faults/rig.ts';
import { cronJob, daemonSet, job, statefulSet } from '../profiles/builders.ts';

const { source, target } = await useClusters();

/** Both clusters and the state, as the first release left them. */
async function upgraded(profile: string) {
  const versions = await Promise.all([restore(source, 'source'), restore(target, profile)]);
  const sync = rig(source, target, { profile, resources: ['default'], ...SYNCS[profile] });
  const value = withCursors(fixtureText(`${profile}-checkpoint.json`), ...versions);
  await sync.store.put(`${profile}/checkpoint`, { value, token: 'stored' }, undefined);
  return { ...sync, fingerprint: JSON.parse(value).fingerprint };
}

async function succeeds(...args: string[]) {
  const { code, stdout, stderr } = await runCli(args);
  expect(code, stdout + stderr).toBe(0);
}

test.each(['mirror', 'standby'])('a %s carries on, and a relist of its copies writes only notes', async (profile) => {
  const sync = await upgraded(profile);
  let writes = await target.writes();
  expect((await sync.once()).status.inStep).toBe(true);
  expect((await readCheckpoint(sync.store, profile)).fingerprint).toBe(sync.fingerprint);
  if (profile === 'standby') {
    // Its first run shelves the admission policy, and updates in place the copies that are now made differently.
    const created = sync.outcomes('created').map(({ resource }) => resource);
    expect(created).toEqual(Array(4).fill(expect.stringMatching(/\.admissionregistration\./)));
    expect(await target.list('/api/v1/namespaces/kube-syncer-shelf/secrets')).toHaveLength(4);
    expect(sync.outcomes('recreated', 'deleted', 'parked', 'held')).toEqual([]);
    expect((await target.get(deployment('shop/web'))).metadata.annotations).toHaveProperty(['kube-syncer/managers']);
    // So no copy is left of which promotion would have to say that it lacks that note.
    expect((await promoteNow(sync, { dryRun: true })).notes).toEqual([]);
    sync.events.length = 0;
    writes = await target.writes();
  }
  await resync(sync.store, profile);
  const { status, counts } = await sync.once();
  expect(sync.outcomes('created', 'updated', 'recreated', 'deleted', 'parked', 'held')).toEqual([]);
  expect([status.inStep, counts.unchanged > 40, await target.writes()]).toEqual([true, true, writes]);

  const { uid } = (await target.get(configMap('shop/settings'))).metadata;
  await source.patch(configMap('shop/settings'), { data: { a: null, b: '3' } });
  await source.delete(cronJob('shop/report'));
  expect(await sync.once()).toMatchObject({ counts: { updated: 1, deleted: 1 }, status: { inStep: true } });
  const { metadata, data } = await target.get(configMap('shop/settings'));
  expect([metadata.uid, data]).toEqual([uid, { b: '3' }]);
});

test('promotion restores the values that the first release held', async () => {
  const { store } = await upgraded('standby');
  const config = join(tempDir('config'), 'config.json');
  const sides = { source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } };
  writeFileSync(config, JSON.stringify({ state: store.location, syncs: [{ ...SYNCS.standby, ...sides }] }));
  expect((await runCli(['promote', '--dry-run', '--config', config])).stdout).toContain(
    'did not note their field managers',
  );
  await succeeds('promote', '--yes', '--config', config);
  const spec = async (object) => (await target.get(object)).spec;
  expect(await spec(deployment('shop/web'))).toMatchObject({ replicas: 3 });
  expect(await spec(deployment('shop/paused'))).toMatchObject({ replicas: 1, paused: true });
  expect(await spec(statefulSet('shop/cache'))).toEqual(
    await source.get(statefulSet('shop/cache')).then((s) => s.spec),
  );
  expect((await spec(daemonSet('shop/agent'))).template.spec.nodeSelector).toBeUndefined();
  expect((await spec(pod('shop/tool'))).schedulingGates).toBeUndefined();
  const suspended = [job('shop/pending'), cronJob('shop/report'), job('shop/migrate')].map(spec);
  expect((await Promise.all(suspended)).map(({ suspend }) => suspend)).toEqual([false, false, true]);
});

test('a simulator knows its old copies, and comes to rest after one run', async () => {
  const sync = await upgraded('simulator');
  await source.delete(pod('shop/web-1-a'));
  expect((await sync.once()).status.inStep).toBe(true);
  expect(sync.outcomes('deleted')).toMatchObject([{ key: 'shop/web-1-a' }]);
  expect(stampOf(await target.get(pod('shop/tool'))).uid).toBe((await source.get(pod('shop/tool'))).metadata.uid);
  const writes = await target.writes();
  await resync(sync.store, 'simulator');
  expect([(await sync.once()).status.inStep, await target.writes()]).toEqual([true, writes]);
});

test('a recording is resumed, and plays from its first line to its last', async () => {
  const before = withCursors(fixtureText('recording.jsonl'), await restore(source, 'source'));
  const file = join(tempDir('recording'), 'prod.jsonl');
  writeFileSync(file, before);
  await source.patch(pod('shop/tool'), { metadata: { labels: { upgraded: 'yes' } } });
  await succeeds('record', file, '--once', '--source', source.kubeconfig);
  const after = readFileSync(file, 'utf8');
  expect(after.startsWith(before)).toBe(true);
  expect(after.slice(before.length)).not.toMatch(/"event":"(Add|Delete)"/);
  await succeeds('replay', file, '--target', target.kubeconfig, '--speed', 'max');
  expect((await target.get(pod('shop/tool'))).metadata.labels).toMatchObject({ edited: 'yes', upgraded: 'yes' });
});

test('the segments of a recording play', async () => {
  await succeeds('replay', fixturePath('segments'), '--target', target.kubeconfig, '--speed', 'max');
  expect((await target.get(pod('shop/tool'))).metadata.labels).toMatchObject({ edited: 'yes' });
});
