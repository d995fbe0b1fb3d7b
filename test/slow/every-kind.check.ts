import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { completed } from '../cluster/profiles/builders.ts';
import { KINDS, type KindCase, PREVIEW_KINDS } from '../cluster/profiles/kinds.ts';
import { briskSync, erase, replaceWith } from '../cluster/profiles/support.ts';
import { eventually, type Json, merge, privatePlane, useClusters, withFreshness } from '../local/index.ts';

const { source, target } = await useClusters();

/** Every resource that a cluster can list and create. */
async function servedKinds(source: Json): Promise<string[]> {
  const { groups } = await source.get('/apis');
  const roots = groups.flatMap((group: Json) => group.versions.map((each: Json) => `/apis/${each.groupVersion}`));
  const ids = new Set<string>();
  for (const root of ['/api/v1', ...roots]) {
    const group = root === '/api/v1' ? '' : `.${root.split('/')[2]}`;
    for (const { name, verbs } of (await source.get(root)).resources) {
      if (verbs.includes('list') && verbs.includes('create')) ids.add(name + group);
    }
  }
  return [...ids];
}

/** The manual's table of kinds that a profile leaves out: for each resource, whether naming it copies it. */
function documentedExclusions(profile: string): Map<string, boolean> {
  const manual = readFileSync(new URL('../../docs/profiles.md', import.meta.url), 'utf8');
  const section = manual.split(`### Kinds that \`${profile}\` leaves out\n`)[1]?.split('\n#')[0] ?? '';
  const rows = section.split('\n').map((line) => line.split('|').map((cell) => cell.trim()));
  return new Map(
    rows.flatMap(([, names = '', named]) => [...names.matchAll(/`(.+?)`/g)].map(([, id]) => [id, named === 'copied'])),
  ) as Map<string, boolean>;
}

function flatten(value: Json, path: string, into: Record<string, Json> = {}) {
  const isLeaf = typeof value !== 'object' || value === null || Object.keys(value).length === 0;
  if (isLeaf) into[path] = value;
  else for (const [key, item] of Object.entries(value)) flatten(item, path ? `${path}.${key}` : key, into);
  return into;
}

