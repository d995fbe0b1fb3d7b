import { expect, test } from 'vitest';
import {
  claim,
  configMap,
  crd,
  deployment,
  eventually,
  type Json,
  namespace,
  namespaceForPods,
  ownerReference,
  pod,
  secret,
  service,
  serviceAccount,
  storageClass,
  useClusters,
  volume,
} from '../../local/index.ts';
import { problems } from '../harness.ts';
import { autoscaler, base64, binding, object, role, statefulSet } from './builders.ts';
import { briskSync, erase, replaceWith, uidOf } from './support.ts';

const { source, target } = await useClusters();
const standby = (settings: Json = {}) => briskSync(source, target, { profile: 'standby', ...settings });
const pullSecrets = (...names: string[]) => ({ imagePullSecrets: names.map((name) => ({ name })) });

test('lets the target allocate addresses and ports, keeps them in updates, and keeps a port that was chosen', async () => {
  const ports = [
    { name: 'http', port: 80 },
    { name: 'https', port: 443, nodePort: 30043 },
  ];
  const spec = { type: 'LoadBalancer', externalTrafficPolicy: 'Local', ports };
  const edge = await source.create(service('edge', { spec }));
  const taken = [edge.spec.healthCheckNodePort, edge.spec.ports[0].nodePort];
  const squatting = taken.map((nodePort, at) => ({ name: `p${at}`, port: 80 + at, nodePort }));
  await target.create(service('squatter', { spec: { type: 'NodePort', ports: squatting } }));
  const sync = standby();
  await sync.inStep();
  const copy = (await target.get(edge)).spec;
  expect(copy.clusterIP).not.toBe(edge.spec.clusterIP);
  expect(copy.ports[1].nodePort).toBe(30043);

  await source.patch(edge, { spec: { sessionAffinity: 'ClientIP' } });
  await sync.inStep();
  expect((await target.get(edge)).spec).toMatchObject({ ...copy, sessionAffinity: 'ClientIP' });

  await source.patch(edge, { spec: { type: 'ClusterIP' } });
  await sync.inStep();
  expect((await target.get(edge)).spec).toMatchObject({ type: 'ClusterIP', clusterIP: copy.clusterIP });
});

test('follows a Service to an alias and back, and from headless to an address', async () => {
  const sync = standby();
  const expectCopy = async (spec: Json, clusterIP: Json) => {
    await source.find(service('web')).then((old) => old && source.delete(old));
    await source.create(service('web', { spec }));
    await sync.inStep();
    expect((await target.get(service('web'))).spec.clusterIP).toEqual(clusterIP);
  };
  await expectCopy({ clusterIP: 'None' }, 'None');
  await expectCopy({}, expect.stringMatching(/^\d/));
  await expectCopy({ type: 'ExternalName', externalName: 'example.com' }, undefined);
  await expectCopy({}, expect.stringMatching(/^\d/));
});

test('leaves out what controllers make and kube-* namespaces, and remaps an owner that is copied', async () => {
  const [, , web] = await source.createAll(namespaceForPods('shop'), deployment('shop/web'));
  const owned = (controller: boolean) => ({ metadata: { ownerReferences: [{ ...ownerReference(web), controller }] } });
  const leftOut = await source.createAll(
    configMap('shop/made', owned(true)),
    pod('shop/owned', owned(false)),
    configMap('kube-system/dns'),
    volume('disk'),
  );
  const attached = await source.create(configMap('shop/attached', owned(false)));
  await standby().inStep();
  for (const each of leftOut) expect(await target.find(each), each.metadata.name).toBeUndefined();
  expect((await target.get(attached)).metadata.ownerReferences[0].uid).toBe(await uidOf(target, web));
});

