import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { equalJson } from '../../lib/base/json.ts';
import { LAST_APPLIED } from '../../lib/kube/well-known.ts';
import { base64, cronJob, daemonSet, role, statefulSet } from '../cluster/profiles/builders.ts';
import { configFile, succeeds } from '../cluster/record/helpers.ts';
import { kubectl } from '../cluster/restore/helpers.ts';
import {
  configMap,
  crd,
  deployment,
  eventually,
  forThisTest,
  namespace,
  secret,
  service,
  tempDir,
  useClusters,
  widget,
} from '../local/index.ts';

const { source, target } = await useClusters();
const AS_HELM = ['apply', '--server-side', '--force-conflicts', '--field-manager=helm'];

const inPod = (spec) => ({ spec: { template: { spec } } });
const inApp = (container) => inPod({ containers: [{ name: 'app', ...container }] });
const app = (name: string) =>
  deployment(
    `shop/${name}`,
    inApp({
      image: 'app:1',
      env: [{ name: 'A', value: '1' }],
      livenessProbe: { httpGet: { port: 80 } },
      resources: { limits: { cpu: '1' } },
    }),
  );
const marks = { labels: { debug: 'true' }, annotations: { 'example.com/note': 'added' } };
const rivals = {
  livenessProbe: { httpGet: null, exec: { command: ['true'] } },
  env: [{ name: 'A', value: null, valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
};

const upgrade = inApp({ image: 'app:2', env: [{ name: 'B', value: '2' }] });
const { spec: running } = inApp({ image: 'app:1', env: [{ name: 'A', value: '1' }] });
const strict = crd('widgets.example.com');
const [integer, object] = [{ type: 'integer' }, (properties) => ({ type: 'object', properties })];
strict.spec.versions[0].schema.openAPIV3Schema = object({
  spec: { ...object({ size: integer, extra: { ...object({ a: integer }), required: ['a'] } }), required: ['size'] },
});

/** Each object, and the patch that damages it. */
const KEYS = [
  [configMap('shop/settings', { data: { a: '1' } }), { data: { a: '2', debug: 'true' }, metadata: marks }],
  [secret('shop/password', { data: { a: base64('1') } }), { data: { a: base64('2'), b: base64('2') } }],
  [app('limited'), inApp({ image: 'app:2', resources: { limits: { memory: '1Gi' } } })],
  [app('marked'), { spec: { template: { metadata: marks } } }],
];
const OTHERS = [
  [app('moved'), inPod({ nodeSelector: { disk: 'ssd' }, tolerations: [{ operator: 'Exists' }] })],
  [app('probed'), inApp(rivals)],
  [app('mixed'), inApp({ ...rivals, image: 'app:2', args: ['-v'], env: [...rivals.env, { name: 'B', value: '2' }] })],
  [
    app('sidecar'),
    inPod({
      volumes: [{ name: 'logs', emptyDir: {} }],
      containers: [{ name: 'side', image: 'side:1', volumeMounts: [{ name: 'logs', mountPath: '/logs' }] }],
    }),
  ],
  [
    service('shop/web', { spec: { ports: [{ port: 80 }] } }),
    { spec: { type: 'NodePort', ports: [80, 81].map((port) => ({ name: `p${port}`, port })) } },
  ],
  [service('shop/api', { spec: { selector: { app: 'api' } } }), { spec: { selector: { app: 'oops', track: 'new' } } }],
  [widget('shop/catalog', { spec: { size: 1 } }), { spec: { size: 2, extra: { a: 1 } }, metadata: marks }],
  [role('shop/reader'), { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }], metadata: marks }],
  [statefulSet('shop/db', { spec: running }), upgrade],
  [daemonSet('shop/agent', { spec: running }), upgrade],
  [cronJob('shop/report', { spec: { jobTemplate: { spec: running } } }), { spec: { jobTemplate: upgrade } }],
];

function contentOf({ metadata, status, spec: { clusterIP, clusterIPs, ...spec } = {}, ...rest }) {
  const { [LAST_APPLIED]: _, 'deprecated.daemonset.template.generation': __, ...notes } = metadata.annotations ?? {};
  return { ...rest, spec, name: metadata.name, labels: metadata.labels, notes };
}

/** Creates the objects and damages them. Gives what they were, and their export from before the damage. */
async function damaged(cases) {
  const objects = cases.map(([object]) => object);
  const state = async () => (await Promise.all(objects.map((object) => source.get(object)))).map(contentOf);
  const damage = async () => {
    for (const [object, patch] of cases) {
      const type = object.kind === 'Widget' ? 'merge' : 'strategic-merge';
      await source.patch(object, patch, type);
    }
  };
  await Promise.all([source.createCrd(strict), source.createAll(namespace('shop'))]);
  await kubectl(source, AS_HELM, objects);
  const original = await state();

  const file = join(tempDir('restore'), 'prod.jsonl');
  const config = configFile({
    source: { kubeconfig: source.kubeconfig },
    target: { kubeconfig: target.kubeconfig },
    profile: 'standby',
    resources: ['default', 'secrets', 'widgets.example.com'],
    redact: false,
  });
  const record = () => succeeds(['record', file, '--once', '--config', config]);
  await record();
  const { until } = JSON.parse((await succeeds(['history', file, '--json'])).stdout);
  await damage();
  await record();
  const exported = (...flags: string[]) => succeeds(['export', file, '--at', until, '-n', 'shop', ...flags]);
  return { objects, state, damage, original, exported };
}

