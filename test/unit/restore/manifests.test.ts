import { expect, test } from 'vitest';
import { parseLabelSelector } from '../../../lib/kube/label-selector.ts';
import { LAST_APPLIED } from '../../../lib/kube/well-known.ts';
import { trimManagedFields } from '../../../lib/record/managed-fields.ts';
import { binding, completed, job, object, role } from '../../cluster/profiles/builders.ts';
import { recordingOf, START, saved } from '../../cluster/record/helpers.ts';
import {
  claim,
  configMap,
  crd,
  deployment,
  namespace,
  node,
  ownerReference,
  pod,
  secret,
  service,
  serviceAccount,
  volume,
  widget,
} from '../../local/index.ts';
import { changesIn, exported, iso } from './support.ts';

const recorded = (objects, later = []) =>
  saved(recordingOf([...objects.map((each) => [0, 'Add', each]), ...later.map((each) => [10, 'Update', each])]));
const exportOf = (objects, criteria = {}, later = []) => exported(recorded(objects, later), { at: START }, criteria);
const namesIn = ({ manifests }) => manifests.map(({ object: { kind, metadata } }) => `${kind} ${metadata.name}`);
const by = (manager: string, fieldsV1) => ({ manager, operation: 'Update', fieldsV1 });

test('puts each object after what it needs, and quotas and webhooks last', async () => {
  const inOrder = [
    namespace('shop'),
    crd('widgets.example.com'),
    volume('disk'),
    serviceAccount('shop/web'),
    secret('shop/token'),
    role('shop/reader'),
    binding('shop/web', 'reader'),
    widget('shop/catalog'),
    deployment('shop/web'),
    object('v1', 'ResourceQuota', 'shop/quota'),
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy'),
  ];
  const result = await exportOf(inOrder.toReversed());
  expect(namesIn(result)).toEqual(inOrder.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
  expect(result.notes).toContainEqual(expect.stringContaining('apply this twice'));
});

test('leaves out what clusters and controllers make, and what had ended', async () => {
  const owner = ownerReference(deployment('shop/web', { metadata: { uid: 'u' } }));
  const result = await exportOf([
    node('n1'),
    namespace('default'),
    serviceAccount('shop/default'),
    serviceAccount('mail/default', { imagePullSecrets: [{ name: 'registry' }] }),
    configMap('shop/kube-root-ca.crt'),
    pod('shop/web-1', { metadata: { ownerReferences: [owner] } }),
    pod('shop/done', { status: { phase: 'Succeeded' } }),
    job('shop/migrate', { status: completed }),
    claim('shop/going', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }),
    configMap('kube-system/coredns'),
  ]);
  expect(namesIn(result)).toEqual(['ServiceAccount default']);
  expect(result.notes.filter((note) => note.includes('is left out')).map((note) => note.split(' ')[1])).toEqual([
    'shop/done',
    'shop/migrate',
    'shop/going',
  ]);
  expect(namesIn(await exportOf([configMap('kube-system/coredns')], { kinds: ['cm'], name: 'coredns' }))).toEqual([
    'ConfigMap coredns',
  ]);
});

test("an operator's Secret is left out with a note, and exported when it is named", async () => {
  const ownerReferences = [ownerReference(widget('shop/db', { metadata: { uid: 'u' } }))];
  const objects = [secret('shop/db-password', { metadata: { ownerReferences } }), configMap('shop/settings')];
  const whole = await exportOf(objects, { namespace: 'shop' });
  expect(namesIn(whole)).toEqual(['ConfigMap settings']);
  expect(whole.notes.slice(0, 2)).toEqual([
    expect.stringMatching(/db-password is left out.*Name it/),
    expect.stringContaining('create it first'),
  ]);
  expect(namesIn(await exportOf(objects, { kinds: ['secret'], name: 'db-password' }))).toEqual(['Secret db-password']);
});