test("brings what a selected workload's Pods need, and nothing else", async () => {
  const volumes = [
    { name: 'a', configMap: { name: 'settings' } },
    { name: 'b', projected: { sources: [{ secret: { name: 'password' } }] } },
    { name: 'c', persistentVolumeClaim: { claimName: 'data' } },
  ];
  const needed = await source.createAll(
    namespace('shop'),
    configMap('shop/settings'),
    secret('shop/password'),
    secret('shop/registry'),
    serviceAccount('shop/web', pullSecrets('registry')),
    claim('shop/data'),
  );
  const spec = { template: { spec: { serviceAccountName: 'web', volumes } } };
  await source.createAll(deployment('shop/web', { metadata: { labels: { tier: 'web' } }, spec }), secret('shop/other'));
  await standby({ select: { labels: 'tier=web' } }).inStep();
  for (const each of needed) expect(await target.find(each), each.metadata.name).toBeDefined();
  expect(await target.find(secret('shop/other'))).toBeUndefined();
});

test("leaves the target's own class of the same name alone", async () => {
  await source.create(storageClass('standard'));
  const own = await target.create(storageClass('standard', { provisioner: 'west.example.com' }));
  await standby().inStep();
  expect(await target.get(own)).toEqual(own);
});

const bound = (volumeName: string) => ({
  metadata: {
    annotations: {
      'pv.kubernetes.io/bind-completed': 'yes',
      'pv.kubernetes.io/bound-by-controller': 'yes',
      'volume.kubernetes.io/selected-node': 'n1',
    },
  },
  spec: { volumeName },
  status: { phase: 'Bound' },
});

test('a bound claim binds afresh in the target, and stays bound through updates', async () => {
  const data = await source.create(claim('data', bound('east-disk')));
  await target.create(volume('west-disk'));
  await target.startControllers(['persistentvolume-binder'], ['--pvclaimbinder-sync-period=1s']);
  const sync = standby();
  await sync.inStep();
  await eventually(async () => (await target.get(data)).status.phase === 'Bound');
  await source.patch(data, { metadata: { labels: { edited: 'yes' } } });
  await sync.inStep();
  const { metadata, spec } = await target.get(data);
  expect([metadata.labels.edited, spec.volumeName]).toEqual(['yes', 'west-disk']);
  expect(metadata.annotations['volume.kubernetes.io/selected-node']).toBeUndefined();
});

test('a claim keeps the name of a volume that a person chose, where the target has that volume', async () => {
  await target.create(volume('restored'));
  await source.createAll(['restored', 'absent'].map((volumeName) => claim(volumeName, { spec: { volumeName } })));
  await standby().inStep();
  expect((await target.get(claim('restored'))).spec.volumeName).toBe('restored');
  expect((await target.get(claim('absent'))).spec.volumeName).toBeUndefined();
});

test("a named volume is retained and binds its claim's copy; a released one binds nothing", async () => {
  const data = await source.create(claim('data', bound('disk')));
  const disk = (name: string, claimName: string, uid: string, phase: string) => {
    const claimRef = { namespace: 'default', name: claimName, uid };
    return volume(name, { spec: { claimRef, persistentVolumeReclaimPolicy: 'Delete' }, status: { phase } });
  };
  await source.createAll(disk('disk', 'data', data.metadata.uid, 'Bound'), disk('old', 'data', 'gone', 'Released'));
  await target.startControllers(['persistentvolume-binder'], ['--pvclaimbinder-sync-period=1s']);
  const sync = standby({ resources: ['default', 'pv'] });
  await sync.inStep();
  await eventually(async () => (await target.get(data)).status.phase === 'Bound');
  await source.patch(volume('disk'), { metadata: { labels: { edited: 'yes' } } });
  await sync.inStep();
  expect((await target.get(volume('disk'))).spec).toMatchObject({
    persistentVolumeReclaimPolicy: 'Retain',
    claimRef: { uid: await uidOf(target, data) },
  });
  await eventually(async () => (await target.get(volume('old'))).status.phase === 'Released');
});

test("adds pull secrets to the target's own default ServiceAccount, which stays unowned", async () => {
  await source.create(serviceAccount('default/default', pullSecrets('registry')));
  const own = await target.create(serviceAccount('default/default', pullSecrets('west')));
  await standby().inStep();
  const account = await target.get(own);
  expect(account).toMatchObject(pullSecrets('west', 'registry'));
  expect(account.metadata.labels).toBeUndefined();
});

