import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  configMap,
  crd,
  deployment,
  eventually,
  forThisTest,
  type Json,
  namespace,
  namespaceForPods,
  ownerReference,
  pod,
  secret,
  service,
  startProxy,
  useClusters,
  widget,
} from '../../local/index.ts';
import { problems } from '../harness.ts';
import { base64, cronJob, job, statefulSet } from '../profiles/builders.ts';
import { briskSync, replaceWith } from '../profiles/support.ts';
import { startWebhook } from '../profiles/webhook.ts';
import { apply, hook, keysOf, promoteNow, STANDBY } from './support.ts';

const { source: east, target: west } = await useClusters();
const HOOKS = 'validatingwebhookconfigurations.admissionregistration.k8s.io';
const replicas = async (key: string) => (await east.get(deployment(key))).spec.replicas;
const reverseOf = (keys: Json, from: Json = west) =>
  briskSync(from, east, {
    ...STANDBY,
    ...keys,
    name: 'back',
    onConflict: 'adopt',
    standby: { failback: { of: 'copy' } },
  });

test("the printed reverse sync stops all of the old cluster's work, and none of its own operators", async () => {
  const { clientConfig } = await startWebhook(() => ({ allowed: true }));
  const operatorOf = (password: string, space: string) => [
    namespace(space, { metadata: { labels: { [password]: 'yes' } } }),
    deployment(`${space}/operator`),
    secret(`${space}/key`, { stringData: { password } }),
  ];
  await east.createCrd(crd('widgets.example.com'));
  // Each cluster has its own of both. The selection leaves one out, and `onConflict: skip` the other.
  await east.createAll(
    operatorOf('east', 'excluded'),
    operatorOf('east', 'skipped'),
    namespace('shop', { metadata: { labels: { removed: 'yes' } } }),
  );
  const westsOwn = await west.createAll(operatorOf('west', 'excluded'), operatorOf('west', 'skipped'));
  const labelled = (space: string, labels: Json) =>
    deployment(`${space}/web`, { metadata: { labels, annotations: labels }, spec: { replicas: 3 } });
  await apply(east, 'helm', labelled('shop', { kept: 'yes', removed: 'yes', later: 'yes' }));
  const [catalog] = await east.createAll(widget('shop/catalog'), widget('shop/retired'), deployment('shop/legacy'));
  await east.createAll(
    deployment('shop/made', { metadata: { ownerReferences: [ownerReference(catalog)] }, spec: { replicas: 2 } }),
    [
      configMap('shop/legacy'),
      service('excluded/operator'),
      hook('policy', clientConfig),
      hook('dropped', clientConfig),
    ],
    hook('operators', { service: { namespace: 'excluded', name: 'operator' } }),
  );
  const [nightly, dropped, own] = await east.createAll(
    ['shop/nightly', 'shop/dropped', 'excluded/own'].map((key) => cronJob(key)),
  );
  const forward = briskSync(east, west, {
    name: 'east-to-west',
    ...STANDBY,
    resources: ['cm', 'secrets', 'svc', 'deploy', 'cronjobs', 'jobs', 'widgets', HOOKS],
    onConflict: 'skip',
    select: { excludeNamespaces: ['excluded'] },
    namespaceMap: { shop: 'shop-dr' },
    transforms: [
      { imageRegistry: { 'example.com': 'west.example.com' } },
      { name: 'ours', schedulerName: 'default-scheduler' },
    ],
  });
  await forward.inStep();
  const reverse = async () => {
    const { code, stdout } = await forward.cli('failback');
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^# not inverted: transforms\[1\] \(ours\)/m)]);
    return briskSync(west, east, parse(stdout).syncs[0]);
  };
  // A forced promotion leaves no time in the state either.
  expect((await reverse()).sync.standby.failback.since).toBeDefined();
  const early = {
    name: 'early',
    profile: 'standby',
    onConflict: 'adopt',
    standby: { failback: { of: 'east-to-west' } },
  };
  await expect(briskSync(west, east, early).once()).rejects.toThrow(/shows no promotion/);

  // A creation time is cut to the second.
  await eventually(() => Date.now() >= Date.parse(westsOwn.at(-1).metadata.creationTimestamp) + 1000);
  expect(keysOf((await promoteNow(forward)).leftOut)).toEqual(['operators']);
  const deleted = [
    deployment('shop-dr/legacy'),
    configMap('shop-dr/legacy'),
    widget('shop-dr/retired'),
    hook('dropped', {}),
    cronJob('shop-dr/dropped'),
  ];
  for (const each of deleted) await west.delete(each);
  const drop = (key: string) => ({ metadata: { labels: { [key]: null }, annotations: { [key]: null } } });
  for (const each of [deployment('shop-dr/web'), namespace('shop-dr')]) await west.patch(each, drop('removed'));

  // As `kubectl replace` does, this takes the mark of the promotion off.
  await west.patch(deployment('shop-dr/web'), drop('kube-syncer/promoted'));
  // The old cluster's controllers make up for missed runs as soon as its control plane is back.
  const runs = await east.createAll(
    [nightly, dropped, own].map((owner) =>
      job(`${owner.metadata.namespace}/${owner.metadata.name}-1`, {
        metadata: { ownerReferences: [ownerReference(owner)] },
      }),
    ),
  );

  const back = await reverse();
  expect(back.sync).toMatchObject({ name: 'west-to-east', source: forward.sync.target, target: forward.sync.source });
  const { status } = await back.once();
  const held = [
    'configmaps shop-dr/legacy',
    'cronjobs.batch shop-dr/dropped',
    'deployments.apps shop-dr/legacy',
    'jobs.batch shop-dr/dropped-1',
    'jobs.batch shop-dr/nightly-1',
    `${HOOKS} dropped`,
    'widgets.example.com shop-dr/retired',
  ];
  const why = (id: string) =>
    id.startsWith('jobs') ? 'it is a run that the old cluster began' : 'the source lacks it since the failover';
  expect(problems(status).sort()).toEqual(held.map((id) => `${id} held: it would be deleted because ${why(id)}`));
  expect(await Promise.all(runs.map(async (run) => (await east.get(run)).spec.suspend))).toEqual([true, true, false]);
  const workloads = ['shop/web', 'shop/legacy', 'shop/made', 'excluded/operator', 'skipped/operator'];
  expect(await Promise.all(workloads.map(replicas))).toEqual([0, 0, 0, 1, 1]);
  for (const space of ['excluded', 'skipped'])
    expect((await east.get(secret(`${space}/key`))).data.password).toBe(base64('east'));
  const labelsOf = async (space: string) => (await east.get(namespace(space))).metadata.labels;
  expect(await labelsOf('skipped')).toEqual({ east: 'yes', 'kubernetes.io/metadata.name': 'skipped' });
  expect(await labelsOf('shop')).not.toHaveProperty('removed');
  const hooks = async () =>
    (await east.list(`/apis/admissionregistration.k8s.io/v1/${HOOKS.split('.')[0]}`)).map((it) => it.metadata.name);
  expect(await hooks()).toEqual(['operators']);

  // An operator that is slow to stop starts its workload once more.
  await east.patch(deployment('shop/made'), { spec: { replicas: 2 } });
  await west.patch(deployment('shop-dr/web'), drop('later'));
  expect((await back.once()).status.heldCount).toBe(held.length);
  expect([await replicas('shop/made'), !!(await east.find(configMap('shop/legacy')))]).toEqual([0, true]);
  await back.approve(status.heldDigest);
  await back.inStep();
  for (const each of [deployment('shop/legacy'), configMap('shop/legacy'), widget('shop/retired'), runs[0]])
    expect(await east.find(each)).toBeUndefined();

  expect((await promoteNow(back)).failures).toEqual([]);
  const { metadata, spec } = await east.get(deployment('shop/web'));
  expect([metadata.labels, metadata.annotations]).toEqual([
    { kept: 'yes', 'kube-syncer/promoted': 'west-to-east' },
    { kept: 'yes' },
  ]);
  expect([spec.replicas, spec.template.spec.containers[0].image]).toEqual([3, 'example.com/app:1']);
  expect([await replicas('shop/made'), await hooks()]).toEqual([2, ['operators', 'policy']]);
  expect((await apply(east, 'helm', labelled('shop', {}))).metadata.labels).not.toHaveProperty('kept');
});

