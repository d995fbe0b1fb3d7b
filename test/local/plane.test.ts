import { expect, test } from 'vitest';
import {
  configMap,
  crd,
  deployment,
  eventually,
  namespaceForPods,
  node,
  pod,
  privatePlane,
  service,
  useCluster,
  widget,
} from './index.ts';

const plane = await useCluster();

test('a reset leaves only what a fresh cluster has', async () => {
  await plane.createCrd(crd('widgets.example.com'));
  await plane.createAll(
    namespaceForPods('shop'),
    pod('shop/web'),
    service('web'),
    widget('w', { spec: { n: 2n ** 60n + 1n } }),
  );
  await plane.patch('/api/v1/namespaces/default', { metadata: { labels: { edited: 'yes' } } });
  expect((await plane.get(widget('w'))).spec.n).toBe(2n ** 60n + 1n);
  await plane.reset();
  expect(await plane.list('/api/v1/pods')).toEqual([]);
  expect(await plane.find(service('web'))).toBeUndefined();
  expect(await plane.groupVersions()).not.toContain('example.com/v1');
  expect((await plane.get('/api/v1/namespaces/default')).metadata.labels.edited).toBeUndefined();
});

test("counts a client's writes and not the server's own", async () => {
  const before = await plane.writes();
  await plane.createCrd(crd('widgets.example.com'));
  await plane.createAll(service('web'), widget('w'));
  await plane.delete(service('web'));
  expect((await plane.raw('DELETE', '/api/v1/namespaces/default/services/kubernetes?dryRun=All')).status).toBe(200);
  // A Service that appears without its IPAddress makes the server repair that, and write an Event.
  const stray = service('default/stray', { spec: { clusterIP: '10.96.0.77', clusterIPs: ['10.96.0.77'] } });
  await plane.etcd.putAll({ '/registry/services/specs/default/stray': btoa(JSON.stringify(stray)) });
  await eventually(async () => (await plane.list('/api/v1/events')).length > 0);
  expect((await plane.writes()) - before).toBe(4);
});

test('gives its extra users no rights', async () => {
  expect((await plane.user('alice').api.raw('GET', '/api/v1/pods')).status).toBe(403);
});

test("runs a Deployment's Pods through real controllers and a real scheduler", async () => {
  await Promise.all([plane.startScheduler(), plane.startControllers(), plane.createNode(node('n1'))]);
  await plane.create(deployment('web', { spec: { replicas: 2 } }));
  await eventually(async () => {
    expect((await plane.list('/api/v1/pods')).map((each) => each.spec.nodeName)).toEqual(['n1', 'n1']);
  });
});

test('a restore takes objects and resourceVersions back', async () => {
  const own = await privatePlane();
  await own.create(configMap('kept'));
  const snapshot = own.snapshot();
  const lost = await own.createAll(Array.from({ length: 30 }, (_, i) => configMap(`lost-${i}`)));
  await own.restore(snapshot);
  const { items, metadata } = await own.get('/api/v1/namespaces/default/configmaps');
  expect(items.map((each) => each.metadata.name)).toEqual(['kept']);
  expect(Number(metadata.resourceVersion)).toBeLessThan(Number(lost.at(-1).metadata.resourceVersion));
});
