import { expect, test } from 'vitest';
import { matchesLabels, parseLabelSelector } from '../../../lib/kube/label-selector.ts';
import {
  claim,
  configMap,
  container,
  crd,
  deployment,
  eventually,
  namespace,
  namespaceForPods,
  node,
  ownerReference,
  pod,
  priorityClass,
  secret,
  serviceAccount,
  useClusters,
  widget,
} from '../../local/index.ts';
import { labelled } from '../../unit/rules/support.ts';
import { syncBetween } from '../harness.ts';
import { copiesIn } from './support.ts';

const { source, target } = await useClusters();
const web = labelled({ tier: 'web' });
const pods = () => copiesIn(target, '/api/v1/pods');

test('reads every label selector as the API server does', async () => {
  const sets = [{}, { a: '' }, { a: 'x' }, { a: 'y', b: '5' }, { b: '10', in: 'in', 'example.com/c': 'x' }, { b: 'x' }];
  const objects = sets.map((labels, index) => configMap(`labels/m${index}`, labelled(labels)));
  await source.createAll(namespace('labels'), objects);
  const selectors = `a=x | a==x | a!=x | a= | a!= | a | !a | ! a | a in (x,y) | a notin (x) | a in () | a in (x,) | a in(,x)
    | a=,b | b>5 | b<10 | b > 4 , a | in in (in) | in=in | example.com/c=x | constructor | a=x,a=y | a in (x | a in x | a b | a,
    | ,a | !a=x | a=x=y | b>x | b>-1 | b>1.5 | b> | =x | a/b/c | Example.com/c | -a | a=-x | a=${'x'.repeat(64)} | a in (x y) | /a`;
  for (const text of selectors.split('|').map((selector) => selector.trim())) {
    const served = await source
      .list(`/api/v1/namespaces/labels/configmaps?labelSelector=${encodeURIComponent(text)}`)
      .then(
        (found) => found.map(({ metadata }) => metadata.name),
        (error) => (error.status === 400 ? 'invalid' : error),
      );
    let ours: unknown = 'invalid';
    try {
      const requirements = parseLabelSelector(text);
      ours = objects.filter(({ metadata }) => matchesLabels(requirements, metadata.labels)).map((o) => o.metadata.name);
    } catch {}
    expect(ours, text).toEqual(served);
  }
});

test('follows objects and namespaces into and out of the selection', async () => {
  await source.createAll(['team-a', 'team-x', 'shop'].flatMap((name) => namespaceForPods(name)));
  await source.createAll(
    ['team-a/stays', 'team-a/leaves', 'team-a/opts-out', 'team-x/excluded', 'shop/outside'].map((key) => pod(key, web)),
    pod('team-a/enters'),
    pod('team-a/canary', web),
  );
  const where = "!object.metadata.name.startsWith('canary')";
  const select = { namespaces: ['team-*'], excludeNamespaces: ['team-x'], labels: 'tier in (web,db)', where };
  await syncBetween(source, target).with({ select }).run();
  await eventually(async () => expect(await pods()).toEqual(['team-a/leaves', 'team-a/opts-out', 'team-a/stays']));

  await source.patch(pod('team-a/leaves'), labelled({ tier: 'batch' }));
  await source.patch(pod('team-a/enters'), labelled({ tier: 'db' }));
  await source.patch(pod('team-a/opts-out'), { metadata: { annotations: { 'kube-syncer/ignore': 'true' } } });
  await source.createAll(namespaceForPods('team-b'), pod('team-b/late', web));
  await eventually(async () => expect(await pods()).toEqual(['team-a/enters', 'team-a/stays', 'team-b/late']));
  expect(await copiesIn(target, '/api/v1/namespaces')).toEqual(['team-a', 'team-b']);
});

test('follows a changed config, and writes nothing for an unchanged one', async () => {
  await source.createAll(
    namespaceForPods('a'),
    namespaceForPods('b'),
    pod('a/web', web),
    pod('a/db'),
    pod('b/web', web),
  );
  const sync = syncBetween(source, target);
  await sync.with({ select: { namespaces: ['a'] } }).inStep();
  expect(await pods()).toEqual(['a/db', 'a/web']);
  await sync.with({ select: { labels: 'tier=web' } }).inStep();
  expect(await pods()).toEqual(['a/web', 'b/web']);
  await sync.with({ select: { namespaces: ['b'] } }).inStep();
  expect(await pods()).toEqual(['b/web']);
  expect(await copiesIn(target, '/api/v1/namespaces')).toEqual(['b']);
  const writes = await target.writes();
  await sync.with({ select: { namespaces: ['b'] } }).inStep();
  expect(await target.writes()).toBe(writes);
});

