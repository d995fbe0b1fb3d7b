import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { openCluster } from '../../../lib/run/connect.ts';
import { listShelf } from '../../../lib/shelf/shelf.ts';
import {
  configMap,
  crd,
  eventually,
  type Json,
  namespace,
  ownerReference,
  service,
  useCluster,
  useClusters,
  widget,
} from '../../local/index.ts';
import { problems } from '../harness.ts';
import { object } from '../profiles/builders.ts';
import { briskSync, erase } from '../profiles/support.ts';
import { webhookConfiguration } from '../profiles/webhook.ts';
import { check } from '../readiness/standby.ts';

const { source, target } = await useClusters();
const third = await useCluster('third');

const WIDGETS = 'widgets.example.com';
const HOOKS = 'validatingwebhookconfigurations.admissionregistration.k8s.io';
const ENTRIES = '/api/v1/namespaces/kube-syncer-shelf/secrets';
const resources = ['namespaces', 'configmaps', WIDGETS];
const standby = (keys: Json = {}, from = source, to = target) =>
  briskSync(from, to, { profile: 'standby', resources, ...keys });

/** The shelved objects by `namespace/name`. */
async function shelfOf({ kubeconfig }: Json): Promise<Json> {
  const cluster = await openCluster({ kubeconfig }, { side: 'target' });
  const entries = await listShelf(cluster).finally(() => cluster.close());
  return Object.fromEntries(
    entries.map(({ namespace, name, object }) => [[namespace ?? [], name].flat().join('/'), object]),
  );
}

const liveWidgets = async (plane: Json) =>
  (await plane.list('/apis/example.com/v1/widgets')).map(({ metadata }: Json) => metadata.name);
const createTogether = (plane: Json, ...objects: Json[]) => Promise.all(objects.map((each) => plane.create(each)));

test('keeps custom objects on the shelf: whole, in step, repaired, guarded, and gone with the sync', async () => {
  await Promise.all([source.createCrd(crd(WIDGETS)), source.create(namespace('shop'))]);
  const long = 'w'.repeat(253);
  const blob = randomBytes(1_100_000).toString('base64');
  const [small, large] = await createTogether(
    source,
    widget('shop/small', { spec: { size: 1, id: 2n ** 60n } }),
    widget(`shop/${long}`, { spec: { blob } }),
  );
  const owner = { ...ownerReference(small), controller: false };
  await source.create(configMap('shop/notes', { metadata: { ownerReferences: [owner] } }));
  const guard = { protect: ['secrets'] };
  const sync = standby({ namespaceMap: { shop: 'dr' }, guard });

  expect(await sync.diff()).toContainEqual({ resource: WIDGETS, key: 'shop/small', result: 'created' });
  expect(await target.list(ENTRIES)).toEqual([]);
  await sync.inStep();
  expect(await liveWidgets(target)).toEqual([]);
  const shelved = await shelfOf(target);
  expect(shelved['dr/small']).toMatchObject({ kind: 'Widget', metadata: { namespace: 'dr' }, spec: small.spec });
  expect(shelved[`dr/${long}`].spec.blob === blob).toBe(true);
  expect(await target.list(ENTRIES)).toHaveLength(3);
  const { metadata: notes } = await target.get(configMap('dr/notes'));
  expect(notes.ownerReferences).toBeUndefined();
  expect(JSON.parse(notes.annotations['kube-syncer/shelved-owners'])).toMatchObject([
    { kind: 'Widget', name: 'small' },
  ]);
  expect(await sync.diff()).toEqual([]);

  await source.patch(small, { spec: { size: 2 } });
  expect(await sync.diff()).toEqual([
    { resource: WIDGETS, key: 'shop/small', result: 'updated', changes: [{ path: 'spec.size', from: 1, to: 2 }] },
  ]);
  await source.patch(large, { spec: { blob: 'less' } });
  await sync.during(async () => {
    await eventually(async () => expect(await target.list(ENTRIES)).toHaveLength(2));
    const [first, second] = await target.list(ENTRIES);
    await target.patch(`${ENTRIES}/${first.metadata.name}`, { data: { 'object.json.gz': 'AAAA' } });
    await target.delete(`${ENTRIES}/${second.metadata.name}`);
    await eventually(async () =>
      expect(await shelfOf(target)).toMatchObject({
        'dr/small': { spec: { size: 2 } },
        [`dr/${long}`]: { spec: { blob: 'less' } },
      }),
    );
  });

  await source.delete(small);
  const { status } = await sync.once();
  expect(problems(status)).toEqual([`${WIDGETS} shop/small held: it would be deleted, and the guard protects secrets`]);
  await sync.approve(status.heldDigest);
  await sync.inStep();
  expect(Object.keys(await shelfOf(target))).toEqual([`dr/${long}`]);

  // Without its definition, only the state knows that the resource has entries.
  await erase(target, crd(WIDGETS));
  await sync.with({ guard: false }).once({ task: 'remove' });
  expect(await sync.status()).toBeUndefined();
  expect(await target.list(ENTRIES)).toEqual([]);
  expect((await target.get(namespace('kube-syncer-shelf'))).metadata.deletionTimestamp).toBeDefined();
});

