import { expect, test } from 'vitest';
import { readinessOf } from '../../../lib/run/readiness.ts';
import {
  claim,
  configMap,
  container,
  crd,
  deployment,
  eventually,
  forThisTest,
  type Json,
  namespace,
  namespaceForPods,
  node,
  ownerReference,
  pod,
  secret,
  service,
  serviceAccount,
  startProxy,
  storageClass,
  useClusters,
  widget,
} from '../../local/index.ts';
import { syncBetween } from '../harness.ts';
import { completed, object } from '../profiles/builders.ts';
import { webhookConfiguration } from '../profiles/webhook.ts';
import { check, expectFindings, standby } from './standby.ts';

const { source, target } = await useClusters();

const workload = (kind: string, key: string, spec: Json = {}) => deployment(key, { kind, spec });
const podsOf = (spec: Json) => ({ template: { spec } });
const job = (key: string, extra: Json = {}) => {
  const spec = podsOf({ restartPolicy: 'Never', containers: [container()] });
  return pod(key, { apiVersion: 'batch/v1', kind: 'Job', spec: { containers: undefined, ...spec }, ...extra });
};
const cronJob = (key: string) =>
  job(key, { kind: 'CronJob', spec: { schedule: '0 0 1 1 *', jobTemplate: { spec: job(key).spec } } });
const ownedBy = (owner: Json) => ({ metadata: { ownerReferences: [ownerReference(owner)] } });
const admission = (kind: string, spec: Json) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind,
  metadata: { name: 'rule' },
  spec,
});

test('an ordinary cluster, with its controllers at work on both sides, has no finding', async () => {
  // The source's controller would race the test for the default ServiceAccount.
  await source.createAll(namespaceForPods('shop'));
  await Promise.all([source.startControllers(), target.startControllers()]);
  const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
  await Promise.all([target.createNode(node('n1')), target.createNode(node('master', { spec: { taints } }))]);
  await target.create(
    storageClass('own', { metadata: { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } } }),
  );
  const optional = {
    ...container(),
    envFrom: [{ secretRef: { name: 'absent', optional: true } }, { configMapRef: { name: 'env' } }],
  };
  const data = { metadata: { name: 'data' }, spec: claim('data').spec };
  await source.createAll(
    configMap('shop/env', { data: { a: '1' } }),
    service('shop/web'),
    workload('Deployment', 'shop/web', {
      replicas: 3,
      ...podsOf({ containers: [optional], imagePullSecrets: [{ name: 'gone' }] }),
    }),
    workload('StatefulSet', 'shop/db', {
      serviceName: 'never-made',
      volumeClaimTemplates: [data],
      ...podsOf({ containers: [{ ...container(), volumeMounts: [{ name: 'data', mountPath: '/data' }] }] }),
    }),
    workload('DaemonSet', 'shop/agent', { replicas: undefined }),
    job('shop/migrate'),
    cronJob('shop/nightly'),
    pod('shop/debug'),
  );
  const sync = standby(source, target);
  await sync.during(() => expectFindings(sync));
});