test('keeps what people chose, and drops what was given or issued', async () => {
  const bound = {
    annotations: { 'pv.kubernetes.io/bound-by-controller': 'yes' },
    finalizers: ['kubernetes.io/pvc-protection'],
  };
  const finalizers = { 'f:metadata': { 'f:finalizers': { 'v:"example.com/keep"': {} } } };
  const { manifests, notes } = await exportOf([
    service('shop/fixed', {
      metadata: { managedFields: [by('helm', { 'f:spec': { 'f:clusterIP': {} } })] },
      spec: { clusterIP: '10.0.0.10' },
    }),
    service('shop/given', { spec: { clusterIP: '10.0.0.11' } }),
    claim('shop/static', { spec: { volumeName: 'disk' } }),
    claim('shop/dynamic', { metadata: bound, spec: { volumeName: 'pvc-1' } }),
    volume('disk', { spec: { persistentVolumeReclaimPolicy: 'Delete' } }),
    secret('shop/token', {
      type: 'kubernetes.io/service-account-token',
      metadata: { annotations: { 'kubernetes.io/service-account.name': 'web' } },
      data: { token: 'b2xk' },
    }),
    configMap('shop/kept', {
      metadata: {
        finalizers: ['example.com/keep'],
        managedFields: [by('kubectl-edit', finalizers)],
        labels: { 'kube-syncer/promoted': 'dr' },
        annotations: { [LAST_APPLIED]: '{}' },
        ownerReferences: [{ apiVersion: 'v1', kind: 'Secret', name: 'token', uid: 'old' }],
      },
    }),
  ]);
  const named = Object.fromEntries(manifests.map(({ object }) => [object.metadata.name, object]));
  expect([named.fixed.spec.clusterIP, named.given.spec.clusterIP]).toEqual(['10.0.0.10', undefined]);
  expect([named.static.spec.volumeName, named.dynamic.spec.volumeName]).toEqual(['disk', undefined]);
  expect(named.dynamic.metadata).toEqual({ name: 'dynamic', namespace: 'shop' });
  expect(notes).toContainEqual(expect.stringContaining('shop/dynamic: it was bound to the volume pvc-1'));
  expect(named.disk.spec.persistentVolumeReclaimPolicy).toBe('Delete');
  expect(named.token.data).toBeUndefined();
  expect(named.kept.metadata).toEqual({ name: 'kept', namespace: 'shop', finalizers: ['example.com/keep'] });
});

test('says what kubectl apply will not put right', async () => {
  const was = (name: string, extra = {}) => configMap(`shop/${name}`, { data: { a: '1' }, ...extra });
  const data = { a: '2', added: 'x' };
  const later = [
    was('patched', { data }),
    was('applied', { data, metadata: { annotations: { [LAST_APPLIED]: JSON.stringify(was('applied', { data })) } } }),
    was('frozen', { data, immutable: true }),
    namespace('shop', { metadata: { deletionTimestamp: '2026-03-01T12:00:10Z' } }),
  ];
  const { notes, manifests } = await exportOf(
    [namespace('shop'), was('patched'), was('applied'), was('frozen')],
    { kinds: ['ns', 'cm'] },
    later,
  );
  expect(notes.slice(1)).toEqual([
    expect.stringMatching(/^namespaces shop was still being deleted/),
    expect.stringMatching(/^configmaps shop\/frozen is immutable/),
  ]);
  expect(manifests.filter(({ gained }) => gained)).toMatchObject([
    { object: { metadata: { name: 'patched' } }, gained: ['data.added'] },
  ]);
});

test('finds list items that an apply would leave, and not those of a list that it replaces', async () => {
  const web = (name: string, container) =>
    deployment(`shop/${name}`, { spec: { template: { spec: { containers: [{ name: 'app', ...container }] } } } });
  const [env, args] = [(name) => ({ env: [{ name, value: '1' }] }), (...args) => ({ args })];
  const { manifests } = await exportOf([web('renamed', env('A')), web('longer', args('a'))], { kinds: ['deploy'] }, [
    web('renamed', env('B')),
    web('longer', args('a', 'b')),
  ]);
  expect(manifests.map(({ gained }) => gained)).toEqual([undefined, ['spec.template.spec.containers[app].env[B]']]);
});

