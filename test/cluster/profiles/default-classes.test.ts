import { expect, test } from 'vitest';
import {
  claim,
  crd,
  eventually,
  forThisTest,
  type Json,
  priorityClass,
  startProxy,
  storageClass,
  useClusters,
} from '../../local/index.ts';
import { rig } from '../faults/rig.ts';
import { object } from './builders.ts';

const { source, target } = await useClusters();

const marked = (prefix: string) => ({ metadata: { annotations: { [`${prefix}/is-default-class`]: 'true' } } });
const SNAPSHOT_CLASSES = 'volumesnapshotclasses.snapshot.storage.k8s.io';

const ingressClass = (name: string) =>
  object('networking.k8s.io/v1', 'IngressClass', name, marked('ingressclass.kubernetes.io'), {
    spec: { controller: `example.com/${name}` },
  });

const snapshotClass = (name: string, driver: string) =>
  object('snapshot.storage.k8s.io/v1', 'VolumeSnapshotClass', name, marked('snapshot.storage.kubernetes.io'), {
    driver,
  });

const defaults = (name: string) => [
  storageClass(name, marked('storageclass.kubernetes.io')),
  ingressClass(name),
  priorityClass(name, { globalDefault: true }),
];

async function isDefault(each: Json) {
  const { metadata, globalDefault = false } = await target.get(each);
  return globalDefault || Object.keys(metadata.annotations ?? {}).some((key) => key.endsWith('/is-default-class'));
}

test.each(['standby', 'simulator'])(
  "%s: a copy is the default class only while none of the target's own is",
  async (profile) => {
    const own = await target.createAll(defaults('west'));
    const east = await source.createAll(
      defaults('east'),
      storageClass('old', marked('storageclass.beta.kubernetes.io')),
    );
    const settings = { profile, resources: ['sc', 'ingressclasses', 'pc'] };
    expect((await rig(source, target, settings).once()).status.inStep).toBe(true);
    expect(await Promise.all(east.map(isDefault))).toEqual([false, false, false, false]);
    expect((await target.create(claim('new'))).spec.storageClassName).toBe('west');

    const writes = await target.writes();
    await rig(source, target, settings).once();
    expect(await target.writes()).toBe(writes);
    if (profile === 'simulator') return;

    for (const each of own) await target.delete(each);
    await rig(source, target, settings).once();
    expect(await Promise.all(east.map(isDefault))).toEqual([true, true, true, true]);

    await target.create(defaults('west')[0]);
    await rig(source, target, settings).once();
    expect(await Promise.all(east.map(isDefault))).toEqual([false, true, true, false]);
  },
);

test('the default snapshot class is one for each driver', async () => {
  const definition = crd(SNAPSHOT_CLASSES, {
    metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' } },
    spec: { scope: 'Cluster', names: { kind: 'VolumeSnapshotClass' } },
  });
  await Promise.all([source.createCrd(definition), target.createCrd(definition)]);
  const [disks, files] = await Promise.all([
    source.create(snapshotClass('disks', 'disk.example.com')),
    source.create(snapshotClass('files', 'file.example.com')),
    target.create(snapshotClass('west', 'disk.example.com')),
  ]);
  const sync = rig(source, target, { profile: 'standby', resources: [SNAPSHOT_CLASSES] });
  await sync.once();
  // They are custom objects, so they stay on the shelf until then.
  expect(await sync.cli('promote', '--yes')).toMatchObject({ code: 0 });
  expect([await isDefault(disks), await isDefault(files)]).toEqual([false, true]);
});

test('the default PriorityClass passes from one copy to another in one run', async () => {
  const [first, second] = await source.createAll(priorityClass('a'), priorityClass('b', { globalDefault: true }));
  const proxy = await forThisTest(startProxy(target));
  const sync = rig(source, proxy, { resources: ['pc'] }, { timing: { parkMs: 60_000 } });
  await sync.once();
  await source.patch(second, { globalDefault: false });
  // Admission judges by a cache.
  await eventually(() => source.patch(first, { globalDefault: true }));
  // The new default's write comes first.
  proxy.on({ method: 'PUT', path: /priorityclasses\/b/, times: 1 }, { delayMs: 300 });
  expect((await sync.once()).status.inStep).toBe(true);
  expect([await isDefault(first), await isDefault(second)]).toEqual([true, false]);
});
