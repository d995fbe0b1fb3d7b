import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resync } from '../../../lib/engine/operations.ts';
import { asPromoted } from '../../../lib/profiles/standby/promoted.ts';
import { loadConfig } from '../../../lib/run/load-config.ts';
import {
  crd,
  deployment,
  eventually,
  type Json,
  namespace,
  runCli,
  tempDir,
  useClusters,
  widget,
} from '../../local/index.ts';
import { problems, syncBetween } from '../harness.ts';
import { job } from '../profiles/builders.ts';
import { webhookConfiguration } from '../profiles/webhook.ts';
import { grantPrinted } from '../readiness/roles.ts';
import { check } from '../readiness/standby.ts';

const { source, target } = await useClusters();
const ENTRIES = '/api/v1/namespaces/kube-syncer-shelf/secrets';

/** A standby that has only the roles which `rbac` prints, after `edit`. */
async function leastPrivileged(keys: Json, edit = (rule: Json) => [rule]) {
  const sync = syncBetween(source.user('alice'), target.user('bob'), { profile: 'standby', ...keys });
  const [, granted] = await Promise.all([
    grantPrinted(sync, source, 'source', 'alice', edit),
    grantPrinted(sync, target, 'target', 'bob', edit),
  ]);
  return { sync, granted };
}

test('init offers the custom groups, and shelving them takes no Secret outside the shelf', async () => {
  await source.createCrd(crd('widgets.example.com'));
  const cwd = tempDir('init');
  const sides = ['--source', source.kubeconfig, '--target', target.kubeconfig];
  const [{ stdout }] = await Promise.all([
    runCli(['init', '--profile', 'standby', ...sides], { cwd }),
    source.create(widget('w')),
  ]);
  expect(stdout).toContain('The source has custom groups: *.example.com');
  const file = join(cwd, 'kube-syncer.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/# (?=resources:$| {2}- )/gm, ''));
  expect((await loadConfig(file)).syncs[0]?.resources).toEqual(['default', '*.example.com']);

  const { sync, granted } = await leastPrivileged({ resources: ['*.example.com'], guard: false });
  const withSecrets = granted.filter(({ rules }: Json) =>
    rules?.some(({ resources, verbs }: Json) => resources.includes('secrets') && verbs.includes('get')),
  );
  expect(withSecrets).toMatchObject([{ kind: 'Role', metadata: { namespace: 'kube-syncer-shelf' } }]);
  await eventually(async () => expect((await sync.cli('doctor')).code).toBe(0));
  await sync.inStep();
  expect(await target.list(ENTRIES)).toHaveLength(1);
  await sync.once({ task: 'remove' });
  expect(await target.list(ENTRIES)).toEqual([]);

  // Another standby, which may delete Namespaces, comes and goes. The first one's Role must outlast it.
  const other = syncBetween(source, target, { name: 'other', profile: 'standby', readiness: { atAudit: false } });
  await other.inStep();
  await other.with({ guard: false }).once({ task: 'remove' });
  expect(await other.status()).toBeUndefined();
  expect((await target.get(namespace('kube-syncer-shelf'))).metadata.deletionTimestamp).toBeUndefined();
});

test('roles from before the shelf still do, and the webhooks that they leave out are named', async () => {
  await source.create(webhookConfiguration('Validating', ['leases'], { service: { namespace: 'a', name: 'b' } }));
  const isOfPolicy = ({ apiGroups: [group] }: Json) => /^(admission|api)registration/.test(group);
  const { sync } = await leastPrivileged({}, (rule) => (isOfPolicy(rule) ? [] : [rule]));
  const { code, stdout } = await sync.cli('doctor');
  expect([code, stdout]).toEqual([1, expect.stringContaining('validatingwebhookconfigurations')]);
  const { status } = await sync.inStep();
  expect(status.notes).toContainEqual(expect.stringMatching(/^validatingwebhookconfigurations.* are not copied/));
  expect(sync.events.filter(({ type }) => type === 'error')).toEqual([]);
  await sync.once({ task: 'remove' });
  expect(await sync.status()).toBeUndefined();

  await source.createAll(namespace('shop'), deployment('shop/web'));
  await sync.inStep();
  const promoted = await sync.cli('promote', '--yes');
  expect([promoted.code, promoted.stdout]).toEqual([0, expect.not.stringContaining('not promoted')]);
  expect((await target.get(deployment('shop/web'))).spec.replicas).toBe(1);
});

test("under roles that forbid a Job's status, a finished Job is copied all the same, and never runs", async () => {
  const at = '2024-01-01T00:00:00Z';
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  const migrate = await source.create(job('default/migrate'));
  await source.patchStatus(migrate, { startTime: at, completionTime: at, succeeded: 1, conditions });
  const keys = { resources: ['jobs'], readiness: { atAudit: false } };
  const { sync } = await leastPrivileged(keys, (rule) => (rule.resources.includes('jobs/status') ? [] : [rule]));
  const { status } = await sync.inStep();
  expect(status.notes).toContainEqual(expect.stringMatching(/finished Job reads as suspended.*kube-syncer rbac/));
  expect(asPromoted('jobs.batch', await target.get(job('default/migrate'))).spec.suspend).toBe(true);
  expect(await check(sync)).toContainEqual(expect.stringMatching(/^note jobs.batch default\/migrate: it is finished/));

  await resync(sync.store, 'test');
  await syncBetween(source, target, { profile: 'standby', ...keys }, { store: sync.store }).inStep();
  expect((await target.get(job('default/migrate'))).status).toMatchObject({ succeeded: 1, conditions });
});

test('under roles that forbid the shelf, live custom objects stay in step and new ones wait', async () => {
  await source.createCrd(crd('widgets.example.com'));
  await source.create(widget('old'));
  const isOfShelf = ({ resources }: Json) => resources.includes('secrets');
  const keys = { resources: ['widgets.example.com'], readiness: { atAudit: false } };
  const { sync } = await leastPrivileged({ ...keys, standby: { live: ['widgets'] } }, (rule) =>
    isOfShelf(rule) ? [] : [rule],
  );
  await sync.inStep();
  await Promise.all([source.patch(widget('old'), { spec: { size: 2 } }), source.create(widget('new'))]);
  const shelving = sync.with({ standby: {} });
  const { status } = await shelving.once();
  expect(problems(status)).toEqual([expect.stringMatching(/default\/new .*cannot create .*kube-syncer-shelf/)]);
  expect((await target.get(widget('old'))).spec).toEqual({ size: 2 });
  expect(await target.find(widget('new'))).toBeUndefined();
  expect(await check(shelving)).toContainEqual(expect.stringMatching(/^problem \S+ default\/new: it is parked/));

  await syncBetween(source, target, { profile: 'standby', ...keys }, { store: sync.store }).inStep();
  expect(await target.list(ENTRIES)).toHaveLength(1);
  // Now that the shelf holds something, a sync that may not read it is not in step.
  expect(problems((await shelving.once()).status)).toContainEqual(expect.stringMatching(/forbids reading them/));
});
