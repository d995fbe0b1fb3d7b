import { expect, test } from 'vitest';
import { problems } from '../cluster/harness.ts';
import { object } from '../cluster/profiles/builders.ts';
import { briskSync } from '../cluster/profiles/support.ts';
import { webhookConfiguration } from '../cluster/profiles/webhook.ts';
import {
  configMap,
  crd,
  eventually,
  forThisTest,
  freePort,
  type Json,
  privatePlane,
  secret,
  service,
  startProxy,
  useClusters,
  widget,
} from '../local/index.ts';

const { source, target } = await useClusters();
const mirror = (settings: Json = {}) => briskSync(source, target, { profile: 'mirror', ...settings });
const widgets = crd('widgets.example.com');
const [v1] = widgets.spec.versions;
const withVersions = (...versions: Json[]) => crd('widgets.example.com', { spec: { versions } });
const copied = (status: Json) => status.resources.map(({ resource }: Json) => resource).sort();
const notes = (sync: Json) => sync.events.filter(({ type }: Json) => type === 'note').map(({ text }: Json) => text);

test('takes any name that kubectl takes, and copies a resource of two groups once', async () => {
  const resources = ['CM', 'Deployment', 'ingress.networking.k8s.io', '*.batch', 'events', 'events.events.k8s.io'];
  const event = await source.create(object('v1', 'Event', 'default/e', { involvedObject: { namespace: 'default' } }));
  const { status, counts } = await mirror({ resources }).inStep();
  expect(copied(status).filter((id: string) => id !== 'namespaces')).toEqual([
    'configmaps',
    'cronjobs.batch',
    'deployments.apps',
    'events',
    'ingresses.networking.k8s.io',
    'jobs.batch',
  ]);
  expect([counts.created, (await target.get(event)).kind]).toEqual([1, 'Event']);
});

