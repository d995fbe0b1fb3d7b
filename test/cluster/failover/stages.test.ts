import { rmSync } from 'node:fs';
import { STATUS_CODES } from 'node:http';
import { describe, expect, test } from 'vitest';
import { FolderStore } from '../../../lib/state/folder-store.ts';
import {
  configMap,
  crd,
  deployment,
  eventually,
  forThisTest,
  freePort,
  type Json,
  makeCertificates,
  merge,
  namespace,
  ownerReference,
  serve,
  service,
  startProxy,
  tempDir,
  useClusters,
  widget,
} from '../../local/index.ts';
import { problems } from '../harness.ts';
import { binding, job, object, role } from '../profiles/builders.ts';
import { briskSync, erase } from '../profiles/support.ts';
import { startWebhook } from '../profiles/webhook.ts';
import { hook, keysOf, promoteNow, reportReady, STANDBY } from './support.ts';

const { source, target } = await useClusters();
const ADMISSION = 'admissionregistration.k8s.io';
const HOOKS = `validatingwebhookconfigurations.${ADMISSION}`;
const standby = (keys: Json = {}, through: Json = target) =>
  briskSync(source, through, { ...STANDBY, resources: ['cm', 'deploy'], ...keys });
const replicas = async (each: Json) => (await target.get(each)).spec.replicas;
const withoutState = (sync: Json, options: Json = {}) =>
  promoteNow({ ...sync, store: new FolderStore(tempDir('empty')) }, { force: true, ...options });

describe('a namespace that is promoted ahead of the rest', () => {
  const [shop, blog] = [deployment('shop/web', { spec: { replicas: 3 } }), deployment('blog/web')];
  const create = () => source.createAll(namespace('shop'), namespace('blog'), shop, blog, configMap('shop/old'));

  async function changeBoth(name: string) {
    await source.patch(shop, { metadata: { labels: { [name]: 'yes' } } });
    await source.createAll(configMap(`shop/${name}`), configMap(`blog/${name}`));
    await eventually(() => target.get(configMap(`blog/${name}`)));
  }

  async function expectUntouched(before: Json) {
    expect(await target.get(shop)).toEqual(before);
    expect((await target.list('/api/v1/namespaces/shop/configmaps')).map(({ metadata }) => metadata.name)).toEqual([
      'old',
    ]);
    expect([before.spec.replicas, await replicas(blog)]).toEqual([3, 0]);
  }

  test('is let go by a running sync, by one with lost state that adopts, and by a removal', async () => {
    await create();
    const sync = standby({ resources: ['cm', 'deploy', 'ns'] });
    const running = await sync.follow();
    expect(await promoteNow(sync, { namespaces: ['shop'] })).toMatchObject({ promoted: 3, namespaces: ['shop'] });
    const promoted = await target.get(shop);
    await source.delete(configMap('shop/old'));
    await changeBoth('first');
    await running.idle();
    expect(running.status()).toMatchObject({ inStep: true, notes: [expect.stringContaining('shop is promoted')] });
    await running.stop();
    await expectUntouched(promoted);

    rmSync(sync.state, { recursive: true, force: true });
    const afresh = standby({ onConflict: 'adopt' });
    await afresh.inStep();
    await expectUntouched(promoted);
    await afresh.once({ task: 'remove' });
    expect([await target.get(shop), await target.find(blog)]).toEqual([promoted, undefined]);
  });

  test('is let go without the state too, and promoting the rest then stops the sync', async () => {
    await create();
    const sync = standby({ onConflict: 'adopt' });
    const running = await sync.follow();
    await withoutState(sync, { namespaces: ['shop'] });
    const promoted = await target.get(shop);
    await changeBoth('first');
    await running.idle();
    await running.stop();
    await expectUntouched(promoted);

    await withoutState(sync, { namespaces: ['blog'] });
    await sync.inStep();
    expect((await withoutState(sync)).promoted).toBe(0);
    expect([await replicas(blog), (await sync.once()).status.phase]).toEqual([1, 'promoted']);
  });

  test('keeps what is cluster-wide, until approved, when the application is uninstalled in the source', async () => {
    await create();
    const needed = await source.create(role('shop'));
    const sync = standby({ resources: ['deploy', 'clusterroles'] });
    await sync.inStep();
    await promoteNow(sync, { namespaces: ['shop'] });
    for (const each of [shop, needed, blog]) await source.delete(each);
    const { status } = await sync.once();
    expect(problems(status)).toEqual([
      expect.stringMatching(/clusterroles.* shop held.*promoted namespace may need it/),
    ]);
    expect([!!(await target.find(needed)), await target.find(blog)]).toEqual([true, undefined]);
    await sync.approve(status.heldDigest);
    await sync.inStep();
    expect(await target.find(needed)).toBeUndefined();
  });

  test('does not keep the rest from finishing where a policy refuses to change its Namespace', async () => {
    await create();
    const proxy = await forThisTest(startProxy(target));
    const sync = standby({}, proxy);
    await sync.inStep();
    await promoteNow(sync, { namespaces: ['shop'] });
    proxy.on({ method: 'PUT', path: /namespaces\/shop(\?|$)/ }, { status: 403 });
    const { failures, notes } = await promoteNow(sync);
    expect([failures, notes, await replicas(blog)]).toEqual([[], [expect.stringContaining('shop keeps the label')], 1]);
  });

  test('exits 2 before any write where the namespace or the wave is unknown', async () => {
    await create();
    const waves = [{ name: 'first', namespaces: ['blog', 'gone'] }];
    const sync = standby({ standby: { waves } });
    expect((await sync.inStep()).status.notes).toEqual([expect.stringContaining('standby.waves names gone')]);
    const writes = await target.writes();
    const { code, stderr } = await sync.cli('promote', '--yes', '--namespace', 'blog', '--namespace', 'shpo');
    expect([code, stderr]).toEqual([2, expect.stringMatching(/--namespace shpo.*did you mean shop/)]);
    await expect(promoteNow(sync, { waves: ['last'] })).rejects.toThrow(/no such wave/);
    await expect(promoteNow(sync, { waves: ['first'] })).rejects.toThrow(/no copies in its namespace gone/);
    expect(await target.writes()).toBe(writes);
    // Waves do not decide what is copied, so other ones call for no list.
    expect(await sync.with({ standby: {} }).inStep()).toMatchObject({ lists: 0, status: { notes: [] } });
  });
});

