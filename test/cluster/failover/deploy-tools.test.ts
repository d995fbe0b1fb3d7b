import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  configMap,
  container,
  crd,
  deployment,
  forThisTest,
  type Json,
  merge,
  namespace,
  secret,
  startProxy,
  useClusters,
  widget,
} from '../../local/index.ts';
import { base64 } from '../profiles/builders.ts';
import { briskSync } from '../profiles/support.ts';
import { apply, promoteNow, STANDBY } from './support.ts';

const { source, target } = await useClusters();
const standby = (keys: Json = {}, through: Json = target) =>
  briskSync(source, through, { ...STANDBY, resources: ['cm', 'secrets', 'deploy'], ...keys });

const managers = ({ metadata }: Json) =>
  Object.fromEntries(
    metadata.managedFields
      .filter(({ manager }: Json) => manager !== 'kube-syncer')
      .map(({ manager, operation, fieldsV1 }: Json) => [`${manager} ${operation}`, fieldsV1]),
  );

const web = (spec: Json = {}) => deployment('web', { spec: { replicas: 3, ...spec } });

test("after promotion each field has the source's managers, in live and shelved objects, and people's finalizers are back", async () => {
  await source.createCrd(crd('widgets.example.com'));
  const metadata = { finalizers: ['example.com/by-hand'] };
  const objects = [
    merge(web({ minReadySeconds: 5 }), { metadata }),
    configMap('settings', { data: { a: '1', b: '2' } }),
    widget('catalog', { metadata, spec: { size: 1, colour: 'red' } }),
  ];
  for (const each of objects) await apply(source, 'deployer', each);
  await apply(source, 'other-team', configMap('settings', { data: { c: '3' } }));
  const sync = standby({ resources: ['cm', 'deploy', 'widgets'] });
  await sync.inStep();
  expect((await target.get(web())).metadata.finalizers).toBeUndefined();
  // Only its managers change, and no value does.
  await apply(source, 'other-team', configMap('settings', { data: { a: '1', c: '3' } }));
  await sync.inStep();
  const expected = await Promise.all(objects.map(async (each) => managers(await source.get(each))));
  const ofOperator = [{ op: 'add', path: '/metadata/finalizers/-', value: 'example.com/operator' }];
  await source.patch(`${await source.pathOf(objects[2])}?fieldManager=operator`, ofOperator);
  await sync.inStep();

  expect((await promoteNow(sync)).failures).toEqual([]);
  const promoted = await Promise.all(objects.map((each) => target.get(each)));
  expect(promoted.map(managers)).toEqual(expected);
  expect(promoted.map((each) => each.metadata.finalizers)).toEqual([
    metadata.finalizers,
    undefined,
    metadata.finalizers,
  ]);
  expect(promoted.map((each) => each.metadata.annotations)).toEqual([undefined, undefined, undefined]);

  const next = await apply(target, 'deployer', web({ replicas: 5 }));
  expect([next.spec.replicas, next.spec.minReadySeconds, next.metadata.finalizers]).toEqual([5, undefined, undefined]);
  expect((await apply(target, 'deployer', configMap('settings'))).data).toEqual({ a: '1', c: '3' });
  expect((await apply(target, 'deployer', widget('catalog', { spec: { size: 2 } }))).spec).toEqual({ size: 2 });
  await expect(apply(target, 'deployer', configMap('settings', { data: { c: '4' } }))).rejects.toThrow(/other-team/);
});

test('an object whose managers would not fit in an annotation is copied, and handed back too', async () => {
  const keys = Array.from({ length: 3000 }, (_, index) => `a-key-with-quite-a-long-name-to-fill-the-note-${index}`);
  const many = configMap('many', { data: Object.fromEntries(keys.map((key) => [key, 'x'])) });
  const full = configMap('full', { metadata: { annotations: { notes: 'x'.repeat(255 * 1024) } }, data: { a: '1' } });
  for (const each of [many, full]) await apply(source, 'deployer', each);
  await apply(source, 'other-team', configMap('many', { data: { theirs: 'x' } }));
  const sync = standby();
  await sync.inStep();
  await promoteNow(sync);
  const { data } = await apply(target, 'deployer', configMap('many', { data: { only: 'x' } }));
  expect(data).toEqual({ only: 'x', theirs: 'x' });
  // With no room for any note, its fields are nobody's, so nothing conflicts.
  expect((await apply(target, 'deployer', merge(full, { data: { a: '2' } }))).data).toEqual({ a: '2' });
});

test('a Helm release follows a namespace map, and what a transform changed or added is no conflict', async () => {
  const manifest = 'kind: Deployment\nmetadata:\n  namespace: "shop"\n  name: shop\n';
  const release = base64(gzipSync(JSON.stringify({ name: 'web', namespace: 'shop', manifest })).toString('base64'));
  const record = { type: 'helm.sh/release.v1', data: { release } };
  const metadata = { annotations: { 'meta.helm.sh/release-namespace': 'shop' } };
  await source.createAll(namespace('shop'), secret('shop/sh.helm.release.v1.web.v1', record));
  await apply(source, 'helm', deployment('shop/web', { metadata, spec: { minReadySeconds: 5, paused: true } }));
  const transforms = [
    { imageRegistry: { 'example.com': 'west.example.com' } },
    {
      match: { resources: ['deploy'] },
      mergePatch: { metadata: { labels: { region: 'west' } }, spec: { minReadySeconds: null } },
    },
  ];
  const sync = standby({ namespaceMap: { shop: 'shop-dr' }, transforms });
  await sync.inStep();
  // As with --force and no config: the stamps alone tell the map.
  await promoteNow({ ...sync, sync: { ...sync.sync, namespaceMap: {} } });

  const { data } = await target.get(secret('shop-dr/sh.helm.release.v1.web.v1'));
  const moved = JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString());
  expect(moved).toEqual({ name: 'web', namespace: 'shop-dr', manifest: manifest.replace('"shop"', '"shop-dr"') });
  const promoted = await target.get(deployment('shop-dr/web'));
  expect(promoted.metadata.annotations).toEqual({ 'meta.helm.sh/release-namespace': 'shop-dr' });
  expect(managers(promoted)['helm Apply']['f:spec']).not.toHaveProperty(['f:minReadySeconds']);
  const containers = [{ ...container(), image: 'west.example.com/app:2' }];
  const next = await apply(target, 'helm', deployment('shop-dr/web', { spec: { template: { spec: { containers } } } }));
  expect([next.spec.paused, next.metadata.labels.region]).toEqual([undefined, 'west']);
});

test('a run that is cut between starting a workload and handing it back is finished by the next', async () => {
  await apply(source, 'deployer', web());
  const proxy = await forThisTest(startProxy(target));
  const sync = standby({}, proxy);
  await sync.inStep();
  proxy.on({ method: 'PUT', path: /deployments/, times: 1 }, 'lose-reply');
  await expect(promoteNow(sync)).rejects.toThrow(/cut short/);
  expect((await target.get(web())).spec.replicas).toBe(3);
  await expect(apply(target, 'deployer', web({ replicas: 4 }))).rejects.toThrow(/conflict/);

  await promoteNow(sync);
  const { metadata } = await apply(target, 'deployer', web({ replicas: 4 }));
  expect([metadata.labels, metadata.annotations]).toEqual([{ 'kube-syncer/promoted': 'copy' }, undefined]);
});
