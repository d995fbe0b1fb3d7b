import { expect, test } from 'vitest';
import { container, type Json, namespace, namespaceForPods, node, pod, useClusters } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';
import { createBound, nodeOf, noteOn, podOfSize, soon } from './syncs.ts';

const { source, target } = await useClusters();

const ZONE = 'topology.kubernetes.io/zone';
const zoned = (name: string, zone: string) => node(name, { metadata: { labels: { [ZONE]: zone } } });
const requestsOf = async (name: string) => (await target.get(pod(name))).spec.containers[0].resources;

test('a Pod counts at the size that it holds, whatever becomes of its resize', async () => {
  await source.createAll(namespaceForPods());
  await source.createNode(node('n1'));
  const sized = (cpu: string) => ({ requests: { cpu }, limits: { cpu } });
  const resize = async (name: string, from: string, to: string, conditions: Json[]) => {
    const containers = (cpu: string) => [{ ...container(), resources: sized(cpu) }];
    await createBound(source, pod(name, { spec: { containers: containers(to) } }), 'n1');
    const status = { name: 'app', ready: true, restartCount: 0, image: 'app', imageID: '' };
    const containerStatuses = [{ ...status, resources: sized(from), allocatedResources: { cpu: from } }];
    await source.patchStatus(pod(name), { containerStatuses, conditions });
  };
  await resize('infeasible', '1', '100', [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }]);
  await resize('shrinking', '3', '2', [{ type: 'PodResizeInProgress', status: 'True' }]);
  await source.create(podOfSize('next', '4'));
  const sync = syncBetween(source, target);
  await Promise.all([sync.inStep(), target.startScheduler()]);
  expect(await nodeOf(target, pod('next'))).toBe('n1');
  expect([await requestsOf('infeasible'), await requestsOf('shrinking')]).toEqual([sized('1'), sized('3')]);

  const { uid } = (await target.get(pod('shrinking'))).metadata;
  await source.patchStatus(pod('shrinking'), { containerStatuses: null, conditions: null });
  await sync.inStep();
  expect(await target.get(pod('shrinking'))).toMatchObject({
    metadata: { uid },
    spec: { containers: [{ resources: sized('2') }] },
  });
});

test("a namespaceSelector sees the labels of the source's default Namespace, and the target's own stay", async () => {
  await source.patch(namespace('default'), { metadata: { labels: { tier: 'data', owner: 'source' } } });
  await target.patch(namespace('default'), { metadata: { labels: { owner: 'target' } } });
  await source.createAll(namespaceForPods(), namespaceForPods('shop'));
  for (const name of ['n1', 'n2']) await source.createNode(node(name));
  await createBound(source, podOfSize('db', '6', {}, { labels: { app: 'db' } }), 'n2');
  const term = {
    labelSelector: { matchLabels: { app: 'db' } },
    namespaceSelector: { matchLabels: { tier: 'data' } },
    topologyKey: 'kubernetes.io/hostname',
  };
  await source.create(
    pod('shop/web', {
      spec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } },
    }),
  );
  const sync = syncBetween(source, target);
  await Promise.all([sync.inStep(), target.startScheduler()]);
  expect(await nodeOf(target, pod('shop/web'))).toBe('n2');

  await source.patch(namespace('default'), { metadata: { labels: { tier: null } } });
  await sync.inStep();
  const { labels, annotations } = (await target.get(namespace('default'))).metadata;
  expect([labels, annotations]).toEqual([{ 'kubernetes.io/metadata.name': 'default', owner: 'target' }, undefined]);
});

test("a Pod's topology labels are those of the Node that the target chose", async () => {
  await source.createAll(namespaceForPods());
  for (const zone of ['a', 'b']) await source.createNode(zoned(zone, zone));
  await createBound(source, pod('kept'), 'a');
  // What admission does to a binding from 1.35 on.
  const label = (plane: typeof source, name: string, zone: string) =>
    plane.patch(pod(name), { metadata: { labels: { [ZONE]: zone } } });
  await label(source, 'kept', 'a');
  await source.create(pod('moved'));
  const sync = syncBetween(source, target);
  await sync.inStep();
  for (const [plane, zone] of [
    [target, 'b'],
    [source, 'a'],
  ] as const) {
    await plane.bind(pod('moved'), zone);
    await label(plane, 'moved', zone);
  }
  await sync.inStep();
  const zoneOf = async (name: string) => (await target.get(pod(name))).metadata.labels[ZONE];
  expect([await zoneOf('kept'), await zoneOf('moved')]).toEqual(['a', 'b']);
  expect(noteOn(await target.get(pod('moved')), 'source-node')).toBe('a');
});

test("a Pod that loses the target's choice of Node is counted as displaced", async () => {
  await source.createAll(namespaceForPods(), pod('web'));
  for (const name of ['n1', 'n2']) await source.createNode(node(name));
  const sync = syncBetween(source, target);
  await sync.inStep();
  await Promise.all([source.bind(pod('web'), 'n1'), target.bind(pod('web'), 'n2')]);
  await source.delete(node('n2'));
  await Promise.all([sync.inStep(), target.startScheduler()]);
  await soon(async () => (await nodeOf(target, pod('web'))) === 'n1');
  await source.patch(pod('web'), { metadata: { labels: { edited: 'yes' } } });
  await sync.inStep();
  expect(noteOn(await target.get(pod('web')), 'displacements')).toBe('1');
});