test('what the source has and the standby lacks is reported by kind and reason, and can be accepted', async () => {
  await Promise.all([source.createCrd(crd('widgets.example.com')), target.createNode(node('n1'))]);
  await source.createAll(namespaceForPods('shop'), namespace('lab'), configMap('lab/notes'));
  await Promise.all(Array.from({ length: 33 }, (_, index) => source.create(widget(`shop/w${index + 10}`))));
  const labels = { team: 'a' };
  await source.createAll(
    namespace('shared', { metadata: { labels } }),
    serviceAccount('shared/default', {
      automountServiceAccountToken: false,
      metadata: { annotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::123456789012:role/app' } },
    }),
  );
  await target.createAll(namespaceForPods('shared'));
  await source.create(
    admission('ValidatingAdmissionPolicyBinding', { policyName: 'none', validationActions: ['Audit'] }),
  );
  const keys = {
    resources: ['namespaces', 'serviceaccounts', 'configmaps'],
    select: { excludeNamespaces: ['lab'] },
  };
  const sync = standby(source, target, keys);
  await sync.inStep();
  await source.create(configMap('shop/late'));
  await expectFindings(
    sync,
    /^problem configmaps shop\/late: it is not in the standby \(not copied yet\)/,
    /^problem customresourcedefinitions\S+ widgets.example.com: .*"resources" does not name/,
    /^problem namespaces shared: the target has its own, which lacks the source's metadata.labels.team$/,
    /^problem serviceaccounts shared\/default: .* metadata.annotations\S+role-arn\S+, automountServiceAccountToken$/,
    /^problem validatingadmissionpolicybindings\S+ rule: .*"resources" does not name/,
    /^problem widgets.example.com \*: 33 objects are not in the standby \("resources" .*\): shop\/w10, .* and 28 more$/,
    /^note namespaces lab: it is not in the standby \(left out by select.excludeNamespaces\)/,
  );
  const accept = [
    { resource: '*.k8s.io' },
    { resource: 'widgets.example.com', key: 'shop/w?0' },
    { resource: '*', cause: 'has its own' },
    { resource: 'namespaces', key: 'lab' },
    { resource: 'configmaps', cause: 'another cause' },
  ];
  await expectFindings(
    sync.with({ readiness: { accept } }),
    /^problem configmaps shop\/late/,
    /^problem widgets\S+ \*: 29 objects/,
  );
});

test('what people put in kube-system is lacking, unless the target has its own or the config leaves it out', async () => {
  const inBoth = deployment('kube-system/metrics-server');
  await Promise.all([target.create(inBoth), target.createNode(node('n1'))]);
  await source.createAll(
    inBoth,
    deployment('kube-system/coredns'),
    deployment('kube-system/load-balancer-controller'),
    secret('kube-system/sealing-key'),
    serviceAccount('default/operator'),
    object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'kube-system/leader-election', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'leader-election' },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'operator' }],
    }),
  );
  const sync = standby(source, target, { resources: ['deployments', 'secrets', 'serviceaccounts', 'rolebindings'] });
  await sync.inStep();
  await expectFindings(
    sync,
    /^problem deployments.apps kube-system\/load-balancer-controller: .*\(kube-system is not copied\)$/,
    /^problem rolebindings\S+ kube-system\/leader-election: /,
    /^note secrets kube-system\/sealing-key: /,
  );
  await expectFindings(sync.with({ select: { excludeNamespaces: ['kube-*'] } }));
});

test('a copy that the target is deleting is a problem, although it is still there', async () => {
  await source.createAll(namespace('shop'), configMap('shop/env'));
  const sync = standby(source, target, { resources: ['namespaces', 'configmaps'] });
  await sync.inStep();
  await target.patch(configMap('shop/env'), { metadata: { finalizers: ['example.com/stuck'] } });
  await target.delete(configMap('shop/env'));
  await expectFindings(sync, /^problem configmaps shop\/env: it is being deleted in the target$/, /^note secrets \*/);
});

test('what would start differently, or not at all, is found before promotion', async () => {
  await target.createNode(node('n1'));
  await source.createAll(namespaceForPods('shop'));
  const nightly = await source.create(cronJob('shop/nightly'));
  await source.create(job('shop/nightly-1', ownedBy(nightly)));
  const web = await source.create(deployment('shop/web', { spec: { replicas: 2 } }));
  await source.create(deployment('shop/old', { spec: { replicas: 0, ...podsOf({ serviceAccountName: 'gone' }) } }));
  const sync = standby(source, target);
  await sync.inStep();
  const underWay = /^note cronjobs.batch shop\/nightly: its run nightly-1 is under way/;
  await expectFindings(sync, underWay, /^note deployments.apps shop\/old: it is scaled to zero/);
  expect((await check(sync, { promoting: {} }))[0]).toMatch(
    /^problem sync test: the source is still live.*: shop\/nightly, shop\/web$/,
  );
  expect((await check(sync, { promoting: { namespaces: ['other'] } })).join()).not.toMatch(/still live/);

  await target.patch(web, { spec: { replicas: 1 } });
  expect((await check(sync))[0]).toMatch(/^problem deployments.apps shop\/web: its hold is broken/);

  await source.patch(web, { spec: { replicas: 0 } });
  await sync.inStep();
  await expectFindings(sync, /^problem sync test: every workload is scaled to zero/, underWay);
});