describe('the reverse sync waits for the whole promotion', () => {
  const [shop, blog] = [deployment('shop/web'), deployment('blog/web')];

  test('while a workload or a webhook is still to come, but not for what is left out', async () => {
    const { clientConfig } = await startWebhook(() => ({ allowed: true }));
    await east.createAll(namespace('shop'), namespace('blog'), shop, blog, hook('policy', clientConfig));
    await east.createAll(service('shop/idle'), hook('idle', { service: { namespace: 'shop', name: 'idle' } }));
    const proxy = await forThisTest(startProxy(west));
    const resources = ['deploy', 'svc', HOOKS];
    const forward = briskSync(east, proxy, { ...STANDBY, resources });
    await forward.inStep();
    const back = reverseOf({ resources });
    const writes = await east.writes();

    const refusal = proxy.on({ method: 'PUT', path: /blog\/deployments/ }, { status: 403 });
    proxy.on({ method: 'POST', path: /webhookconfigurations/ }, { status: 403 });
    await promoteNow(forward);
    await expect(back.once()).rejects.toThrow(/not promoted yet, such as deployments.apps blog\/web/);
    refusal.remove();
    await promoteNow(forward);
    await expect(back.once()).rejects.toThrow(/not promoted yet, such as validating.* policy, which is shelved in/);
    expect(await east.writes()).toBe(writes);

    proxy.clearRules();
    expect(keysOf((await promoteNow(forward)).leftOut)).toEqual(['idle']);
    const { status } = await back.once();
    expect([await replicas('shop/web'), await replicas('blog/web')]).toEqual([0, 0]);
    // It never went over, and must not outlive its backend here.
    expect(problems(status)).toEqual([expect.stringMatching(/ idle held/)]);
    expect(await east.find(hook('idle', {}))).toBeUndefined();
  });

  test('where it may list only its own namespaces, and those went over as a part', async () => {
    await east.createAll(namespace('shop'), namespace('blog'), shop, blog);
    const forward = briskSync(east, west, { ...STANDBY, resources: ['deploy'] });
    await forward.inStep();
    await promoteNow(forward, { namespaces: ['shop'] });
    const proxy = await forThisTest(startProxy(west));
    proxy.on({ path: /^\/apis\/apps\/v1\/deployments|^\/api\/v1\/namespaces(\?|$)/ }, { status: 403 });
    const back = reverseOf({ resources: ['deploy'], select: { namespaces: ['shop'] } }, proxy);
    await expect(back.once()).rejects.toThrow(/shows no promotion of all/);
    await promoteNow(forward);
    await back.once();
    expect([await replicas('shop/web'), await replicas('blog/web')]).toEqual([0, 1]);
  });
});