/** Every version of the objects that the server has, from just before `work` to its end. */
async function versionsDuring(objects, work) {
  const seen = [];
  const collections = new Set(await Promise.all(objects.map((object) => source.collectionOf(object))));
  for (const path of collections) {
    seen.push(...(await source.list(path)));
    const { resourceVersion } = (await source.get(path)).metadata;
    await forThisTest(source.watch(`${path}?resourceVersion=${resourceVersion}`, ({ object }) => seen.push(object)));
  }
  await work();
  for (const object of objects) {
    const { resourceVersion } = (await source.get(object)).metadata;
    await eventually(() => seen.some(({ metadata }) => metadata.resourceVersion === resourceVersion));
  }
  return seen.filter(({ metadata }) => objects.some((object) => object.metadata.name === metadata.name));
}

const isPaused = ({ spec }) => spec.paused || spec.suspend || spec.updateStrategy?.type === 'OnDelete';

/** What took effect that is none of the `known` states. An added annotation goes one write after the rest. */
function invented(versions, ...known) {
  const withoutNotes = ({ notes, ...rest }) => rest;
  return versions
    .map((version) => withoutNotes(contentOf(version)))
    .filter((version) => !isPaused(version) && !known.flat().some((it) => equalJson(withoutNotes(it), version)));
}

test('an apply removes what was added since, and nothing runs on the way that never existed', async () => {
  const { objects, state, damage, original, exported } = await damaged([...KEYS, ...OTHERS]);
  const { stdout, stderr } = await exported();
  expect(stderr).not.toContain('kubectl replace');
  const apply = () => kubectl(source, ['apply'], stdout);
  await kubectl(source, ['apply', '--dry-run=server'], stdout);

  const bad = await state();
  const versions = await versionsDuring(objects, apply);
  expect(await state()).toEqual(original);
  const web = versions.filter(({ kind, metadata }) => kind === 'Service' && metadata.name === 'web');
  expect(new Set(web.map(({ spec }) => `${spec.clusterIP}:${spec.ports[0].port}`)).size).toBe(1);
  // Its added port goes last, and nothing can pause a Service.
  const others = versions.filter((version) => !web.includes(version));
  expect(invented(others, original, bad)).toEqual([]);

  expect(invented(await versionsDuring(objects, apply), original)).toEqual([]);
  expect(await state()).toEqual(original);

  for (const object of objects) await source.delete(object);
  expect(invented(await versionsDuring(objects, apply), original)).toEqual([]);
  expect(await state()).toEqual(original);

  // As if each object's apply were cut short after one document, or two.
  const documents = parseAllDocuments(stdout).map((document) => document.toJS());
  const byObject = objects.map(({ kind, metadata: { name } }) =>
    documents.filter((it) => it.kind === kind && it.metadata.name === name),
  );
  expect(byObject.map(({ length }) => length)).toEqual([2, 2, 2, 2, 1, 1, 3, 3, 3, 2, 2, 2, 3, 3, 3]);
  for (const count of [1, 2]) {
    await damage();
    const part = byObject.flatMap((each) => each.slice(0, count));
    await kubectl(source, ['apply'], part.map((document) => JSON.stringify(document)).join('\n'));
    await apply();
    expect(await state()).toEqual(original);
  }
}, 180_000);

test('a server-side apply removes added keys, and the JSON has each object once', async () => {
  const { objects, state, original, exported } = await damaged(KEYS);
  const { stdout } = await exported();
  const bad = await state();
  const versions = await versionsDuring(objects, () => kubectl(source, AS_HELM, stdout));
  expect(await state()).toEqual(original);
  const workloads = versions.filter(({ kind }) => kind === 'Deployment');
  expect(invented(workloads, original, bad)).toEqual([]);

  const json = (await exported('--json')).stdout;
  const { items, gained } = JSON.parse(json);
  expect(items.map(({ metadata }) => metadata.name)).toEqual(['shop', 'password', 'settings', 'limited', 'marked']);
  expect(gained[0]).toEqual({ resource: 'secrets', key: 'shop/password', paths: ['data.b'] });
  for (const [apply, input] of [
    [AS_HELM, stdout],
    [['apply'], json],
  ]) {
    for (const object of objects) await source.delete(object);
    await kubectl(source, apply, input);
    expect(await state()).toEqual(original);
  }
}, 120_000);
