import { expect, test } from 'vitest';
import { asPromoted } from '../../../lib/profiles/standby/promoted.ts';
import {
  configMap,
  container,
  crd,
  deployment,
  eventually,
  type Json,
  namespace,
  secret,
  service,
  serviceAccount,
  useClusters,
} from '../../local/index.ts';
import { problems } from '../harness.ts';
import { object, statefulSet } from '../profiles/builders.ts';
import { briskSync, erase, uidOf } from '../profiles/support.ts';

const { source, target } = await useClusters();
const standby = (resources: string[], keys: Json = {}) =>
  briskSync(source, target, { profile: 'standby', resources, ...keys });
const has = async (each: Json) => (await target.find(each)) !== undefined;
const notesOf = ({ status }: Json): string[] => status.notes;

const using = (key: string, ...envFrom: Json[]) =>
  deployment(key, { spec: { template: { spec: { containers: [{ ...container(), envFrom }] } } } });

test("copies an operator's Secret where a workload needs it, and the others on request", async () => {
  const owner = { apiVersion: 'db.example.com/v1', kind: 'Cluster', name: 'db', uid: 'u', controller: true };
  const [used, unused] = ['used', 'unused'].map((name) => secret(name, { metadata: { ownerReferences: [owner] } }));
  await source.createAll(used, unused, using('web', { secretRef: { name: 'used' } }));
  const sync = standby(['secrets', 'deployments']);
  await sync.inStep();
  expect((await target.get(used)).metadata.ownerReferences).toBeUndefined();
  expect(await has(unused)).toBe(false);
  expect(await sync.diff()).toEqual([]);
  expect((await sync.cli('explain', 'secret/unused')).stdout).toMatch(/Cluster db owns it, and standby.owned/);

  await sync.with({ standby: { owned: ['secrets'] } }).inStep();
  expect(await has(unused)).toBe(true);
});

test("leaves out only Kubernetes' own namespaces, and takes what people put in one that is named", async () => {
  const [theirs, monitoring] = ['kube-system/ours', 'kube-prometheus-stack/rules'].map((key) => configMap(key));
  const platform = [
    configMap('kube-system/aws-auth'),
    configMap('kube-system/addon', { metadata: { labels: { 'eks.amazonaws.com/component': 'x' } } }),
  ];
  await source.createAll(namespace('kube-prometheus-stack'), theirs, monitoring, ...platform);
  const sync = standby(['configmaps'], { select: { namespaces: ['kube-*'] } });
  await sync.inStep();
  expect(await Promise.all([monitoring, theirs].map(has))).toEqual([true, false]);

  await sync.with({ select: { namespaces: ['kube-*', 'kube-system'] } }).inStep();
  expect(await Promise.all([theirs, ...platform].map(has))).toEqual([true, false, false]);
});