test('refuses a name that is ambiguous, or that the profile cannot copy', async () => {
  await source.createCrd(widgets);
  await source.createCrd(crd('widgets.example.org'));
  const failure = async (settings: Json) => {
    const { code, stderr } = await mirror(settings).cli('run', '--once');
    expect(code).toBe(2);
    return stderr;
  };
  const writes = await target.writes();
  expect(await failure({ resources: ['widgets'] })).toMatch(/widgets\.example\.com, widgets\.example\.org/);
  expect(await failure({ profile: 'standby', resources: ['nodes'] })).toMatch(/source's machines/);
  expect(await target.writes()).toBe(writes);
});

test('copies a CRD and its objects in one run, exactly, with or without a status subresource', async () => {
  await source.createCrd(widgets);
  await source.createCrd(crd('gadgets.example.com', { spec: { versions: [{ ...v1, subresources: {} }] } }));
  const fields = { spec: { serial: 9007199254740993n, empty: {}, none: [] }, status: { ready: true } };
  const objects = await Promise.all(
    ['Widget', 'Gadget'].map((kind) => source.create(widget('a', { kind, ...fields }))),
  );
  const sync = mirror();
  await sync.inStep();
  for (const each of objects) expect(await target.get(each)).toMatchObject(fields);

  for (const each of objects)
    await source.patchStatus(each, { ready: false }).catch(() => source.patch(each, { status: { ready: false } }));
  await sync.inStep();
  for (const each of objects) expect((await target.get(each)).status).toEqual({ ready: false });
});

test('a standby copies custom objects only when named', async () => {
  await source.createCrd(widgets);
  const a = await source.create(widget('a', { spec: { size: 1 }, status: { ready: true } }));
  await mirror({ profile: 'standby' }).inStep();
  expect(await target.find(widgets)).toBeDefined();
  expect(await target.find(a)).toBeUndefined();
  await mirror({
    profile: 'standby',
    resources: ['default', '*.example.com'],
    standby: { live: ['widgets'] },
  }).inStep();
  const { spec, status } = await target.get(a);
  expect([spec, status]).toEqual([{ size: 1 }, undefined]);
});

test('follows a CRD that appears, changes version and goes away, without a restart', async () => {
  const running = await mirror().follow();
  await source.createCrd(widgets);
  const a = await source.create(widget('a', { spec: { size: 1 } }));
  await eventually(() => target.get(a));

  const v2 = { ...v1, name: 'v2' };
  const inV2 = { ...a, apiVersion: 'example.com/v2' };
  await source.patch(widgets, { spec: { versions: [{ ...v1, served: false, storage: false }, v2] } });
  await eventually(() => source.patch(inV2, { spec: { size: 2 } }));
  await source.patchStatus(widgets, { storedVersions: ['v2'] });
  await source.patch(widgets, { spec: { versions: [v2] } });
  await eventually(() => source.patch(inV2, { spec: { size: 3 } }));
  await eventually(async () => expect((await target.get(inV2)).spec).toEqual({ size: 3 }));
  await eventually(() => expect(problems(running.status())).toEqual([]));

  await source.delete(widgets);
  await eventually(async () => expect(await target.find(widgets)).toBeUndefined());
  await eventually(() => expect(copied(running.status())).not.toContain('widgets.example.com'));
  expect(problems(running.status())).toEqual([]);
});

test('uses a version that both clusters serve, and reports a field that the target drops once', async () => {
  const properties = { spec: { type: 'object', properties: { size: { type: 'integer' } } } };
  await source.createCrd(withVersions(v1, { ...v1, name: 'v2', storage: false }));
  await target.createCrd(withVersions({ ...v1, schema: { openAPIV3Schema: { type: 'object', properties } } }));
  const all = await Promise.all(['a', 'b'].map((name) => source.create(widget(name, { spec: { size: 1, hue: 2 } }))));
  const sync = mirror({ resources: ['widgets'] });
  await sync.inStep();
  for (const each of all) expect((await target.get(each)).spec).toEqual({ size: 1 });
  const writes = await target.writes();
  await sync.inStep();
  expect((await sync.cli('diff')).code).toBe(0);
  expect(await target.writes()).toBe(writes);
  expect(notes(sync).filter((text: string) => text.includes('spec.hue'))).toHaveLength(1);
});

test('skips, with a note, a default resource that the target lacks, and refuses one that is named', async () => {
  const older = await privatePlane({ flags: ['--runtime-config=autoscaling/v1=false,autoscaling/v2=false'] });
  const { status } = await briskSync(source, older, { profile: 'mirror' }).inStep();
  expect(status.notes).toContainEqual(expect.stringMatching(/^horizontalpodautoscalers.*target does not serve/));
  await expect(briskSync(source, older, { resources: ['hpa'] }).once()).rejects.toThrow(/target does not serve/);
});

test('goes on while an aggregated API is down', async () => {
  const spec = { group: 'metrics.example.com', version: 'v1', groupPriorityMinimum: 100, versionPriority: 1 };
  const backendless = object('apiregistration.k8s.io/v1', 'APIService', 'v1.metrics.example.com', {
    spec: { ...spec, service: { namespace: 'default', name: 'absent' }, insecureSkipTLSVerify: true },
  });
  for (const plane of [source, target]) {
    await plane.create(backendless);
    await eventually(async () => (await plane.raw('GET', '/apis/metrics.example.com/v1')).status === 503);
  }
  const settings = await source.create(configMap('settings'));
  await mirror().once();
  expect(await target.find(settings)).toBeDefined();
});

test('prunes nothing of a group that stops answering', async () => {
  await source.createCrd(widgets);
  const a = await source.create(widget('a'));
  const proxy = await forThisTest(startProxy(source));
  const sync = briskSync(proxy, target, { profile: 'mirror', audit: '1s' });
  await sync.inStep();
  proxy.on({ path: /^\/apis\/example\.com/ }, { status: 503 });
  const settings = await source.create(configMap('settings'));
  await sync.cli('resync');
  const controller = await sync.window();
  await eventually(() => target.get(settings));
  await eventually(() => expect(problems(controller.status())).toEqual([expect.stringMatching(/^widgets.*503/)]));
  expect(await target.find(a)).toBeDefined();
});

test('parks what a fail-closed webhook without a backend refuses, and copies the rest', async () => {
  const hook = webhookConfiguration('Validating', ['secrets'], { url: `https://127.0.0.1:${await freePort()}` });
  await target.create(hook);
  const dryRun = '/api/v1/namespaces/default/secrets?dryRun=All';
  await eventually(async () => (await target.raw('POST', dryRun, secret('probe'))).status === 500);
  const [password, web] = await source.createAll(secret('password'), service('web'));
  const sync = mirror({ profile: 'standby' });
  expect(problems((await sync.once()).status)).toEqual([expect.stringMatching(/^secrets default\/password.*webhook/)]);
  expect(await target.find(web)).toBeDefined();
  await target.delete(hook);
  await eventually(() => sync.inStep());
  expect(await target.find(password)).toBeDefined();
});
