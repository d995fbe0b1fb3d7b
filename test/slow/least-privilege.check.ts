import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { checkSkew } from '../../lib/inspect/doctor.ts';
import { project, syncOf } from '../cluster/cli/project.ts';
import * as local from '../local/index.ts';

const { claim, configMap, deployment, eventually, namespace, namespaceForPods, node, pod, secret, widget } = local;
const { source, target } = await local.useClusters();
const [reader, writer] = [source.user('alice'), target.user('bob')];
const RBAC = 'rbac.authorization.k8s.io';

/** A sync whose two users hold exactly what `rbac` prints, which they print themselves while they have no rights. */
async function leastPrivileged(extra: object, { rolesOnly = false } = {}) {
  const cli = project(syncOf(reader, writer, extra));
  const printed = await Promise.all([
    cli.run('rbac', '--side', 'source', '--user', 'alice'),
    cli.run('rbac', '--side', 'target', '--group', writer.group),
  ]);
  expect(printed).toMatchObject([
    { code: 0, stderr: '' },
    { code: 0, stderr: '' },
  ]);
  const [ofSource = [], ofTarget = []] = printed.map(({ stdout }) =>
    parseAllDocuments(stdout).map((document) => document.toJS()),
  );
  await Promise.all([
    source.createAll(ofSource.filter(({ metadata }) => !rolesOnly || metadata.namespace)),
    target.createAll(ofTarget),
  ]);
  expect(new Set(ofSource.flatMap(({ rules = [] }) => rules.flatMap(({ verbs }) => verbs)))).toEqual(
    new Set(['get', 'list', 'watch']),
  );
  const sync = async () => {
    const { code, stdout, stderr } = await cli.run('run', '--once');
    expect(stdout + stderr).not.toMatch(/forbid/i);
    expect(code, stdout + stderr).toBe(0);
  };
  // The authorizer learns of new roles through a watch.
  await eventually(async () => expect(await cli.json('doctor')).toMatchObject({ code: 0, ok: true }), {
    timeoutMs: 5000,
  });
  return { ...cli, sync, ofSource, ofTarget };
}

const edit = { metadata: { labels: { edited: 'yes' } } };

async function expectEditsToArrive(sync: () => Promise<void>, objects: object[]) {
  for (const object of objects) await source.patch(object, edit);
  await sync();
  for (const object of objects) expect(await target.get(object)).toMatchObject(edit);
}

/** Without controllers, the source needs its deletes finished by hand. */
async function expectDeletesToArrive(sync: () => Promise<void>, objects: local.Json[]) {
  for (const object of objects) {
    await source.delete(object);
    const left = await source.find(object);
    if (left?.kind === 'Namespace') await source.put(`${await source.pathOf(left)}/finalize`, { ...left, spec: {} });
    else if (left && left.kind !== 'CustomResourceDefinition')
      await source.patch(left, { metadata: { finalizers: null } });
    await eventually(async () => !(await source.find(object)));
  }
  await sync();
}

test.each(['simulator', 'mirror'])('%s creates, updates and deletes with only the printed RBAC', async (profile) => {
  await source.createCrd(local.crd('widgets.example.com'));
  const { sync } = await leastPrivileged({
    profile,
    resources: ['default', 'widgets'],
    ...(profile === 'simulator' && { placement: 'keep' }),
  });
  const budget = local.disruptionBudget('shop/web', {
    status: { currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, disruptionsAllowed: 0 },
  });
  const role = {
    apiVersion: `${RBAC}/v1`,
    kind: 'ClusterRole',
    metadata: { name: 'all' },
    rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
  };
  const objects = [
    pod('shop/web'),
    claim('shop/data'),
    budget,
    widget('shop/w'),
    ...(profile === 'mirror' ? [role] : []),
    node('n1'),
  ];
  await source.createAll(namespaceForPods('shop'), objects);
  await sync();
  await source.bind(pod('shop/web'), 'n1');
  await source.patchStatus(pod('shop/web'), { phase: 'Succeeded' });
  await expectEditsToArrive(sync, objects);
  expect(await target.get(pod('shop/web'))).toMatchObject({ spec: { nodeName: 'n1' }, status: { phase: 'Succeeded' } });

  await target.createAll(configMap('shop/kube-root-ca.crt'), {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: 'scheduled', namespace: 'shop' },
    involvedObject: { kind: 'Pod', namespace: 'shop', name: 'web' },
  });
  const all = [...objects, local.serviceAccount('shop/default'), namespace('shop')];
  await expectDeletesToArrive(sync, all);
  for (const object of all) expect(await target.find(object)).toBeUndefined();
});

test('standby creates, updates, deletes and is promoted with only the printed RBAC', async () => {
  const { sync, run, ofSource } = await leastPrivileged({ profile: 'standby', guard: false });
  const metadata = { name: 'ops', namespace: 'shop' };
  const role = {
    apiVersion: `${RBAC}/v1`,
    kind: 'Role',
    metadata,
    rules: [{ apiGroups: [''], resources: ['pods/exec'], verbs: ['create'] }],
  };
  const binding = {
    apiVersion: `${RBAC}/v1`,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup: RBAC, kind: 'Role', name: 'ops' },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name: 'ops' }],
  };
  const objects = [secret('shop/db'), local.service('shop/web'), role, binding];
  await source.createAll(namespaceForPods('shop'), namespace('old'), deployment('shop/web'), objects);
  await sync();
  expect(await target.find(ofSource[0])).toBeUndefined();
  await expectEditsToArrive(sync, [...objects, deployment('shop/web')]);
  // Only the target's namespace controller could finish that delete, so the run may wait for it.
  await expectDeletesToArrive(async () => void (await run('run', '--once')), [...objects, namespace('old')]);
  for (const object of objects) expect(await target.find(object)).toBeUndefined();
  expect((await target.get(namespace('old'))).status.phase).toBe('Terminating');
  expect(await run('promote', '--yes')).toMatchObject({ code: 0 });
  expect((await target.get(deployment('shop/web'))).spec.replicas).toBe(1);
});