test('removes an added key from an object whose labels no longer match the selector', async () => {
  const version = (app: string, data) => configMap('shop/a', { data, metadata: { labels: { app } } });
  const labels = parseLabelSelector('app=web');
  const { manifests } = await exportOf([version('web', { a: '1' })], { labels }, [version('oops', { a: '1', b: '2' })]);
  expect(manifests[0].documents.map(({ data }) => data)).toEqual([{ a: '1', b: null }, { a: '1' }]);
});

test('prints no step that would freeze an object half restored, or that mixes two versions of a kind', async () => {
  const remade = configMap('shop/a', { data: { a: '1', b: '2' } });
  const { manifests, notes } = await exportOf(
    [configMap('shop/a', { data: { a: '1' }, immutable: true }), widget('shop/w', { spec: { size: 1 } })],
    {},
    [remade, widget('shop/w', { apiVersion: 'example.com/v2', spec: { scale: { size: 1 } } })],
  );
  expect(manifests.map(({ needsReplace, documents }) => [needsReplace, documents])).toEqual([
    [true, undefined],
    [undefined, undefined],
  ]);
  expect(notes).toContainEqual(expect.stringContaining('shop/w is recorded as example.com/v2'));
});

test('says that a Service which was made anew as headless stays so, and does not claim to remove that', async () => {
  const headless = service('shop/web', {
    metadata: { managedFields: [by('kubectl-create', { 'f:spec': { 'f:clusterIP': {} } })] },
    spec: { clusterIP: 'None' },
  });
  const { manifests, notes } = await exportOf([service('shop/web')], {}, [headless]);
  expect(manifests.map(({ gained }) => gained)).toEqual([undefined]);
  expect(notes).toContainEqual(expect.stringContaining('keeps spec.clusterIP, which no apply can change'));
});

test('leaves in place what a controller has added since', async () => {
  const author = by('kubectl-create', { 'f:spec': { 'f:size': {} } });
  const provisioned = widget('shop/db', {
    metadata: {
      managedFields: [
        author,
        by('operator', { 'f:spec': { 'f:cloudId': {} } }),
        { ...by('operator', { 'f:status': {} }), subresource: 'status' },
      ],
    },
    spec: { size: 1, cloudId: 'db-123' },
  });
  trimManagedFields(provisioned, { pinsOnly: false, isRedacted: false });
  const { manifests, notes } = await exportOf([widget('shop/db', { spec: { size: 1 } })], {}, [provisioned]);
  expect(manifests).toEqual([expect.not.objectContaining({ documents: expect.anything() })]);
  expect(notes).toContainEqual(expect.stringContaining('keeps spec.cloudId, which a controller has added'));
});

test('asks for a replace where two items share a key, or the object is too large for a plain apply', async () => {
  const dns = (name: string, ...protocols: string[]) =>
    service(`shop/${name}`, { spec: { ports: protocols.map((protocol) => ({ name: protocol, port: 53, protocol })) } });
  const large = (data = {}) => configMap('shop/large', { data: { all: 'x'.repeat(300_000), ...data } });
  const { manifests } = await exportOf([large(), dns('gained', 'TCP'), dns('lost', 'TCP', 'UDP')], {}, [
    large({ added: 'x' }),
    dns('gained', 'TCP', 'UDP'),
    dns('lost', 'TCP'),
  ]);
  expect(manifests.map(({ needsReplace, documents }) => [needsReplace, documents])).toEqual(
    Array(3).fill([true, undefined]),
  );
});