describe.each(['mirror', 'standby'] as const)('%s', (profile) => {
  const excluded = documentedExclusions(profile);
  const cases = Object.entries(KINDS).filter(([id]) => excluded.get(id) !== false);
  const named = cases.map(([id]) => id).filter((id) => excluded.has(id));

  // A standby would shelve these, and here the server is to judge every copy.
  const live = cases.map(([id]) => id).filter((id) => /\.(admission|api)registration\./.test(id));
  const keys = profile === 'standby' ? { profile, standby: { live } } : { profile };

  /** All that must be equal: the body, labels and annotations, less what the case lets differ. */
  function comparable({ metadata, status, ...body }: Json, kind: KindCase) {
    const { labels = {}, annotations = {} } = metadata;
    const mirrored = profile === 'mirror' && { status: withFreshness(status, metadata.generation) };
    const fields = flatten({ ...body, labels, annotations, ...mirrored }, '');
    const free = [...(kind.differs ?? []), ...(kind[profile] ?? []), 'annotations.deprecated.daemonset'];
    const counts = (path: string) =>
      !/^(labels|annotations)($|\.kube-syncer\/)/.test(path) && !free.some((at) => `${path}.`.startsWith(`${at}.`));
    return Object.fromEntries(Object.entries(fields).filter(([path]) => counts(path)));
  }

  async function expectCopies(which = cases) {
    for (const [id, kind] of which) {
      const copy = await target.find(kind.object);
      expect.soft(copy && comparable(copy, kind), id).toEqual(comparable(await source.get(kind.object), kind));
    }
  }

  const uids = () => Promise.all(cases.map(async ([id, kind]) => [id, (await target.get(kind.object)).metadata.uid]));

  test('has a case or a documented exclusion for every kind that discovery lists', async () => {
    // A live APIService without a backend would break discovery, so its case is among the shelf's tests.
    const elsewhere = profile === 'standby' ? ['apiservices.apiregistration.k8s.io'] : [];
    expect((await servedKinds(source)).filter((id) => !KINDS[id] && !excluded.has(id))).toEqual(elsewhere);
  });

  test('copies by default exactly the kinds that the manual does not leave out', async () => {
    const { status } = await briskSync(source, target, { profile }).inStep();
    const expected = (await servedKinds(source)).filter((id) => !excluded.has(id));
    expect(status.resources.map(({ resource }) => resource).sort()).toEqual(expected.sort());
  });

  test.runIf(process.env.KUBE_SYNCER_SOAK)('accounts for alpha and beta kinds too', async () => {
    const flags = [
      '--runtime-config=api/all=true',
      '--feature-gates=AllBeta=true,DRADeviceTaints=true,PodCertificateRequest=true',
    ];
    const [from, to] = await Promise.all([privatePlane({ flags }), privatePlane({ flags })]);
    const unknown = (await servedKinds(from)).filter(
      (id) => !KINDS[id] && !PREVIEW_KINDS[id] && !excluded.has(id) && !id.startsWith('apiservices.'),
    );
    expect(unknown).toEqual([]);
    const objects = await from.createAll(Object.values(PREVIEW_KINDS));
    await briskSync(from, to, {
      profile,
      ...(profile === 'standby' && { standby: { live: ['*.admissionregistration.k8s.io'] } }),
      resources: ['default', ...Object.keys(PREVIEW_KINDS)],
    }).inStep();
    for (const each of objects) expect((await to.get(each)).spec).toEqual(each.spec);
  });

  test.runIf(process.env.KUBE_SYNCER_SOAK).each(['source', 'target'])(
    'comes to rest with an older %s',
    async (side) => {
      const older = await privatePlane({ version: '1.30' });
      const [from, to] = side === 'source' ? [older, target] : [source, older];
      // A Job that completed before 1.31 has no other condition.
      const conditions = completed.conditions.slice(side === 'source' ? 1 : 0);
      const asOfSource = (object: Json) => (object.kind === 'Job' ? merge(object, { status: { conditions } }) : object);
      const common = await servedKinds(older);
      const shared = cases.filter(([id]) => common.includes(id));
      const sync = briskSync(from, to, { profile, resources: shared.map(([id]) => id), guard: false });
      for (const [, { object }] of shared) await from.create(asOfSource(object));
      await sync.inStep();
      for (const [, { object, update }] of shared) if (update) await from.patch(object, update);
      await sync.inStep();
      for (const [, { object, immutable }] of shared)
        if (immutable) await replaceWith(from, merge(asOfSource(object), immutable));
      await sync.inStep();
      const writes = await to.writes();
      await sync.cli('resync');
      await sync.inStep();
      expect(await to.writes()).toBe(writes);
    },
  );

  test('takes every kind through create, update, a change of immutable fields, and delete', async () => {
    const sync = briskSync(source, target, { ...keys, resources: ['default', ...named], guard: false });
    for (const { object } of Object.values(KINDS)) await source.create(object);
    await sync.inStep();
    await expectCopies();
    const created = await uids();

    // With no state, every copy is compared in full.
    const writes = await target.writes();
    await briskSync(source, target, { ...keys, resources: ['default', ...named] }).inStep();
    expect((await sync.cli('diff')).code).toBe(0);
    expect(await target.writes()).toBe(writes);

    for (const [, { object, update = {} }] of cases) {
      await source.patch(object, merge(update, { metadata: { labels: { edited: 'yes' } } }));
    }
    await sync.inStep();
    await expectCopies();
    expect(await uids()).toEqual(created);

    const changed = cases.filter(([, kind]) => kind.immutable);
    for (const [, { object, immutable }] of changed) await replaceWith(source, merge(object, immutable));
    // A standby's own controllers take off the finalizers that its admission adds.
    if (profile === 'standby') await target.startControllers(['volumeattributesclass-protection-controller']);
    await eventually(() => sync.inStep());
    await expectCopies(changed);

    for (const { object } of Object.values(KINDS).reverse()) await erase(source, object);
    // A Namespace is parked while its contents cannot be listed, as when a definition has just gone.
    // A delete that was lost would leave the sync in step, and fail below.
    await eventually(() => sync.inStep(), { timeoutMs: 80_000, everyMs: 500 });
    for (const [id, { object }] of cases) {
      const left = await target.find(object);
      // A standby's own controllers finish a delete, in their own time.
      expect.soft(profile === 'standby' && left?.metadata.deletionTimestamp ? undefined : left, id).toBeUndefined();
    }
  });
});