test('keeps a pull secret that the target appends, and removes one that the source removes', async () => {
  const web = await source.create(serviceAccount('web', pullSecrets('a', 'b')));
  const sync = standby();
  await sync.inStep();
  await target.patch(web, pullSecrets('a', 'b', 'west'));
  const writes = await target.writes();
  await sync.inStep();
  expect(await target.writes()).toBe(writes);
  await source.patch(web, pullSecrets('b', 'c'));
  await sync.inStep();
  expect(await target.get(web)).toMatchObject(pullSecrets('b', 'west', 'c'));
});

test('with replicas: source, workloads run, Secrets stay behind, and an autoscaled count stays', async () => {
  const [web, password] = await source.createAll(
    deployment('web', { spec: { replicas: 2 } }),
    secret('password'),
    autoscaler('web', { minReplicas: 5 }),
  );
  const sync = standby({ standby: { replicas: 'source' } });
  const replicas = async () => (await target.get(web)).spec.replicas;
  await sync.inStep();
  expect(await replicas()).toBe(2);
  expect(await target.find(password)).toBeUndefined();

  const controllers = await target.startControllers(
    ['horizontalpodautoscaling'],
    ['--horizontal-pod-autoscaler-sync-period=200ms'],
  );
  await eventually(async () => (await replicas()) === 5);
  await controllers.stop();
  await source.patch(web, { spec: { minReadySeconds: 3 } });
  await sync.inStep();
  expect((await target.get(web)).spec).toMatchObject({ replicas: 5, minReadySeconds: 3 });

  await source.patch(web, { spec: { replicas: 0 } });
  await sync.inStep();
  expect(await replicas()).toBe(0);
});

test('holds a bare Pod again if its gate is removed', async () => {
  const tool = (await source.createAll(namespaceForPods('shop'), pod('shop/tool'))).at(-1);
  const sync = standby();
  await sync.inStep();
  await target.patch(tool, { spec: { schedulingGates: null } });
  await sync.inStep();
  expect((await target.get(tool)).spec.schedulingGates).toEqual([{ name: 'kube-syncer/standby' }]);
});

test('parks a copy that the target deletes again and again', async () => {
  const metadata = { annotations: { 'kubernetes.io/service-account.name': 'absent' } };
  await source.create(secret('token', { metadata, type: 'kubernetes.io/service-account-token' }));
  await target.startControllers(['serviceaccount-token']);
  const sync = standby({ resources: ['secrets'] });
  const running = await sync.window();
  await eventually(() =>
    expect(problems(running.status())).toEqual([expect.stringMatching(/^secrets default\/token/)]),
  );
  expect(sync.events.filter(({ outcome }) => outcome?.result === 'created').length).toBeLessThan(10);
});

test('remove leaves an adopted workload held, with the note of its count', async () => {
  const web = deployment('web', { spec: { replicas: 3 } });
  await Promise.all([source.create(web), target.create(web)]);
  const sync = standby({ resources: ['deploy'], onConflict: 'adopt' });
  await sync.inStep();
  expect((await sync.cli('remove', '--yes')).code).toBe(0);
  const { metadata, spec } = await target.get(web);
  expect([metadata.labels, metadata.annotations, spec.replicas]).toEqual([
    undefined,
    { 'kube-syncer/replicas': '3' },
    0,
  ]);
});

test('puts a held workload back to zero, but leaves a field that keepFields names', async () => {
  const web = await source.create(deployment('web', { spec: { replicas: 3, minReadySeconds: 1 } }));
  const sync = standby({ keepFields: { deploy: ['/spec/minReadySeconds'] } });
  await sync.inStep();
  await target.patch(web, { spec: { replicas: 2, minReadySeconds: 8 } });
  await sync.inStep();
  expect((await target.get(web)).spec).toMatchObject({ replicas: 0, minReadySeconds: 8 });
});

