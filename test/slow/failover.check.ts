import { expect, test } from 'vitest';
import { problems } from '../cluster/harness.ts';
import { createApplication, runnablePods, SOURCE_TOKEN, tokenSecret } from '../cluster/profiles/application.ts';
import { base64, cronJob, ingress, role, statefulSet } from '../cluster/profiles/builders.ts';
import { briskSync, uidOf } from '../cluster/profiles/support.ts';
import { startWebhook, webhookConfiguration } from '../cluster/profiles/webhook.ts';
import {
  claim,
  configMap,
  deployment,
  eventually,
  forThisTest,
  type Json,
  namespace,
  node,
  pod,
  runCli,
  service,
  startProxy,
  useClusters,
  widget,
} from '../local/index.ts';

const { source, target } = await useClusters();
const settings = { profile: 'standby', resources: ['default', 'widgets'] };
// No kubelet renews the Node's Lease here.
const ALL_CONTROLLERS = ['*', '-nodelifecycle'];
// The readiness check at an audit makes dry runs.
const isWrite = ({ method, query }: Json) => method !== 'GET' && !query.has('dryRun');

test("a standby with every controller and a webhook comes to rest, runs nothing and touches no controller's object", async () => {
  await createApplication(source);
  await source.startControllers(['deployment', 'replicaset', 'endpoint', 'endpointslice', 'root-ca-cert-publisher']);
  await eventually(async () => (await runnablePods(source)).web === 3);

  const { clientConfig } = await startWebhook(({ object }) => {
    const { containers } = object.spec.template.spec;
    const sidecar = { name: 'sidecar', image: 'example.com/sidecar:1' };
    const value = [{ ...containers[0], image: 'west.example.com/app:1' }, sidecar];
    const patch = [{ op: 'replace', path: '/spec/template/spec/containers', value }];
    return { allowed: true, patchType: 'JSONPatch', patch: base64(JSON.stringify(patch)) };
  });
  await target.createAll(webhookConfiguration('Mutating', ['deployments'], clientConfig), node('west-1'));
  await target.startControllers(ALL_CONTROLLERS);
  const proxy = await forThisTest(startProxy(target));
  const sync = briskSync(source, proxy, settings);
  const running = await sync.follow();
  await eventually(async () => {
    expect((await target.get(tokenSecret)).data.token).toBeDefined();
    expect((await target.get(role('shop-all'))).rules).toHaveLength(1);
    expect(await target.list('/apis/apps/v1/namespaces/shop/replicasets')).toHaveLength(2);
    expect(await target.list('/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices')).toHaveLength(2);
    expect((await target.get(statefulSet('shop/db'))).status.observedGeneration).toBeDefined();
    expect(problems(running.status())).toEqual([]);
  });
  await running.idle();
  await running.stop();

  const writes = proxy.requests.filter(isWrite);
  await sync.inStep();
  await sync.cli('resync');
  await sync.inStep();
  expect((await sync.cli('diff')).code).toBe(0);
  expect(proxy.requests.filter(isWrite).slice(writes.length)).toEqual([]);

  const ofControllers =
    /replicasets|endpointslices|controllerrevisions|endpoints\/web|kube-root-ca|namespaces\/kube-(?!syncer-shelf)/;
  expect(writes.filter(({ method, path }: Json) => method === 'DELETE' || ofControllers.test(path))).toEqual([]);
  expect(await runnablePods(target)).toEqual({});
  expect((await target.get(tokenSecret)).data.token).not.toBe(SOURCE_TOKEN);
  expect((await target.get(deployment('shop/web'))).spec.template.spec.containers).toHaveLength(2);
  const { metadata } = await target.get(claim('shop/data-db-0'));
  expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
});

test('an application fails over with its source down, and fails back', async () => {
  await createApplication(source);
  await target.createNode(node('west-1'));
  await target.startControllers(ALL_CONTROLLERS);
  const east = await forThisTest(startProxy(source));
  const sync = briskSync(east, target, settings);
  const running = await sync.follow();
  await eventually(() => running.status().inStep);
  expect(await runnablePods(target)).toEqual({});

  const outage = east.on({}, 'reset');
  east.resetConnections();
  const promotion = await sync.cli('promote', '--yes', '--json');
  expect(promotion.code, promotion.stderr).toBe(0);
  expect(JSON.parse(promotion.stdout).stalenessSeconds).toEqual(expect.any(Number));
  expect((await running.done).status.phase).toBe('promoted');
  const everything = { web: 3, paused: 1, db: 2, agent: 1, tool: 1, pending: 1 };
  await eventually(async () => expect(await runnablePods(target)).toEqual(everything));
  const specs = async (each: Json) => [(await target.get(each)).spec, (await source.get(each)).spec];
  for (const each of [
    deployment('shop/web'),
    deployment('shop/paused'),
    statefulSet('shop/db'),
    cronJob('shop/report'),
    cronJob('shop/retired'),
    ingress('shop/web'),
    widget('shop/catalog'),
  ]) {
    const [promoted, original] = await specs(each);
    expect(promoted).toEqual(original);
  }

  // The source comes back, and its later changes go nowhere.
  outage.remove();
  await source.delete(configMap('shop/settings'));
  expect((await sync.once()).status.phase).toBe('promoted');
  await target.patch(deployment('shop/web'), { spec: { replicas: 4 } });

  const kept = [namespace('shop'), service('shop/web'), claim('shop/data-db-0'), statefulSet('shop/db')];
  const uids = () => Promise.all(kept.map((each) => uidOf(source, each)));
  const before = await uids();
  const back = briskSync(target, source, { ...settings, name: 'back', onConflict: 'adopt' });
  // A Pod that has started cannot be held again.
  expect(problems((await back.once()).status)).toEqual([expect.stringMatching(/^pods shop\/tool .*never recreated/)]);
  await source.delete(pod('shop/tool'));
  await eventually(() => back.inStep());
  expect((await source.get(deployment('shop/web'))).spec.replicas).toBe(0);
  expect((await source.get(configMap('shop/settings'))).data).toEqual({ currency: 'EUR' });

  const { code } = await runCli(['promote', '--yes', '--force', '--target', source.kubeconfig, '--sync', 'back']);
  expect(code).toBe(0);
  expect((await source.get(deployment('shop/web'))).spec.replicas).toBe(4);
  expect(await runnablePods(source)).toEqual({ tool: 1, done: 1 });
  expect(await uids()).toEqual(before);
});