test('starts operators, then each wave, then the webhooks, and a wait holds each stage back', async () => {
  const { clientConfig } = await startWebhook(() => ({ allowed: true }));
  const operator = deployment('ops/operator');
  const [db, web] = [deployment('data/db'), deployment('shop/web')];
  const rules = [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['watch', 'update'] }];
  const subjects = [{ kind: 'ServiceAccount', namespace: 'ops', name: 'default' }];
  await source.createCrd(crd('widgets.example.com'));
  await source.createAll(['ops', 'data', 'shop'].map((name) => namespace(name)));
  await source.createAll(operator, db, web, role('operator', { rules }), {
    ...binding('operator', 'operator'),
    subjects,
  });
  const ready = { conditions: [{ type: 'Ready', status: 'True' }] };
  const catalog = await source.create(widget('shop/catalog', { status: ready }));
  const ownerReferences = [{ ...ownerReference(catalog), controller: false }];
  const owned = await source.create(configMap('shop/owned', { metadata: { ownerReferences } }));
  const policy = await source.create(hook('policy', clientConfig));
  const resources = ['cm', 'deploy', 'widgets', 'clusterroles', 'clusterrolebindings', HOOKS];
  const proxy = await forThisTest(startProxy(target));
  const sync = standby({ resources, standby: { waves: [{ name: 'storage', namespaces: ['dat?'] }] } }, proxy);
  await sync.inStep();
  const started = async () => {
    const counts = await Promise.all([operator, db, web].map(replicas));
    return [
      ...counts,
      ...(await Promise.all([catalog, policy].map(async (each) => Number(!!(await target.find(each)))))),
    ];
  };
  expect((await promoteNow(sync, { dryRun: true, namespaces: ['shop'] })).notes).toEqual([
    expect.stringMatching(/ops\/operator, the operator of example.com, stays held/),
    expect.stringMatching(/cluster-wide stays shelved/),
  ]);

  const late = await sync.cli('promote', '--yes', '--wait', '--timeout', '10ms');
  expect([late.code, late.stdout]).toEqual([
    1,
    expect.stringMatching(/not ready: deployments.apps ops\/operator: 0 of 1/),
  ]);
  const progress: string[] = [];
  let interruptsAt = 'shop/catalog';
  const onProgress = (text: string) => {
    progress.push(text);
    if (interruptsAt && text.includes(interruptsAt)) throw new Error('interrupted');
  };
  const interrupted = promoteNow(sync, { wait: true, onProgress }).catch(String);
  const awaiting = (key: string) => eventually(() => progress.some((text) => text.includes(key)));
  await awaiting('ops/operator');
  expect(await started()).toEqual([1, 0, 0, 0, 0]);
  const outage = proxy.on({ method: 'GET', path: /deployments/ }, { status: 500 });
  await awaiting('Trying again');
  outage.remove();
  await reportReady(target, operator);
  await awaiting('data/db');
  expect(await started()).toEqual([1, 1, 0, 0, 0]);
  await reportReady(target, db);
  await awaiting('shop/web');
  await reportReady(target, web);
  expect(await interrupted).toMatch(/cut short/);
  // The custom object has no status yet, and the next run knows that it is to get one.
  [interruptsAt, progress.length] = ['', 0];
  const promotion = promoteNow(sync, { wait: true, onProgress });
  await awaiting('shop/catalog: it has no condition Ready yet');
  expect(await started()).toEqual([1, 1, 1, 1, 0]);
  await target.patchStatus(catalog, ready);

  const report = await promotion;
  expect(report).toMatchObject({ failures: [], notReady: [], leftOut: [], recoverySeconds: expect.any(Number) });
  expect(report.stages.map(({ name }) => name)).toEqual(['operators', 'wave storage', 'workloads', 'webhooks']);
  expect(await started()).toEqual([1, 1, 1, 1, 1]);
  const { uid } = (await target.get(catalog)).metadata;
  expect((await target.get(owned)).metadata.ownerReferences).toEqual([{ ...ownerReferences[0], uid }]);
  expect(await target.list('/api/v1/namespaces/kube-syncer-shelf/secrets')).toEqual([]);
});