test("another tool's snapshot includes a list that comes after the first changes", async () => {
  const old = { creationTimestamp: '2026-01-01T00:00:00Z' };
  const file = saved(
    recordingOf([
      [0, 'Add', node('n1', { metadata: old })],
      [1, 'Update', node('n1', { metadata: { ...old, labels: { zone: 'a' } } })],
      [3, 'Add', pod('shop/web', { metadata: old })],
      [60, 'Delete', pod('shop/web')],
    ]),
  );
  await expect(exported(file, { at: START + 500 })).rejects.toThrow('before the recording starts');
  expect(namesIn(await exported(file, { at: START + 3000 }))).toEqual(['Pod web']);
  expect((await changesIn(file)).changes.map(({ action }) => action)).toEqual(['update', 'delete']);
});

test('says where a plain apply will not do, and what the choice lacks', async () => {
  const { notes } = await exportOf(
    [
      namespace('old', { metadata: { deletionTimestamp: '2026-03-01T11:00:00Z' } }),
      configMap('old/rest'),
      configMap('shop/dashboards', { data: { all: 'x'.repeat(300_000) } }),
      configMap('shop/chart', { metadata: { annotations: { 'meta.helm.sh/release-namespace': 'shop' } } }),
    ],
    { kinds: ['cm', 'secrts'] },
  );
  expect(notes.slice(0, 4)).toEqual([
    expect.stringMatching(/^configmaps shop\/dashboards is too large .* --server-side/),
    expect.stringContaining('--field-manager=helm'),
    'nothing here is of the kind secrts',
    expect.stringContaining('what was in old is left out'),
  ]);
});

test("the change to undo is the bad one, and not the controller's answer to it", async () => {
  const web = (replicas: number, revision: string) =>
    deployment('shop/web', {
      metadata: { annotations: { 'deployment.kubernetes.io/revision': revision } },
      spec: { replicas },
    });
  const { changes, undoable } = await changesIn(recorded([web(3, '1')], [web(0, '1'), web(0, '2')]));
  expect(changes.filter(({ action }) => action === 'update')).toHaveLength(2);
  expect(undoable).toMatchObject([{ fields: [{ path: 'spec.replicas' }] }]);
});

test('takes the names that kubectl takes, and never one name in several namespaces', async () => {
  const definition = crd('widgets.example.com', { spec: { names: { shortNames: ['wd'] } } });
  const rival = object('serving.knative.dev/v1', 'Service', 'shop/web');
  const objects = [
    definition,
    widget('shop/a'),
    rival,
    service('shop/web'),
    service('mail/web'),
    deployment('shop/web'),
  ];
  for (const kind of ['wd', 'Widget', 'widgets.example.com'])
    expect(namesIn(await exportOf(objects, { kinds: [kind] }))).toEqual(['Widget a']);
  const { manifests } = await exportOf(objects, { kinds: ['service', 'deploy'], namespace: 'shop' });
  expect(manifests.map(({ resource }) => resource.id)).toEqual(['services', 'deployments.apps']);
  await expect(exportOf(objects, { kinds: ['svc'], name: 'web' })).rejects.toThrow(
    'several namespaces have one of this name (mail, shop)',
  );
});

test('history names the manager of a change only where managedFields show it, and hides status unless asked', async () => {
  const helm = by('helm', { 'f:data': { 'f:a': {}, 'f:b': {} } });
  const version = (data, managedFields, status?) =>
    configMap('shop/a', { data, status, metadata: { managedFields, creationTimestamp: iso(START + 1000) } });
  const edited = [by('helm', { 'f:data': { 'f:b': {} } }), by('kubectl-edit', { 'f:data': { 'f:a': {} } })];
  const file = recorded(
    [version({ a: '1', b: '1' }, [helm])],
    [
      version({ a: '2', b: '1' }, edited),
      version({ a: '2' }, edited.slice(1)),
      version({ a: '2' }, edited.slice(1), { ready: true }),
    ],
  );
  expect((await changesIn(file)).changes.map(({ manager }) => manager)).toEqual(['helm', 'kubectl-edit', undefined]);
  expect((await changesIn(file, { withStatus: true })).changes.at(-1).fields).toEqual([
    { path: 'status.ready', to: true },
  ]);
});