test("the old cluster's bare Pods stop, and one that only it has is kept until approved", async () => {
  await east.createCrd(crd('widgets.example.com'));
  await Promise.all([east, west].map((plane) => plane.createAll(namespaceForPods())));
  const spec = { nodeName: 'n1' };
  const [db, , retired] = await east.createAll(widget('db'), pod('tool', { spec }), pod('retired', { spec }));
  const made = await east.create(pod('db-1', { metadata: { ownerReferences: [ownerReference(db)] }, spec }));
  const keys = { ...STANDBY, resources: ['pods', 'widgets'] };
  const forward = briskSync(east, west, keys);
  await forward.inStep();
  await promoteNow(forward);
  await west.delete(retired);
  const back = reverseOf(keys);
  await back.once();
  // As its kubelet would.
  expect((await east.get(pod('tool'))).metadata.deletionTimestamp).toBeDefined();
  await east.delete(pod('tool'));
  await eventually(async () =>
    expect(problems((await back.once()).status)).toEqual([expect.stringMatching(/^pods default\/retired held/)]),
  );
  expect((await east.get(pod('tool'))).spec.schedulingGates).toEqual([{ name: 'kube-syncer/standby' }]);
  const states = () =>
    Promise.all(
      [retired, made].map(async (each) => {
        const { metadata, spec } = await east.get(each);
        return metadata.uid === each.metadata.uid && spec.containers[0].image;
      }),
    );
  const [image, stopped] = ['example.com/app:1', `example.com/app:1@sha256:${'0'.repeat(64)}`];
  expect(await states()).toEqual([stopped, stopped]);

  expect(keysOf((await promoteNow(back)).leftOut)).toEqual(['default/retired']);
  expect([await states(), (await east.get(pod('tool'))).spec.schedulingGates]).toEqual([[stopped, image], undefined]);
  await promoteNow(back, { includeDeleted: true });
  expect(await states()).toEqual([image, image]);
});

test('a workload that the old cluster cannot take over as it is now is held all the same', async () => {
  const [db] = await east.createAll(
    statefulSet('default/db', { spec: { serviceName: 'old' } }),
    statefulSet('default/other'),
  );
  const keys = { ...STANDBY, resources: ['sts'] };
  const forward = briskSync(east, west, keys);
  await forward.inStep();
  await promoteNow(forward);
  await replaceWith(west, statefulSet('default/db', { spec: { serviceName: 'new' } }));
  const back = reverseOf(keys);
  expect(problems((await back.once()).status)).toEqual([expect.stringMatching(/^statefulsets.apps default\/db /)]);
  expect(await east.get(db)).toMatchObject({ metadata: { uid: db.metadata.uid }, spec: { replicas: 0 } });
});