test("gives the target's own Namespace and default account the source's settings under adopt, and says so otherwise", async () => {
  const settings = { metadata: { annotations: { role: 'app' } }, automountServiceAccountToken: false };
  const labelled = { metadata: { labels: { mesh: 'on' } } };
  await source.createAll(namespace('shop', labelled), serviceAccount('shop/default', settings), namespace('made'));
  await target.createAll(namespace('shop'), serviceAccount('shop/default'));
  const sync = standby(['namespaces', 'serviceaccounts'], { guard: false });
  expect(notesOf(await sync.inStep())).toEqual([
    expect.stringMatching(/^namespaces shop: .* lacks the source's metadata.labels.mesh/),
    expect.stringMatching(/^serviceaccounts shop\/default: .*metadata.annotations.role, automountServiceAccountToken/),
  ]);

  await target.create(serviceAccount('made/default'));
  await source.create(serviceAccount('made/default', settings));
  await sync.inStep();
  expect(await target.get(serviceAccount('made/default'))).toMatchObject(settings);
  expect((await target.get(serviceAccount('shop/default'))).automountServiceAccountToken).toBeUndefined();

  await sync.with({ onConflict: 'adopt' }).inStep();
  expect(await target.get(namespace('shop'))).toMatchObject(labelled);
  expect(await target.get(serviceAccount('shop/default'))).toMatchObject(settings);

  await sync.with({ onConflict: 'adopt', select: { namespaces: ['made'] } }).inStep();
  for (const own of [namespace('shop'), serviceAccount('shop/default')]) {
    const { labels = {}, deletionTimestamp } = (await target.get(own)).metadata;
    expect([labels['kube-syncer/sync'], deletionTimestamp]).toEqual([undefined, undefined]);
  }
});

test('adopts an object that is only a dependency, and gives it back once nothing needs it', async () => {
  const web = using('web', { configMapRef: { name: 'settings' } });
  await source.createAll(configMap('settings', { data: { mode: 'new' } }), web);
  const own = await target.create(configMap('settings', { data: { mode: 'old' } }));
  const sync = standby(['deployments'], { onConflict: 'adopt' });
  await sync.inStep();
  expect((await target.get(own)).data).toEqual({ mode: 'new' });

  await source.delete(web);
  await source.patch(configMap('settings'), { data: { mode: 'newer' } });
  await sync.inStep();
  expect((await target.get(own)).metadata.labels).toBeUndefined();
});

test('keeps putting back a hold that a scaler breaks, and reports it as that', async () => {
  const web = await source.create(deployment('web', { spec: { replicas: 3 } }));
  const sync = standby(['deployments']);
  const running = await sync.follow();
  const scale = `${await target.pathOf(web)}/scale?fieldManager=keda`;
  for (let round = 0; round < 3; round++) {
    await target.patch(scale, { spec: { replicas: 1 } });
    await eventually(async () => (await target.get(web)).spec.replicas === 0);
  }
  await eventually(() =>
    expect(problems(running.status())).toEqual([
      expect.stringMatching(
        /default\/web .*its hold is broken again and again: keda in the target changed spec.replicas/,
      ),
    ]),
  );
  await target.patch(scale, { spec: { replicas: 1 } });
  await eventually(async () => (await target.get(web)).spec.replicas === 0);
  await running.stop();
  await sync.inStep();
});

test('publishes no DNS name before promotion', async () => {
  const approved = { metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' } } };
  await source.createCrd(crd('dnsendpoints.externaldns.k8s.io', approved));
  const [legacy, current] = ['external-dns.alpha.kubernetes.io', 'external-dns.kubernetes.io'];
  const annotated = (annotations: Json) => ({ metadata: { annotations } });
  const published = {
    services: service('edge', {
      spec: { type: 'LoadBalancer' },
      ...annotated({ [`${legacy}/controller`]: 'dns-controller' }),
    }),
    'ingresses.networking.k8s.io': object('networking.k8s.io/v1', 'Ingress', 'default/shop', {
      spec: { rules: [{ host: 'shop.example.com' }] },
      ...annotated({ [`${current}/ttl`]: '60' }),
    }),
  };
  const endpoints = [{ dnsName: 'shop.example.com', targets: ['192.0.2.1'] }];
  const record = object('externaldns.k8s.io/v1', 'Dnsendpoint', 'default/shop', { spec: { endpoints } });
  await source.createAll(...Object.values(published), service('inner'), record);
  const live = ['dnsendpoints'];
  const sync = standby(['services', 'ingresses', ...live], { standby: { live } });
  await sync.inStep();
  for (const [resource, each] of Object.entries(published)) {
    const copy = await target.get(each);
    for (const prefix of [legacy, current])
      expect(copy.metadata.annotations[`${prefix}/controller`]).toBe('kube-syncer/standby');
    expect(asPromoted(resource, copy).metadata.annotations).toEqual(each.metadata.annotations);
  }
  expect((await target.get(service('inner'))).metadata.annotations).not.toHaveProperty([`${current}/controller`]);
  const held = await target.get(record);
  expect(held.spec).toEqual({});
  expect(asPromoted('dnsendpoints.externaldns.k8s.io', held).spec).toEqual({ endpoints });

  await sync.with({ standby: { live, publishDns: true } }).inStep();
  expect((await target.get(record)).spec).toEqual({ endpoints });
  expect((await target.get(published.services)).metadata.annotations[`${legacy}/controller`]).toBe('dns-controller');
});

test('copies a partitioned StatefulSet with the image that the source runs', async () => {
  await source.startControllers(['statefulset']);
  await source.create(serviceAccount('default'));
  const set = statefulSet('default/db');
  const updateStrategy = { type: 'RollingUpdate', rollingUpdate: { partition: 3 } };
  const made = await source.create({
    ...set,
    spec: { ...set.spec, replicas: 3, updateStrategy, volumeClaimTemplates: [] },
  });
  await eventually(
    async () =>
      (await source.get(set)).status.currentRevision !== undefined && (await source.get(set)).status.replicas > 0,
  );
  const [ran] = made.spec.template.spec.containers;
  await source.patch(set, {
    spec: { template: { spec: { containers: [{ ...ran, image: 'example.com/staged:2' }] } } },
  });
  await eventually(async () => (await source.get(set)).status.observedGeneration === 2);
  const sync = standby(['statefulsets']);
  await sync.inStep();
  const copy = await target.get(set);
  expect(copy.spec.template.spec.containers).toEqual([ran]);
  expect(copy.metadata.annotations['kube-syncer/staged']).toBe('left-out');
  expect(await sync.diff()).toEqual([]);
});

test('a Job that has completed reads as complete and never runs, unlike a new one of its name', async () => {
  await target.startControllers(['job', 'ttl-after-finished']);
  await target.create(serviceAccount('default'));
  const spec = {
    ttlSecondsAfterFinished: 0,
    template: { spec: { restartPolicy: 'Never', containers: [container()] } },
  };
  const job = object('batch/v1', 'Job', 'default/migrate', { spec });
  await source.create(job);
  const sync = standby(['jobs'], { guard: { maxDeletes: 0 } });
  await sync.inStep();
  const conditionsOf = async () => ((await target.get(job)).status.conditions ?? []).map(({ type }: Json) => type);
  await eventually(async () => expect(await conditionsOf()).toEqual(['Suspended']));

  const at = '2024-01-01T00:00:00Z';
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  await source.patchStatus(job, { startTime: at, completionTime: at, succeeded: 1, conditions });
  await sync.inStep();
  expect(await conditionsOf()).toEqual(['SuccessCriteriaMet', 'Complete']);
  expect(asPromoted('jobs.batch', await target.get(job)).spec).toMatchObject({
    suspend: true,
    ttlSecondsAfterFinished: 0,
  });
  expect(await sync.diff()).toEqual([]);

  const uid = await uidOf(target, job);
  await erase(source, job);
  await source.create(job);
  await sync.inStep();
  expect(await uidOf(target, job)).not.toBe(uid);
  expect(await conditionsOf()).not.toContain('Complete');
  expect(await target.list('/api/v1/pods')).toEqual([]);
});