test('creates no webhook, policy or APIService that could lock the cluster, also without a wait', async () => {
  const { clientConfig } = await startWebhook(() => ({ allowed: false }));
  const { ca, server } = await makeCertificates();
  const gateway = await forThisTest(
    serve(
      ({ url = '' }, response) => void response.writeHead(Number(url.slice(1, 4))).end(STATUS_CODES[url.slice(1, 4)]),
      0,
      server,
    ),
  );
  const answering = (code: number) => hook(`http-${code}`, { url: `${gateway.url}/${code}`, caBundle: btoa(ca.cert) });
  const calling = (name: string) => ({ service: { namespace: 'default', name } });
  const admission = (kind: string, name: string, spec: Json) => object(`${ADMISSION}/v1`, kind, name, { spec });
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['podtemplates'] }];
  const bound = (name: string) =>
    admission('ValidatingAdmissionPolicyBinding', name, {
      policyName: 'limits',
      validationActions: ['Deny'],
      paramRef: { namespace: 'default', name, parameterNotFoundAction: 'Deny' },
    });
  await source.createAll(
    [service('backend'), deployment('backend'), service('idle'), configMap('with-params')],
    [hook('answers', clientConfig), hook('own', clientConfig), hook('renamed', clientConfig)],
    [400, 404, 502, 503, 504].map(answering),
    hook('placeholder', { url: clientConfig.url, caBundle: btoa('\n') }),
    hook('untrusted', { url: clientConfig.url }),
    hook('unreachable', { url: `https://127.0.0.1:${await freePort()}` }),
    [hook('starting', calling('backend')), hook('fails-open', calling('backend'), { failurePolicy: 'Ignore' })],
    [hook('no-service', calling('absent')), hook('no-pods', calling('idle'))],
    admission('ValidatingAdmissionPolicy', 'limits', {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      matchConstraints: { resourceRules },
      validations: [{ expression: 'true' }],
    }),
    [bound('with-params'), bound('without-params')],
    object('apiregistration.k8s.io/v1', 'APIService', 'v1.metrics.example.com', {
      spec: {
        ...calling('absent'),
        group: 'metrics.example.com',
        version: 'v1',
        groupPriorityMinimum: 1,
        versionPriority: 1,
      },
    }),
  );
  const own = await target.createAll(hook('own', clientConfig), {
    ...hook('renamed', clientConfig),
    metadata: { name: 'theirs' },
  });
  const sync = standby({ resources: ['default'] });
  await sync.inStep();

  const { leftOut, failures, stages } = await promoteNow(sync, { timeoutMs: 1 });
  expect(Object.fromEntries(leftOut.map(({ key, reason }) => [key, reason]))).toEqual({
    own: 'own',
    renamed: 'own',
    'no-service': 'backend',
    'no-pods': 'backend',
    'without-params': 'backend',
    'v1.metrics.example.com': 'backend',
  });
  expect(Object.fromEntries(failures.map(({ key, cause }) => [key, cause]))).toEqual({
    starting: expect.stringContaining('default/backend, has no ready endpoint'),
    unreachable: expect.stringContaining('connection refused'),
    'http-404': expect.stringContaining('could not find'),
    'http-502': expect.stringContaining('Bad Gateway'),
    'http-503': expect.stringContaining('unable to handle'),
    'http-504': expect.stringContaining('unable to return'),
    placeholder: expect.stringContaining('root certificates'),
    untrusted: expect.stringContaining('certificate'),
  });
  expect(stages[0]).toMatchObject({ name: 'operators', promoted: 1 });
  const names = async (plural: string) =>
    (await target.list(`/apis/${ADMISSION}/v1/${plural}`)).map((it) => it.metadata.name);
  expect(await names('validatingwebhookconfigurations')).toEqual([
    'answers',
    'fails-open',
    'http-400',
    'own',
    'theirs',
  ]);
  expect(await names('validatingadmissionpolicybindings')).toEqual(['with-params']);
  expect(await target.get(own[0])).toEqual(own[0]);
});