test('a removal that takes several runs still closes the shelf', async () => {
  await Promise.all([source.createCrd(crd(WIDGETS)), source.create(namespace('shop'))]);
  await source.create(widget('shop/w'));
  const sync = standby();
  await sync.inStep();
  const { code, stdout } = await sync.cli('remove', '--yes');
  expect([code, await target.list(ENTRIES)]).toEqual([1, []]);
  expect(stdout).toContain('Held deletes');
  expect(stdout).not.toContain('To undo them in the source');
  // The last run then knows of no resource that could be shelved.
  await erase(target, crd(WIDGETS));
  await sync.with({ guard: false }).once({ task: 'remove' });
  expect(await sync.status()).toBeUndefined();
  expect((await target.get(namespace('kube-syncer-shelf'))).metadata.deletionTimestamp).toBeDefined();
});

test('makes shelved objects live on request, and never deletes a live one to shelve it', async () => {
  await Promise.all([source, target].map((plane) => plane.createCrd(crd(WIDGETS))));
  const [[first]] = await Promise.all([
    createTogether(source, widget('first'), widget('theirs', { spec: { size: 1 } })),
    target.create(widget('theirs', { spec: { size: 9 } })),
  ]);
  await source.create(
    configMap('notes', { metadata: { ownerReferences: [{ ...ownerReference(first), controller: false }] } }),
  );
  const sync = standby();
  expect(problems((await sync.once()).status)).toEqual([expect.stringMatching(/default\/theirs conflict/)]);

  await sync.with({ onConflict: 'adopt' }).inStep();
  expect((await target.get(widget('theirs'))).spec.size).toBe(1);
  expect(Object.keys(await shelfOf(target))).toEqual(['default/first']);

  await sync.with({ standby: { live: ['widgets'] } }).inStep();
  const { uid } = (await target.get(first)).metadata;
  expect(await shelfOf(target)).toEqual({});
  const { metadata: notes } = await target.get(configMap('notes'));
  expect(notes.ownerReferences[0].uid).toBe(uid);
  expect(notes.annotations['kube-syncer/shelved-owners']).toBeUndefined();

  await source.create(widget('second'));
  await source.patch(first, { spec: { size: 3 } });
  await sync.during(async () => {
    await target.patch(first, { spec: { size: 4 } });
    await eventually(async () =>
      expect(await target.get(first)).toMatchObject({ metadata: { uid }, spec: { size: 3 } }),
    );
  });
  expect(Object.keys(await shelfOf(target))).toEqual(['default/second']);
  expect(await liveWidgets(target)).toEqual(['first', 'theirs']);

  await expect(sync.with({ standby: { live: ['deployments'] } }).once()).rejects.toThrow(/never shelved/);
  await expect(sync.with({ standby: { live: ['widgts'] } }).once()).rejects.toThrow(/write widgets.example.com/);
});

const hook = (name: string, backend: string) => ({
  ...webhookConfiguration('Validating', ['leases'], { service: { namespace: backend, name: 'hook' } }),
  metadata: { name },
});

