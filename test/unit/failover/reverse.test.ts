import { expect, test } from 'vitest';
import { parseSync } from '../../../lib/config/schema.ts';
import { reverseName, reverseSync } from '../../../lib/failover/reverse.ts';
import { admitsNamespace } from '../../../lib/rules/selectors.ts';

const base = { name: 'east-to-west', source: { eks: 'east' }, target: { eks: 'west' }, profile: 'standby' } as const;

function reverse(keys: object) {
  const written = { ...base, ...keys };
  const { sync, notInverted } = reverseSync(parseSync(written), { written, name: 'back', since: 0 });
  return { ...parseSync(JSON.parse(JSON.stringify(sync))), notInverted: notInverted.map(({ rule }) => rule) };
}

test('swaps the clusters, keeps the resources, adopts, and always has a guard', () => {
  const limits = { source: { qps: 5 } };
  const back = reverse({ resources: ['default', 'widgets'], guard: false, limits, record: { s3: 's3://bucket' } });
  expect(back).toMatchObject({
    source: { eks: 'west' },
    target: { eks: 'east' },
    resources: ['default', 'widgets'],
    onConflict: 'adopt',
    guard: { maxDeletes: 50 },
    limits: { source: {}, target: { qps: 5 } },
    standby: { replicas: 'zero', failback: { of: 'east-to-west', since: '1970-01-01T00:00:00.000Z' } },
  });
  expect(back.record).toBeUndefined();
});

test.each([
  [{}, { a: 'a-dr' }],
  [{ namespaces: ['a', 'b'] }, { a: 'x' }],
  [{ namespaces: ['a*'] }, { a: 'x', b: 'a-dr' }],
  [{ namespaces: ['a'] }, { a: 'b', b: 'a' }],
  [{ excludeNamespaces: ['b'] }, { a: 'b' }],
  [{ excludeNamespaces: ['a'] }, { a: 'x' }],
])('with %j and the map %j, it reaches exactly the namespaces that were copied from', (select, namespaceMap) => {
  const back = reverse({ select, namespaceMap });
  const old = ['a', 'b', 'c'];
  const reached = [...old, 'x', 'a-dr']
    .filter((name) => admitsNamespace(back.select, name))
    .map((name) => back.namespaceMap[name] ?? name);
  expect(reached.filter((name) => old.includes(name)).sort()).toEqual(
    old.filter((name) => admitsNamespace(select, name)),
  );
  expect(back.notInverted).toEqual([]);
});

test('inverts maps of registries and classes, last first, and names every other transform', () => {
  const back = reverse({
    namespaceMap: { shop: 'shop-dr' },
    standby: { waves: [{ name: 'first', namespaces: ['shop'] }] },
    select: { where: "object.metadata.namespace != 'shop'" },
    transforms: [
      { match: { namespaces: ['shop'] }, imageRegistry: { 'east.example.com': 'west.example.com' } },
      { storageClass: { gp2: 'gp3' } },
      { name: 'any', imageRegistry: { '*': 'west.example.com' } },
      { storageClass: { a: 'c', b: 'c' } },
      { mergePatch: { spec: { paused: true } } },
    ],
    plugins: [{ module: 'teams.ts' }],
  });
  expect(back.transforms).toEqual([
    { storageClass: { gp3: 'gp2' } },
    { match: { namespaces: ['shop-dr'] }, imageRegistry: { 'west.example.com': 'east.example.com' } },
  ]);
  expect(back.standby.waves).toEqual([{ name: 'first', namespaces: ['shop-dr'] }]);
  expect(back.notInverted).toEqual([
    'transforms[2] (any)',
    'transforms[3]',
    'transforms[4]',
    'plugins[0]',
    'select.where',
  ]);
});

test('refuses a sync that cannot be reversed without harm', () => {
  expect(() => reverse({ redact: true })).toThrow(/redacted/);
  expect(() => reverse({ source: { file: 'dump.json' } })).toThrow(/no cluster to go back to/);
  expect(() => reverse({ profile: 'mirror', allowLiveTarget: true })).toThrow(/only a standby/);
});

test('never gives a name that one of the two clusters has seen promoted', () => {
  const names = ['east-to-west'];
  while (names.length < 6) {
    const standby = names.length > 1 ? { failback: { of: names.at(-2) } } : {};
    names.push(reverseName(parseSync({ ...base, name: names.at(-1), onConflict: 'adopt', standby }), []));
  }
  expect(names.slice(0, 3)).toEqual(['east-to-west', 'west-to-east', 'east-to-west-2']);
  expect(new Set(names).size).toBe(names.length);
  expect(reverseName(parseSync({ ...base, name: 'dr' }), ['dr-back'])).toBe('dr-back-2');
});