test('keeps the copy of an object on which a selector fails', async () => {
  await source.createAll(
    namespaceForPods('a'),
    pod('a/p', labelled({ weight: '5' })),
    pod('a/q', labelled({ weight: '5' })),
  );
  const sync = syncBetween(source, target, {
    select: { resources: { pods: { where: 'int(object.metadata.labels.weight) > 1' } } },
  });
  await sync.inStep();
  await source.patch(pod('a/p'), labelled({ weight: 'heavy' }));
  await source.patch(pod('a/q'), labelled({ weight: '0' }));
  const { status } = await sync.once();
  expect(status.resources.flatMap(({ parked }) => parked)).toMatchObject([
    { key: 'a/p', cause: expect.stringContaining('select.resources.pods.where failed') },
  ]);
  expect(await pods()).toEqual(['a/p']);

  // A changed config relists and prunes.
  expect((await sync.with({ redact: true }).once()).status.parkedCount).toBe(1);
  expect(await pods()).toEqual(['a/p']);
});

test("brings a Pod's dependencies along, keeps them in step, and leaves the rest", async () => {
  await source.createNode(node('n1'));
  await source.createAll(namespace('a'), serviceAccount('a/robot'), serviceAccount('a/idle'));
  await source.createAll(priorityClass('high'), priorityClass('low'), claim('a/data'), claim('a/spare'));
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const spec = { serviceAccountName: 'robot', priorityClassName: 'high', nodeName: 'n1', volumes };
  await eventually(() => source.create(pod('a/web', { ...web, spec })));
  const onlyWeb = { labels: 'tier=web' };
  const sync = syncBetween(source, target, {
    select: { ...onlyWeb, resources: { priorityclasses: onlyWeb, namespaces: onlyWeb } },
  });
  await sync.inStep();
  const copies = () =>
    Promise.all(
      ['namespaces', 'serviceaccounts', 'persistentvolumeclaims', 'nodes', 'pods']
        .map((plural) => `/api/v1/${plural}`)
        .concat('/apis/scheduling.k8s.io/v1/priorityclasses')
        .map((path) => copiesIn(target, path)),
    );
  expect(await copies()).toEqual([['a'], ['a/robot'], ['a/data'], ['n1'], ['a/web'], ['high']]);

  await source.patch(claim('a/data'), labelled({ edited: 'yes' }));
  await sync.inStep();
  expect((await target.get(claim('a/data'))).metadata.labels.edited).toBe('yes');
  const writes = await target.writes();
  await sync.with({ transforms: [{ match: { names: ['none'] }, mergePatch: {} }] }).inStep();
  expect(await target.writes()).toBe(writes);

  await source.patch(pod('a/web'), labelled({ tier: 'db' }));
  await sync.inStep();
  expect(await copies()).toEqual([[], [], [], ['n1'], [], []]);
});

test('brings along, in standby, what a workload mounts and the definition of a custom object', async () => {
  await source.createCrd(crd('widgets.example.com'));
  const containers = [{ ...container(), envFrom: [{ secretRef: { name: 'login' } }] }];
  const template = { spec: { containers, volumes: [{ name: 'v', configMap: { name: 'settings' } }] } };
  await source.createAll(namespace('a'), deployment('a/web', { ...web, spec: { template } }), widget('a/w', web));
  await source.createAll(configMap('a/settings'), configMap('a/other'), secret('a/login'), secret('a/other'));
  const select = { labels: 'tier=web', resources: { crd: { labels: 'tier=web' } } };
  await syncBetween(source, target)
    .with({ profile: 'standby', resources: ['default', 'widgets'], select, standby: { live: ['widgets'] } })
    .inStep();
  expect(await copiesIn(target, '/api/v1/configmaps')).toEqual(['a/settings']);
  expect(await copiesIn(target, '/api/v1/secrets')).toEqual(['a/login']);
  expect(await copiesIn(target, '/apis/example.com/v1/widgets')).toEqual(['a/w']);
});

test('hands to the scheduler a Pod whose Node is left out', async () => {
  await source.createNode(node('in', labelled({ pool: 'general' })));
  await source.createNode(node('out'));
  await source.createAll(namespaceForPods('a'), pod('a/in'), pod('a/out'));
  for (const name of ['in', 'out']) await source.bind(pod(`a/${name}`), name);
  await syncBetween(source, target)
    .with({ select: { resources: { nodes: { labels: 'pool=general' } } } })
    .inStep();
  expect(await copiesIn(target, '/api/v1/nodes')).toEqual(['in']);
  expect((await target.list('/api/v1/pods')).map(({ spec }) => spec.nodeName)).toEqual(['in', undefined]);
});

