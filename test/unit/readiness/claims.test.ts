import { expect, test } from 'vitest';
import { keyOf } from '../../../lib/kube/objects.ts';
import { judgeClaims } from '../../../lib/readiness/claims.ts';
import { Findings } from '../../../lib/readiness/findings.ts';
import type { Json } from '../../local/api.ts';

const named = (name: string, spec: Json = {}, metadata: Json = {}) => ({ metadata: { name, ...metadata }, spec });
const claim = (name: string, spec: Json = {}, minutesOld = 0) => {
  const creationTimestamp = new Date(Date.now() - minutesOld * 60_000).toISOString();
  return named(name, { storageClassName: 'disk', ...spec }, { namespace: 'shop', creationTimestamp });
};
const volume = (name: string, labels = {}, spec = {}) => named(name, { storageClassName: 'disk', ...spec }, { labels });

/** The findings for a target that has these claims, each used by a Pod, and one class. */
async function faults(claims: Json[], volumes: Json[] = [], itsClass: Json = {}) {
  const disk = { ...named('disk'), provisioner: 'csi.example.com', volumeBindingMode: 'Immediate', ...itsClass };
  const bodies = {
    persistentvolumeclaims: claims,
    persistentvolumes: volumes,
    'storageclasses.storage.k8s.io': [disk],
  };
  const holdings: Json = {
    references: claims.map(({ metadata }) => ({ to: { resource: 'persistentvolumeclaims', ...metadata } })),
    templateClaims: [],
    read: async () => true,
    bodiesOf: (resource: string) => bodies[resource],
    get: (resource: string, key: string) =>
      bodies[resource].map((object: Json) => ({ object })).find(({ object }: Json) => keyOf(object.metadata) === key),
  };
  const findings = new Findings([]);
  await judgeClaims({ findings } as Json, holdings);
  return findings.list().map(({ key, cause }) => `${key}: ${cause}`);
}

const noVolume = (name: string) => expect.stringContaining(`shop/${name}: it would get no volume`);
const gold = { selector: { matchLabels: { tier: 'gold' } } };
const local = { provisioner: 'kubernetes.io/no-provisioner' };

test('a claim with a selector needs a free volume that matches it', async () => {
  expect(await faults([claim('a', gold)])).toEqual([noVolume('a')]);
  expect(await faults([claim('a', gold)], [volume('v', { tier: 'tin' })])).toEqual([noVolume('a')]);
  expect(await faults([claim('a', gold)], [volume('v', { tier: 'gold' })])).toEqual([]);
  const selector = { matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['tin'] }] };
  expect(await faults([claim('a', { selector })], [volume('v', { tier: 'tin' })])).toEqual([noVolume('a')]);
  expect(await faults([claim('a', { selector })], [volume('v')])).toEqual([]);
});

test('a volume serves one claim, and one that is reserved serves only its own', async () => {
  expect(await faults([claim('a'), claim('b')], [volume('v')], local)).toEqual([noVolume('b')]);
  expect(await faults([claim('a'), claim('b', gold)], [volume('v', { tier: 'gold' }), volume('w')], local)).toEqual([]);
  const forB = volume('v', {}, { claimRef: { namespace: 'shop', name: 'b' } });
  expect(await faults([claim('a'), claim('b', gold)], [forB], local)).toEqual([noVolume('a')]);
  expect(await faults([claim('b'), claim('c')], [volume('w'), forB], local)).toEqual([]);
});

test('a volume must be large enough and have the modes, and the smallest that does is taken', async () => {
  const asking = (name: string, storage: string, spec = {}) =>
    claim(name, { resources: { requests: { storage } }, accessModes: ['ReadWriteOnce'], ...spec });
  const offering = (storage: string, spec = {}) =>
    volume(storage, {}, { capacity: { storage }, accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem', ...spec });
  const forA = { claimRef: { namespace: 'shop', name: 'a' } };
  for (const [spec, offered] of [
    [{}, offering('1G')],
    [{}, offering('1G', forA)],
    [{ accessModes: ['ReadWriteMany'] }, offering('1Gi')],
    [{ volumeMode: 'Block' }, offering('1Gi')],
  ])
    expect(await faults([asking('a', '1Gi', spec)], [offered], local)).toEqual([noVolume('a')]);
  expect(await faults([asking('a', '1Gi'), asking('b', '5Gi')], [offering('5Gi'), offering('1Gi')], local)).toEqual([]);
});

test('a claim without a class can have a volume without one', async () => {
  const classless = claim('a', { storageClassName: '' });
  expect(await faults([classless], [volume('v')])).toEqual([noVolume('a')]);
  expect(await faults([classless], [volume('v', {}, { storageClassName: undefined })])).toEqual([]);
});

test('ten minutes without a volume are a problem only where the class binds at once', async () => {
  expect(await faults([claim('a', {}, 11)])).toEqual([expect.stringMatching(/although its class disk gives one/)]);
  expect(await faults([claim('a', {}, 1), claim('b', { volumeName: 'v' }, 11)])).toEqual([]);
  expect(await faults([claim('a', {}, 11)], [], { volumeBindingMode: 'WaitForFirstConsumer' })).toEqual([]);
});