test('updates a replaced object in place, and parks a claim, volume or CRD that would have to be recreated', async () => {
  const originals = await source.createAll(service('web'), claim('data'), volume('disk'), crd('widgets.example.com'));
  const sync = standby({ resources: ['default', 'pv'], guard: false });
  await sync.inStep();
  const uids = () => Promise.all(originals.map((each) => uidOf(target, each)));
  const before = await uids();
  await replaceWith(source, service('web', { spec: { ports: [{ port: 81 }] } }));
  await replaceWith(source, claim('data', { spec: { accessModes: ['ReadWriteMany'] } }));
  await replaceWith(source, volume('disk', { spec: { volumeMode: 'Block' } }));
  await replaceWith(source, crd('widgets.example.com', { spec: { scope: 'Cluster' } }));
  const { status } = await sync.once();
  expect(await uids()).toEqual(before);
  expect((await target.get(service('web'))).spec.ports[0].port).toBe(81);
  expect(problems(status).sort()).toEqual([
    expect.stringMatching(/^customresourcedefinitions.* refused: .*immutable/),
    expect.stringMatching(/^persistentvolumeclaims default\/data refused: .*immutable/),
    expect.stringMatching(/^persistentvolumes disk refused: .*immutable/),
  ]);
});

test('parks an update that the target refuses for any other cause, and recreates nothing', async () => {
  const settings = await source.create(configMap('settings', { data: { a: '1' } }));
  const sync = standby();
  await sync.inStep();
  const uid = await uidOf(target, settings);
  const admission = 'admissionregistration.k8s.io/v1';
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }];
  const validations = [{ expression: 'false', message: 'data is immutable here' }];
  await target.createAll(
    object(admission, 'ValidatingAdmissionPolicy', 'no', {
      spec: { matchConstraints: { resourceRules }, validations },
    }),
    object(admission, 'ValidatingAdmissionPolicyBinding', 'no', {
      spec: { policyName: 'no', validationActions: ['Deny'] },
    }),
  );
  await eventually(() =>
    expect(target.patch('/api/v1/namespaces/default/configmaps/settings?dryRun=All', {})).rejects.toThrow(),
  );
  await source.patch(settings, { data: { a: '2' } });
  expect(problems((await sync.once()).status)).toEqual([expect.stringMatching(/immutable here/)]);
  expect(await uidOf(target, settings)).toBe(uid);
});

test("holds a Namespace's delete, and those of its contents, until they are approved", async () => {
  const objects = await source.createAll(
    namespace('shop'),
    claim('shop/data'),
    statefulSet('shop/db'),
    role('shop/reader'),
    binding('shop/web', 'reader'),
    secret('shop/password', { data: { a: base64('a') } }),
  );
  await target.startControllers(['namespace', 'pvc-protection', 'serviceaccount', 'root-ca-cert-publisher']);
  const sync = standby();
  await sync.inStep();
  for (const each of objects.reverse()) await erase(source, each);
  const { status } = await sync.once();
  expect(problems(status).sort()).toEqual([
    expect.stringMatching(/^namespaces shop held/),
    expect.stringMatching(/^persistentvolumeclaims shop\/data held/),
    expect.stringMatching(/^rolebindings\S* shop\/web held: .* with the Namespace shop/),
    expect.stringMatching(/^roles\S* shop\/reader held/),
    expect.stringMatching(/^secrets shop\/password held/),
    expect.stringMatching(/^statefulsets\S* shop\/db held/),
  ]);
  expect((await target.get(namespace('shop'))).status.phase).toBe('Active');
  expect((await target.get(claim('shop/data'))).metadata.deletionTimestamp).toBeUndefined();

  await sync.approve(status.heldDigest);
  await eventually(async () => {
    await sync.once();
    expect((await target.find(namespace('shop')))?.status.phase).not.toBe('Active');
  });
});

test('holds deletes past 50 by default', async () => {
  const all = await source.createAll(Array.from({ length: 60 }, (_, at) => configMap(`c${at}`)));
  const sync = standby({ resources: ['cm'] });
  await sync.inStep();
  for (const each of all) await source.delete(each);
  const { status } = await sync.once();
  expect(status.heldCount).toBeGreaterThanOrEqual(10);
  expect(await target.list('/api/v1/namespaces/default/configmaps')).toHaveLength(status.heldCount);
});