test('literal namespaces get Roles in the source, and nothing namespaced cluster-wide', async () => {
  await source.createAll(namespace('shop'), namespace('bank'), configMap('shop/a'), configMap('bank/b'));
  const { sync, ofSource } = await leastPrivileged({
    profile: 'mirror',
    resources: ['cm'],
    select: { namespaces: ['shop'] },
  });
  const verbs = ['get', 'list', 'watch'];
  expect(ofSource.filter(({ rules }) => rules)).toMatchObject([
    { kind: 'ClusterRole', rules: [{ apiGroups: [''], resources: ['namespaces'], verbs }] },
    { kind: 'Role', metadata: { namespace: 'shop' }, rules: [{ apiGroups: [''], resources: ['configmaps'], verbs }] },
  ]);
  await sync();
  expect(await target.find(configMap('shop/a'))).toBeDefined();
});

test('with literal namespaces the Roles alone will do, and doctor says what is then left out', async () => {
  await source.createAll(namespaceForPods('shop'), node('n1'), pod('shop/web'));
  const { run, json } = await leastPrivileged({ select: { namespaces: ['shop'] } }, { rolesOnly: true });
  const { checks } = await json('doctor');
  expect(checks).toContainEqual(
    expect.objectContaining({ result: 'note', detail: expect.stringMatching(/nodes.*not copied/) }),
  );
  expect(await run('run', '--once')).toMatchObject({ code: 0 });
  expect(await target.find(pod('shop/web'))).toBeDefined();
  expect(await target.find(node('n1'))).toBeUndefined();
});

test('rbac binds a ServiceAccount, and needs only one cluster to be in reach', async () => {
  const args = ['rbac', '--side', 'target', '--target', writer.kubeconfig, '--json', '--service-account'];
  const { code, stdout } = await local.runCli([...args, 'ops/syncer']);
  expect(code).toBe(0);
  expect(JSON.parse(stdout).items[1].subjects).toEqual([{ kind: 'ServiceAccount', namespace: 'ops', name: 'syncer' }]);
  expect(await local.runCli([...args, 'syncer'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('NAMESPACE/NAME'),
  });
});

test('doctor reports every problem at once, each with its remedy, and writes to neither cluster', async () => {
  const cli = project();
  writeFileSync(join(cli.cwd, 'a-file'), '');
  const plugins = [{ grpc: `127.0.0.1:${await local.freePort()}`, timeout: '1s' }];
  const refused = { kubeconfig: local.writeKubeconfig({ url: target.url, ca: target.ca, token: 'wrong' }) };
  cli.configure({
    state: 'a-file',
    syncs: [syncOf(reader, refused, { resources: ['pods', 'pdos', 'nodez'], plugins })],
  });
  const versions = () =>
    Promise.all(
      [source, target].map(async (plane) => (await plane.list('/api/v1/namespaces')).map(({ metadata }) => metadata)),
    );
  const before = await versions();
  const { code, checks } = await cli.json('doctor');
  const problem = (check: string, detail: RegExp) => ({
    sync: 'demo',
    check,
    result: 'problem',
    detail: expect.stringMatching(detail),
    remedy: expect.any(String),
  });
  expect(checks.filter(({ result }) => result === 'problem')).toEqual([
    problem('state', /a-file/),
    problem('plugins', /plugins\[0\].* unavailable/),
    problem('target', /refused the credentials/),
    problem('resources', /pdos/),
    problem('resources', /nodez/),
    problem('source access', /may not get\/list\/watch pods$/),
  ]);
  expect(code).toBe(1);
  expect(await versions()).toEqual(before);
});

test('doctor finds a target with a live kubelet, and one that is the source', async () => {
  await target.createNode(node('real'));
  const spec = { renewTime: new Date().toISOString().replace('Z', '000Z'), leaseDurationSeconds: 40 };
  await target.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'real', namespace: 'kube-node-lease' },
    spec,
  });
  const { code, stdout } = await project(
    syncOf(source, target, { resources: ['pods'] }),
    syncOf(source, source, { name: 'loop', resources: ['cm'] }),
  ).run('doctor');
  expect(stdout).toMatch(
    /ok +versions: both are 1\.\d+.*PROBLEM +safety: .*live kubelet.*\nloop:\n.*PROBLEM +safety: the target is the same cluster.*\n2 problems found/s,
  );
  expect(code).toBe(1);
});

test('an older target is noted, with the version to use', () => {
  expect(checkSkew(['v1.34.1-eks-113cf36', 'v1.31.0'])).toEqual([
    { result: 'note', detail: expect.stringContaining('dropped'), remedy: 'use 1.34 for the target' },
  ]);
});