test("shelved objects are tried, their operators' Pods are counted, and no refusal quotes a secret", async () => {
  await Promise.all([source.createCrd(crd('widgets.example.com')), target.createNode(node('n1'))]);
  await source.createAll(namespaceForPods('shop'), secret('shop/token', { stringData: { token: 'in-a-secret' } }));
  const [database] = await Promise.all([
    source.create(widget('shop/database', { spec: { password: 'in-a-widget' } })),
    source.create(
      widget('shop/rollout', {
        spec: { replicas: 2, ...podsOf({ containers: [container()], serviceAccountName: 'gone' }) },
      }),
    ),
  ]);
  const podSet = await source.create(widget('shop/pod-set', ownedBy(database)));
  for (const [name, owner] of Object.entries({ 'database-1': database, 'database-2': podSet }))
    await source.create(pod(`shop/${name}`, { ...ownedBy(owner), spec: { containers: [container({ cpu: '9' })] } }));
  await source.createAll(secret('shop/database-app', ownedBy(database)), secret('shop/database-ca', ownedBy(database)));
  await target.createAll(namespaceForPods('shop'), secret('shop/database-ca'));
  const sync = standby(source, target, { resources: ['default', 'widgets.example.com'] });
  await sync.inStep();
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['secrets', 'widgets'] },
  ];
  await target.createAll(
    admission('ValidatingAdmissionPolicy', {
      matchConstraints: { resourceRules },
      validations: [
        { expression: "object.metadata.name != 'token'", messageExpression: "'not ' + object.data.token" },
        { expression: "object.metadata.name != 'database'", messageExpression: "'not ' + object.spec.password" },
      ],
    }),
    admission('ValidatingAdmissionPolicyBinding', { policyName: 'rule', validationActions: ['Deny'] }),
  );
  await expectFindings(
    sync,
    /^problem pods shop\/database-1: only 0 of its 1 Pods would fit/,
    /^problem pods shop\/database-2: only 0 of its 1 Pods would fit/,
    /^problem secrets shop\/token: the target would refuse its promotion: .* not \(hidden\) /,
    /^problem widgets.example.com shop\/database: the target would refuse its promotion: .* not \(hidden\) /,
    /^problem widgets.example.com shop\/rollout: it needs serviceaccounts shop\/gone/,
    /^note secrets shop\/database-app: .*the operator of a Widget makes it/,
    /^note secrets shop\/database-ca: it is not copied, because the target has its own$/,
  );
  expect(await target.list('/apis/example.com/v1/widgets')).toEqual([]);
});