test('samples whole Deployments, the same after a rollout, and more of them in a larger sample', async () => {
  const apps = Array.from({ length: 6 }, (_, index) => `app${index}`);
  const spec = { replicas: 2, strategy: { type: 'Recreate' } };
  await source.createAll(
    namespaceForPods('a'),
    serviceAccount('a/idle'),
    apps.map((app) => deployment(`a/${app}`, { spec })),
  );
  await source.startControllers(['deployment', 'replicaset'], ['--kube-api-qps=200']);
  const made = (selector) =>
    eventually(async () => expect(await source.list(`/api/v1/pods?labelSelector=${selector}`)).toHaveLength(12));
  const copied = async () => (await target.list('/api/v1/pods')).map(({ metadata }) => metadata.labels.app).sort();
  await made('app');
  const sync = syncBetween(source, target);
  await sync.with({ select: { sample: '50%' } }).inStep();
  const half = await copied();
  expect(half).toEqual([...new Set(half)].flatMap((app) => [app, app]));
  expect(half.length).toBeGreaterThan(0);
  expect(half.length).toBeLessThan(12);
  expect(await copiesIn(target, '/api/v1/serviceaccounts')).toContain('a/idle');

  const rollout = { spec: { template: labelled({ release: 'two' }) } };
  for (const app of apps) await source.patch(deployment(`a/${app}`), rollout);
  await made('release=two');
  await sync.with({ select: { sample: '50%' } }).inStep();
  expect(await copied()).toEqual(half);

  await sync.with({ select: { sample: '90%' } }).inStep();
  expect(await copied()).toEqual(expect.arrayContaining(half));
  expect((await copied()).length).toBeGreaterThan(half.length);
});

test('brings a dependency along when a Pod that needs it arrives later', async () => {
  await source.createAll(namespaceForPods('a'), pod('a/first', web), claim('a/data'));
  await syncBetween(source, target)
    .with({ select: { labels: 'tier=web' } })
    .run();
  await eventually(async () => expect(await pods()).toEqual(['a/first']));
  const mounting = (claimName) => ({
    ...web,
    spec: { volumes: [{ name: 'v', persistentVolumeClaim: { claimName } }] },
  });
  await source.createAll(pod('a/second', mounting('data')), pod('a/third', mounting('late')));
  await eventually(async () => expect(await pods()).toHaveLength(3));
  await source.create(claim('a/late'));
  await eventually(async () =>
    expect(await copiesIn(target, '/api/v1/persistentvolumeclaims')).toEqual(['a/data', 'a/late']),
  );
});

test('lets a dependency go at the audit after its last Pod', async () => {
  const mounting = (name) =>
    pod(`a/${name}`, { ...web, spec: { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: name } }] } });
  await source.createAll(namespaceForPods('a'), claim('a/goes'), claim('a/stays'), mounting('goes'), mounting('stays'));
  await syncBetween(source, target)
    .with({ select: { labels: 'tier=web' }, audit: '2s' })
    .run();
  const claims = () => copiesIn(target, '/api/v1/persistentvolumeclaims');
  await eventually(async () => expect(await claims()).toEqual(['a/goes', 'a/stays']));
  const { uid } = (await target.get(claim('a/stays'))).metadata;
  await source.delete(mounting('goes'));
  await eventually(async () => expect(await claims()).toEqual(['a/stays']));
  expect((await target.get(claim('a/stays'))).metadata.uid).toBe(uid);
});

test('keeps a Pod out of the sample although a claim that it owns is copied', async () => {
  await source.createAll(namespaceForPods('a'));
  const volumes = [{ name: 'v', ephemeral: { volumeClaimTemplate: { spec: claim('v').spec } } }];
  const owner = await source.create(pod('a/p', { spec: { volumes } }));
  await source.create(claim('a/p-v', { metadata: { ownerReferences: [ownerReference(owner)] } }));
  await syncBetween(source, target)
    .with({ select: { sample: '0%' } })
    .inStep();
  expect(await pods()).toEqual([]);
});

test('needs rights only in the namespaces that it names', async () => {
  const rbac = (kind, fields) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind,
    metadata: { namespace: 'a', name: 'read' },
    ...fields,
  });
  await source.createAll(
    namespaceForPods('a'),
    namespaceForPods('b'),
    pod('a/web', web),
    pod('a/db'),
    pod('b/web', web),
  );
  await source.createAll(
    rbac('Role', { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }] }),
    rbac('RoleBinding', { roleRef: { kind: 'Role', name: 'read' }, subjects: [{ kind: 'User', name: 'alice' }] }),
  );
  const alice = source.user('alice');
  await eventually(() => alice.api.list('/api/v1/namespaces/a/pods'));
  await syncBetween(alice, target)
    .with({ select: { namespaces: ['a'], labels: 'tier=web' } })
    .inStep();
  expect(await pods()).toEqual(['a/web']);
});