test('shelves webhooks by default, and takes one down only where it stops the backend', async () => {
  for (const plane of [source, target]) {
    await plane.createAll(namespace('shop'), service('shop/hook'), hook('held', 'shop'), hook('own', 'platform'));
  }
  const backend = { namespace: 'shop', name: 'hook' };
  const spec = {
    group: 'stats.example.com',
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    service: backend,
  };
  const api = object('apiregistration.k8s.io/v1', 'APIService', 'v1.stats.example.com', { spec });
  await source.createAll(hook('new', 'shop'), api);
  const names = async () =>
    (await target.list('/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations')).map(
      ({ metadata }: Json) => metadata.name,
    );
  const sync = standby({ resources: ['default'], onConflict: 'skip' });
  await sync.inStep();
  expect(Object.keys(await shelfOf(target)).sort()).toEqual(['held', 'new', 'own', 'v1.stats.example.com']);
  expect(await target.find(api)).toBeUndefined();
  expect(await names()).toEqual(['held', 'own']);

  const adopting = sync.with({ onConflict: 'adopt' });
  await adopting.inStep();
  expect(await names()).toEqual(['own']);
  expect(await adopting.diff()).toEqual([]);

  await adopting.with({ guard: false }).once({ task: 'remove' });
  expect(await names()).toEqual(['own']);
  const left = (await target.list(ENTRIES)).map(({ metadata }: Json) => metadata.annotations['kube-syncer/shelved']);
  expect(left).toEqual([`${HOOKS} held`]);
});

test('under "replicas: source" only the webhooks that are not named are shelved', async () => {
  await source.createCrd(crd(WIDGETS));
  await source.createAll(namespace('shop'), widget('shop/w'), hook('policy', 'shop'));
  const staging = standby({ resources: ['default', WIDGETS], standby: { replicas: 'source' } });
  await staging.inStep();
  expect(await liveWidgets(target)).toEqual(['w']);
  expect(Object.keys(await shelfOf(target))).toEqual(['policy']);
  expect(await target.find(hook('policy', 'shop'))).toBeUndefined();

  await staging.with({ resources: ['default', WIDGETS, HOOKS] }).inStep();
  expect(await shelfOf(target)).toEqual({});
  expect(await target.find(hook('policy', 'shop'))).toBeDefined();
});

test("a standby of a standby gets what is on the first one's shelf", async () => {
  await Promise.all([source.createCrd(crd(WIDGETS)), source.create(namespace('shop'))]);
  const [kept, dropped] = await createTogether(
    source,
    widget('shop/kept', { spec: { size: 1 } }),
    widget('shop/dropped'),
  );
  const first = standby();
  await first.inStep();
  const second = standby(
    { name: 'next', resources: [...resources, 'secrets'], namespaceMap: { shop: 'far' } },
    target,
    third,
  );
  await second.inStep();
  expect(Object.keys(await shelfOf(third)).sort()).toEqual(['far/dropped', 'far/kept']);

  await source.patch(kept, { spec: { size: 2 } });
  await source.delete(dropped);
  await first.inStep();
  await second.inStep();
  expect(await shelfOf(third)).toEqual({ 'far/kept': expect.objectContaining({ spec: { size: 2 } }) });
  expect(await third.list(ENTRIES)).toHaveLength(1);

  const ofWidgets = async (keys: Json = {}) => (await check(second.with(keys))).filter((it) => it.includes(WIDGETS));
  expect(await ofWidgets()).toEqual([]);
  await source.create(widget('shop/late', { metadata: { labels: { tier: 'lab' } } }));
  await first.inStep();
  const lacks = (why: string) => expect.stringContaining(`${WIDGETS} shop/late: it is not in the standby (${why}`);
  expect(await ofWidgets()).toEqual([lacks('not copied yet')]);
  expect(await ofWidgets({ select: { labels: 'tier!=lab' } })).toEqual([lacks('left out by select.labels')]);
  const narrow = second.with({ resources: ['namespaces'] });
  expect(await check(narrow)).toContainEqual(expect.stringMatching(/^problem widgets.*does not name/));
  expect((await narrow.cli('rbac', '--side', 'source', '--user', 'dr')).stdout).toContain(
    'namespace: kube-syncer-shelf',
  );
});