test('what cannot be judged is a problem, and the rest is judged all the same', async () => {
  const needy = podsOf({ volumes: [{ name: 'v', secret: { secretName: 'gone' } }] });
  await source.createAll(namespaceForPods('shop'), deployment('shop/web', { spec: needy }));
  const [toSource, toTarget] = await Promise.all([source, target].map((it) => forThisTest(startProxy(it))));
  const sync = standby(toSource, toTarget);
  const needsSecret = /^problem deployments.apps shop\/web: it needs secrets shop\/gone, which the standby lacks/;
  await expectFindings(sync, /^problem sync test: it has no state/);
  await sync.inStep();
  await expectFindings(sync, needsSecret, /^problem nodes \*: the target has no Nodes/);
  await expectFindings(
    sync.with({ readiness: { growsOnDemand: true, maxStaleness: '1ms' } }),
    /^problem sync test: it is stale/,
    needsSecret,
  );
  expect(await check(sync, { bounds: { bytes: 1000 } })).toEqual([
    expect.stringMatching(/^problem sync test: not all was judged/),
  ]);

  toTarget.on({ path: /\/nodes/ }, { status: 403 });
  toSource.on({ path: /\/csidrivers/ }, { status: 403 });
  const noNodes = /^problem nodes \*: not judged, because the target forbids listing them/;
  await expectFindings(sync, /^problem csidrivers\S+ \*: not judged, because the source forbids/, needsSecret, noNodes);

  toSource.on({}, 'reset');
  await expectFindings(
    sync,
    /^problem sync test: the source cannot be reached, so what it has .* unknown/,
    needsSecret,
    noNodes,
  );
  toSource.clearRules();
  toSource.on({}, 'silent');
  const promoted = await sync.cli('promote', '--yes');
  expect(promoted.stderr).toMatch(/the source cannot be reached.*no answer[\s\S]*needs secrets shop\/gone/);
  expect([promoted.code, (await target.get(deployment('shop/web'))).spec.replicas]).toEqual([0, 1]);
  toSource.clearRules();
  await expectFindings(sync, /^problem sync test: it has been promoted/);
});

test('a running standby checks itself at each audit, and a check that fails does not stop it', async () => {
  await source.createAll(namespaceForPods('shop'), deployment('shop/web'));
  const toTarget = await forThisTest(startProxy(target));
  const sync = syncBetween(
    source,
    toTarget,
    { profile: 'standby', audit: '1s', resources: ['default'] },
    { timing: { checkpointMs: 400 } },
  );
  const running = await sync.follow();
  const shows = (readiness: Json) =>
    expect.poll(async () => (await sync.status())?.readiness, { timeout: 30_000 }).toMatchObject(readiness);
  await shows({ ready: false, problems: [expect.stringMatching(/the target has no Nodes/)] });
  await target.createNode(node('n1'));
  await shows({ ready: true, problemCount: 0 });

  toTarget.on({ when: ({ query }) => query.has('dryRun') }, { status: 503 });
  await shows({ ready: false, problems: expect.arrayContaining([expect.stringMatching(/could not be tried/)]) });
  await source.create(configMap('shop/late'));
  await expect.poll(() => target.find(configMap('shop/late')), { timeout: 30_000 }).toBeDefined();
  expect((await running.stop()).status.inStep).toBe(true);
});

test('a staged template, a live custom object and a promoted namespace are each told as what they are', async () => {
  await source.createCrd(crd('widgets.example.com'));
  const updateStrategy = { rollingUpdate: { partition: 3 } };
  const status = { replicas: 3, currentRevision: 'db-old', updateRevision: 'db-new' };
  await source.createAll(
    namespaceForPods('shop'),
    namespaceForPods('moved'),
    { ...workload('StatefulSet', 'shop/db', { replicas: 3, updateStrategy }), status },
    widget('shop/scaler'),
    deployment('moved/web'),
  );
  const keys = { resources: ['default', 'widgets.example.com'], readiness: { growsOnDemand: true, atAudit: false } };
  const live = standby(source, target, { ...keys, standby: { live: ['widgets.example.com'] } });
  await live.inStep();
  expect((await live.cli('promote', '--namespace', 'moved', '--yes')).code).toBe(0);
  await source.create(configMap('moved/since'));
  await expectFindings(
    live.with({ standby: {} }),
    /^problem statefulsets.apps shop\/db: it has a staged template/,
    /^note widgets.example.com shop\/scaler: it is live in the target instead of shelved/,
  );
  const adviceOn = async (standby: Json) => {
    const { sync, state } = live.with({ standby, onConflict: 'adopt' });
    return (await readinessOf(sync, { state })).findings.find(({ key }) => key === 'shop/scaler')?.remedy;
  };
  expect(await adviceOn({})).toMatch(/A delete in the target shelves it, but/);
  expect(await adviceOn({ failback: { of: 'forward' } })).toMatch(/do not delete it$/);
});

