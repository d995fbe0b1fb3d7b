import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { approve } from '../../../lib/engine/operations.ts';
import {
  configMap,
  crd,
  eventually,
  namespace,
  ownerReference,
  runCli,
  secret,
  tempDir,
  useClusters,
  widget,
} from '../../local/index.ts';
import { NAME, present, rig, seed } from '../faults/rig.ts';
import { erase } from '../profiles/support.ts';

const { source, target } = await useClusters();
const standby = (config = {}, options = {}) =>
  rig(source, target, { profile: 'standby', resources: ['namespaces', 'configmaps'], ...config }, options);
const heldIn = ({ resources }) =>
  resources.flatMap(({ resource, held }) => held.map(({ key }) => `${resource.split('.')[0]} ${key}`));
const isThere = async (object) => {
  const found = await target.find(object);
  return found !== undefined && !found.metadata.deletionTimestamp;
};

test('the contents of a deleted Namespace or definition are held with it, whichever delete is seen first', async () => {
  await Promise.all([source.startControllers(['namespace']), source.createCrd(crd('widgets.example.com'))]);
  const contents = [configMap('shop/a'), secret('shop/b'), widget('default/w')];
  await source.createAll(namespace('shop'), contents, configMap('default/plain'));
  const resources = ['namespaces', 'configmaps', 'secrets', 'widgets.example.com'];
  // One sync watches the contents go. The other finds everything gone, in its lists.
  const watching = standby({ resources, standby: { live: ['widgets.example.com'] } });
  const window = await watching.window();
  await eventually(async () => (await watching.status()).inStep && isThere(widget('default/w')));

  await source.delete(namespace('shop'));
  await source.delete(crd('widgets.example.com'));
  await source.delete(configMap('default/plain'));
  const all = [
    'configmaps shop/a',
    'customresourcedefinitions widgets.example.com',
    'namespaces shop',
    'secrets shop/b',
    'widgets default/w',
  ];
  await eventually(async () => expect(heldIn(await watching.status())).toEqual(all), { timeoutMs: 60_000 });
  const { heldDigest } = (await window.stop()).status;
  expect(watching.outcomes('deleted')).toMatchObject([{ key: 'default/plain' }]);

  const listing = standby({ resources: resources.slice(0, 3) });
  expect(heldIn((await listing.once()).status)).toEqual(
    expect.arrayContaining(['configmaps shop/a', 'secrets shop/b']),
  );
  for (const object of contents) expect(await isThere(object)).toBe(true);

  expect(await approve(watching.store, NAME, heldDigest)).toBe(5);
  await watching.window();
  for (const object of [...contents, namespace('shop'), crd('widgets.example.com')])
    await eventually(async () => !(await isThere(object)));
});

test('contents stay held although their Namespace is made again before the sync looks', async () => {
  await source.createAll(namespace('shop'), configMap('shop/lost'), configMap('shop/back'));
  const sync = standby();
  await sync.once();
  const copiedAt = (await target.get(configMap('shop/lost'))).metadata.creationTimestamp;
  for (const name of ['lost', 'back']) await source.delete(configMap(`shop/${name}`));
  // Creation times count whole seconds.
  await eventually(async () => {
    await erase(source, namespace('shop'));
    return (await source.create(namespace('shop'))).metadata.creationTimestamp > copiedAt;
  });
  await source.create(configMap('shop/back'));
  expect(heldIn((await sync.once()).status)).toEqual(['configmaps shop/lost']);
});

test("the target's garbage collector does not take a held copy along with its owner", async () => {
  await target.startControllers(['garbagecollector']);
  const owner = await source.create(configMap('owner'));
  const ownedBy = (object) => ({ metadata: { ownerReferences: [{ ...ownerReference(object), controller: false }] } });
  const kept = await source.create(configMap('kept'));
  await source.createAll(configMap('held', ownedBy(owner)), configMap('attached', ownedBy(kept)));
  const sync = standby({ guard: { maxDeletes: 1 } });
  await sync.once();
  const { uid, ownerReferences } = (await target.get(configMap('held'))).metadata;
  expect(ownerReferences.map(({ name }) => name)).toEqual(['owner', 'kube-system']);
  for (const name of ['owner', 'held']) {
    await source.delete(configMap(name));
    await sync.once();
  }
  const ownersOf = async (name) => (await target.get(configMap(name))).metadata.ownerReferences?.map((it) => it.name);
  // The collector takes the dead owner off. A window that sees that may take the other off too, as nothing needs it now.
  await eventually(async () => expect((await ownersOf('held')) ?? []).not.toContain('owner'));
  expect((await target.get(configMap('held'))).metadata.uid).toBe(uid);
  expect(heldIn(await sync.status())).toEqual(['configmaps default/held']);

  const state = ['--state', sync.store.location, '--sync', NAME];
  expect(await runCli(['promote', '--yes', '--force', '--target', target.kubeconfig, ...state])).toMatchObject({
    code: 0,
  });
  expect([await ownersOf('held'), await ownersOf('attached')]).toEqual([undefined, ['kept']]);
});

test.each([
  ['a mistyped namespace', { select: { namespaces: ['defualt'] } }],
  ['a selector that matches nothing', { select: { labels: 'tier=wbe' } }],
  ['a resource that is left out', { resources: ['namespaces'] }],
  ['a changed namespaceMap', { namespaceMap: { default: 'kube-public' } }],
])('a standby holds the deletes that %s causes, until it is corrected', async (_, slip) => {
  await seed(source, ['a', 'b'], { metadata: { labels: { tier: 'web' } } });
  const config = { select: { labels: 'tier=web' } };
  const sync = standby(config);
  await sync.once();
  const { status } = await standby({ ...config, ...slip }, { store: sync.store }).once();
  expect([status.inStep, heldIn(status).sort()]).toEqual([false, ['configmaps default/a', 'configmaps default/b']]);
  expect(await present(target)).toEqual(['a', 'b']);

  await sync.once();
  // The source's own changes still flow.
  await source.patch(configMap('b'), { metadata: { labels: null } });
  expect(heldIn((await sync.once()).status).filter((held) => held.includes('default/'))).toEqual([]);
  expect(await present(target)).toEqual(['a']);
});

test('a Namespace that a file never defined is neither deleted nor missing', async () => {
  await target.create(namespace('shop'));
  const file = join(tempDir('dump'), 'dump.json');
  const sync = rig({ file }, target, { profile: 'standby', select: { namespaces: ['shop', 'shpo'] } });
  for (const items of [[configMap('shop/a'), configMap('shop/b')], [configMap('shop/a')]]) {
    writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    expect((await sync.once()).status).toMatchObject({ inStep: true, notes: [expect.stringContaining('shpo')] });
  }
  expect(sync.outcomes('deleted')).toMatchObject([{ key: 'shop/b' }]);
});