test('a shelved object whose create lost its reply is finished, and made only once', async () => {
  await source.createCrd(crd('widgets.example.com'));
  const catalog = await source.create(widget('catalog'));
  const proxy = await forThisTest(startProxy(target));
  const sync = standby({ resources: ['widgets'] }, proxy);
  await sync.inStep();
  proxy.on({ method: 'POST', path: /widgets/, times: 1 }, 'lose-reply');
  await expect(promoteNow(sync)).rejects.toThrow(/cut short/);
  const { uid } = (await target.get(catalog)).metadata;
  expect(await promoteNow(sync)).toMatchObject({ failures: [], leftOut: [] });
  expect((await target.get(catalog)).metadata).toMatchObject({ uid, labels: { 'kube-syncer/promoted': 'copy' } });
  expect((await target.get(catalog)).metadata.annotations).toBeUndefined();
  expect(await target.list('/api/v1/namespaces/kube-syncer-shelf/secrets')).toEqual([]);
});

test('what the source has deleted stays stopped, also without the state, until it is asked for', async () => {
  await source.createCrd(crd('widgets.example.com'));
  const [gone, back] = [deployment('gone'), deployment('back')];
  const deleted = await source.createAll(gone, back, job('default/ran'), widget('retired'));
  const sync = standby({ resources: ['deploy', 'jobs', 'widgets'], guard: { maxDeletes: 0 } });
  await sync.inStep();
  for (const each of deleted) await erase(source, each);
  expect((await sync.once()).status.heldCount).toBe(4);
  await source.create(merge(back, { spec: { replicas: 2 } }));
  expect((await sync.once()).status.heldCount).toBe(3);
  const state = async () => [
    ...(await Promise.all([gone, back].map(replicas))),
    (await target.get(deleted[2])).spec.suspend,
    !!(await target.find(deleted[3])),
  ];

  const { leftOut, failures } = await withoutState(sync);
  expect([keysOf(leftOut), failures]).toEqual([['default/gone', 'default/ran', 'default/retired'], []]);
  expect(await state()).toEqual([0, 2, true, false]);
  await withoutState(sync, { includeDeleted: true });
  expect(await state()).toEqual([1, 2, false, true]);
  expect((await target.get(gone)).metadata.labels).toEqual({ 'kube-syncer/promoted': 'copy' });
});