test('a webhook that promotion would leave out is reported, and so is a held delete', async () => {
  const webhook = (name: string) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks: [
      {
        name: `${name}.example.com`,
        clientConfig: { service: { namespace: 'shop', name } },
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  await source.createAll(
    namespaceForPods('shop'),
    service('shop/served'),
    deployment('shop/served'),
    service('shop/unserved'),
  );
  await source.createAll(['served', 'unserved', 'own'].map(webhook));
  const doomed = await source.create(deployment('shop/doomed', { spec: podsOf({ serviceAccountName: 'gone' }) }));
  await target.create(webhook('own'));
  const sync = standby(source, target, { guard: { maxDeletes: 0 }, readiness: { growsOnDemand: true } });
  await sync.inStep();
  await source.delete(doomed);
  await sync.once();
  await expectFindings(
    sync,
    /^problem deployments.apps shop\/doomed: its delete is held/,
    /^problem validatingwebhook\S+ unserved: promotion would leave it out: nothing would run behind its backend/,
    /^note validatingwebhook\S+ own: promotion would leave it out: the target has its own/,
  );
});

test('with the source down, it says what was checked, and what the last check with the source found', async () => {
  await target.createNode(node('n1'));
  const driver = { apiVersion: 'storage.k8s.io/v1', kind: 'CSIDriver', metadata: { name: 'disk' }, spec: {} };
  await source.createAll(namespaceForPods('shop'), deployment('shop/web'), driver);
  const toSource = await forThisTest(startProxy(source));
  const keys = { profile: 'standby', resources: ['namespaces', 'serviceaccounts', 'secrets', 'deployments'] };
  const sync = syncBetween(toSource, target, keys);
  await sync.inStep();
  const running = await sync.follow();
  toSource.on({}, 'reset');
  toSource.resetConnections();
  await eventually(async () => (await sync.status())?.resources.some(({ error }) => error));
  await running.stop();
  const isDown = /^problem sync test: the source cannot be reached, .* The standby is \S+ stale/;
  await expectFindings(
    sync.with({ readiness: { maxStaleness: '1ms' } }),
    /^problem sync test: the last check with the source up, .* lacking: csidrivers\S+ disk: it is not in the standby/,
    isDown,
  );

  const { code, stdout } = await sync.with({ readiness: { accept: [{ resource: '*' }] } }).cli('readiness');
  expect([code, stdout.split('\n')[0]]).toEqual([1, expect.stringMatching(/not known to be ready.*no other problem/)]);
  expect(stdout).toMatch(/\nChecked: .*references.*admission, quotas, fit\nNot checked: what the standby lacks\n/);
});

test('what is owned, but would be made again by nothing, is copied or reported', async () => {
  const [shop] = await source.createAll(namespaceForPods('shop'));
  const volumes = [{ name: 'conf', configMap: { name: 'conf' } }];
  const flink = await source.create(deployment('shop/flink', { spec: podsOf({ volumes }) }));
  const hook = webhookConfiguration('Validating', ['leases'], { service: { namespace: 'shop', name: 'flink' } });
  await source.createAll(configMap('shop/conf', ownedBy(flink)), service('shop/flink', ownedBy(flink)), {
    ...hook,
    metadata: { name: 'knative', ...ownedBy(shop).metadata },
  });
  const db = await source.create(workload('StatefulSet', 'shop/db', { serviceName: 'db' }));
  const done = await source.create(job('shop/done'));
  await source.patchStatus(done, completed);
  await source.createAll(service('shop/db', ownedBy(db)), service('shop/done', ownedBy(done)));
  const sync = standby(source, target, { readiness: { growsOnDemand: true } });
  await sync.inStep();
  for (const needed of [configMap('shop/conf'), service('shop/db')]) expect(await target.find(needed)).toBeDefined();
  await expectFindings(
    sync,
    /^problem services shop\/flink: .*a Deployment owns it, but would not make it again/,
    /^problem validatingwebhook\S+ knative: promotion would leave it out/,
  );
  const whole = sync.with({ standby: { owned: ['services'] } });
  await whole.inStep();
  await expectFindings(whole);
  expect(await whole.diff()).toEqual([]);
});

test('a finished Pod is copied, and stays held, although its account and its class are gone', async () => {
  const account = serviceAccount('shop/once');
  const rank = object('scheduling.k8s.io/v1', 'PriorityClass', 'once', { value: 5 });
  await source.createAll(namespaceForPods('shop'), account, rank);
  const spec = { serviceAccountName: 'once', priorityClassName: 'once' };
  // With a token's volume, whose name is random, no two Pods would have the same spec.
  const run = (name: string) =>
    eventually(() => source.create(pod(`shop/${name}`, { spec: { ...spec, automountServiceAccountToken: false } })));
  const [done, again] = await Promise.all([run('done'), run('again')]);
  for (const each of [done, again]) await source.patchStatus(each, { phase: 'Succeeded' });
  await Promise.all([source.delete(account), source.delete(rank)]);
  const sync = standby(source, target);
  await sync.inStep();
  await expectFindings(sync);
  const { uid } = (await target.get(done)).metadata;
  expect(await target.find(account)).toBeUndefined();

  await source.delete(again);
  await source.createAll(account, rank);
  await run('again');
  await source.patch(done, { metadata: { labels: { seen: 'yes' } } });
  await sync.inStep();
  expect(await sync.diff()).toEqual([]);
  expect((await sync.cli('promote', '--yes')).code).toBe(0);
  expect(await target.get(done)).toMatchObject({
    metadata: { uid, labels: { seen: 'yes' } },
    spec: { schedulingGates: [{ name: 'kube-syncer/standby' }] },
  });
  expect((await target.get(again)).spec).toMatchObject(spec);
});

test('Pods that would get no volume or no Node are found, also where nothing is asked for', async () => {
  await target.createNode(node('n1'));
  const local = storageClass('local', { provisioner: 'kubernetes.io/no-provisioner' });
  const data = claim('shop/data', { spec: { storageClassName: 'local' } });
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const edge = workload('DaemonSet', 'shop/edge', { replicas: undefined, ...podsOf({ nodeSelector: { edge: 'y' } }) });
  await source.createAll(
    namespaceForPods('shop'),
    local,
    data,
    edge,
    deployment('shop/db', { spec: podsOf({ volumes }) }),
  );
  const sync = standby(source, target);
  await sync.inStep();
  await expectFindings(sync);
  await source.patchStatus(data, { phase: 'Bound' });
  await source.patchStatus(edge, { currentNumberScheduled: 2 });
  await expectFindings(
    sync,
    /^problem daemonsets.apps shop\/edge: its Pods would fit no Node.* edge=y/,
    /^problem persistentvolumeclaims shop\/data: it would get no volume.* class local is free/,
  );
});

test('a selection that is misspelt is not ready', async () => {
  await source.createAll(namespace('shop'), configMap('shop/env'));
  const whole = standby(source, target, { resources: ['namespaces', 'configmaps'] });
  const problemsWith = async (select: Json) => {
    const sync = whole.with({ select });
    await sync.inStep();
    return (await check(sync)).filter((line) => line.startsWith('problem'));
  };
  expect(await problemsWith({ labels: 'tier=prdo' })).toEqual([expect.stringMatching(/leaves out everything/)]);
  expect(await problemsWith({ namespaces: ['shop', 'bakn'] })).toEqual([expect.stringMatching(/names bakn, but/)]);
});

test('only a standby can be asked', async () => {
  const { code, stderr } = await syncBetween(source, target, { profile: 'mirror' }).cli('readiness');
  expect([code, stderr]).toEqual([2, expect.stringMatching(/its profile is mirror, and only a standby can take over/)]);
});
