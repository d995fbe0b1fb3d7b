// The runbook of docs/failover.md from end to end, through the command line and with only the RBAC that it prints.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, syncOf } from '../cluster/cli/project.ts';
import { problems } from '../cluster/harness.ts';
import { binding, role } from '../cluster/profiles/builders.ts';
import { FAULTS, FAULTY, mendFaults, plantFaults, SECRET_VALUE, unreported } from '../cluster/readiness/faults.ts';
import { crd, deployment, eventually, type Json, namespace, SOURCE_CIDR, TARGET_CIDR, widget } from '../local/index.ts';
import { OPERATOR, Site } from './drill/site.ts';
import { deployTools, startPolicy } from './drill/tools.ts';

const blog = (spec: Json) => deployment('blog/posts', { metadata: { finalizers: ['example.com/archive'] }, spec });
const [web, legacy] = [deployment('shop/web'), deployment('shop/legacy')];
const isApp = (app: string) => !app.startsWith(`${FAULTY}/`);
const SLOWLY = { timeoutMs: 60_000, everyMs: 500 };

test('a standby takes over, first in part and then with its source dead, and fails back', async () => {
  const [east, west, { helm, applyServerSide }] = await Promise.all([
    Site.start(SOURCE_CIDR),
    Site.start(TARGET_CIDR),
    deployTools(),
  ]);
  [east.other, west.other] = [west, east];
  const scale = async ({ plane }: Site, each: Json, replicas: number) =>
    plane.patch(`${await plane.pathOf(each)}/scale`, { spec: { replicas } });

  // Production: a Helm release, a server-side apply, an operator with its custom workload, and the operator's webhook.
  const rules = [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['get', 'list', 'watch', 'update'] }];
  const subjects = [{ kind: 'ServiceAccount', namespace: 'ops', name: 'default' }];
  await east.plane.createCrd(crd('widgets.example.com'));
  await east.plane.createAll(['ops', 'shop', 'blog'].map((name) => namespace(name)));
  await east.plane.createAll(role('operator', { rules }), { ...binding('operator', 'operator'), subjects });
  await east.plane.createAll(deployment(OPERATOR), legacy, widget('shop/catalog', { spec: { size: 2 } }));
  await helm(east.plane, 'install', 'replicas=2,beta=true');
  await applyServerSide(east.plane, blog({ replicas: 2, minReadySeconds: 1 }));
  await east.untilRunning(['blog/posts', OPERATOR, 'shop/catalog', 'shop/legacy', 'shop/web']);
  const policy = await startPolicy(() => [east, west].some(({ running }) => running.includes(OPERATOR)));
  await east.plane.create(policy);
  const clusters = { source: east.plane, target: west.plane };
  await plantFaults(clusters);

  // Getting ready.
  const keys = { name: 'east-to-west', profile: 'standby', resources: ['default', 'widgets.example.com'] };
  const cli = project(syncOf(east.plane.user('alice'), west.plane.user('alice'), keys));
  async function succeeds(...args: string[]) {
    const { code, stdout, stderr } = await cli.run(...args);
    expect(code, `${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }
  async function grant(source: Site, target: Site, ...config: string[]) {
    for (const [side, { plane }] of Object.entries({ source, target }))
      await applyServerSide(plane, await succeeds('rbac', '--side', side, '--user', 'alice', ...config));
    await eventually(() => succeeds('doctor', ...config), SLOWLY);
  }
  const status = async (...config: string[]) => (await cli.json('status', ...config)).syncs[0];
  await grant(east, west);
  await cli.run('run', '--once');
  const faulty = await cli.json('readiness');
  expect([faulty.code, FAULTS.length, unreported(faulty.syncs[0].findings)]).toEqual([1, 10, []]);
  expect(JSON.stringify(faulty)).not.toContain(SECRET_VALUE);

  await mendFaults(clusters);
  await eventually(() => succeeds('run', '--once'), SLOWLY);
  const mended = await cli.json('readiness');
  expect(mended.syncs[0].findings.filter(({ severity }: Json) => severity === 'problem')).toEqual([]);
  expect([mended.code, mended.syncs[0].ready, unreported(mended.syncs[0].findings).length]).toEqual([0, true, 10]);
  expect(west.everRan).toEqual(new Set());

  // A planned move of one namespace, with the sync running.
  const worker = await cli.start('run');
  await eventually(async () => (await status()).phase === 'running', SLOWLY);
  await succeeds('pause');
  await scale(east, blog({}), 0);
  await east.untilRunning([], (app) => app === 'blog/posts');
  await succeeds('promote', '--yes', '--namespace', 'blog', '--wait');
  await succeeds('resume');
  await helm(east.plane, 'upgrade', 'replicas=3,beta=true');
  await eventually(async () => {
    expect((await west.plane.get(web)).metadata.annotations['kube-syncer/replicas']).toBe('3');
    expect(
      await west.plane.list('/api/v1/namespaces/shop/secrets?labelSelector=status%3Ddeployed,version%3D2'),
    ).toHaveLength(1);
  });
  expect([west.running, (await west.plane.get(blog({}))).spec.replicas]).toEqual([['blog/posts'], 2]);

  // The disaster.
  await east.die();
  const report = JSON.parse(await succeeds('promote', '--yes', '--wait', '--timeout', '1m', '--json'));
  expect(report).toMatchObject({ leftOut: [], recoverySeconds: expect.any(Number) });
  expect(report.stages.map(({ name }: Json) => name)).toEqual(['operators', 'workloads', 'webhooks']);
  expect(west.running.filter(isApp)).toEqual(['blog/posts', OPERATOR, 'shop/catalog', 'shop/legacy', 'shop/web']);
  expect((await worker.exited).code).toBe(2);
  const tooLarge = widget('shop/huge', { spec: { size: 10 } });
  const tryOut = async ({ plane }: Site) =>
    (await plane.raw('POST', `${await plane.collectionOf(tooLarge)}?dryRun=All`, tooLarge)).text;
  await eventually(async () => expect(await tryOut(west)).toContain('too large'));

  // Life goes on there, with the same tools.
  await helm(west.plane, 'upgrade', 'replicas=4,beta=false');
  await applyServerSide(west.plane, blog({ replicas: 1 }));
  await west.plane.delete(legacy);
  async function expectDeployed({ plane }: Site) {
    const [{ metadata, spec }, posts] = [await plane.get(web), await plane.get(blog({}))];
    expect([spec.replicas, spec.template.spec.containers[0].env, metadata.labels.beta]).toEqual([
      4,
      undefined,
      undefined,
    ]);
    expect([posts.spec.replicas, posts.spec.minReadySeconds, posts.metadata.finalizers]).toEqual([
      1,
      undefined,
      ['example.com/archive'],
    ]);
  }
  await expectDeployed(west);

  // Going back. The old cluster's machines stay off until the reverse sync has held all that they would run.
  writeFileSync(join(cli.cwd, 'back.yaml'), await succeeds('failback', '--sync', 'east-to-west'));
  const back = ['--config', 'back.yaml'];
  await east.recover();
  await grant(west, east, ...back);
  expect((await cli.run('run', '--once', ...back)).code).toBe(1);
  const held = await status(...back);
  expect(problems(held)).toEqual([expect.stringMatching(/^deployments.apps shop\/legacy held/)]);
  await eventually(async () => {
    const pods = await east.plane.list('/api/v1/pods');
    expect(pods.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name)).toEqual([]);
  });
  await east.startMachines();
  expect((await east.plane.get(legacy)).spec.replicas).toBe(0);
  await succeeds('approve', held.heldDigest, ...back);
  await succeeds('run', '--once', ...back);
  expect(await east.plane.find(legacy)).toBeUndefined();

  await succeeds('pause', ...back);
  await scale(west, deployment(OPERATOR), 0);
  await west.untilRunning([], (app) => app === OPERATOR);
  await eventually(async () => {
    for (const each of await west.plane.list('/apis/apps/v1/deployments')) await scale(west, each, 0);
    expect(west.running).toEqual([]);
  }, SLOWLY);
  await succeeds('promote', '--yes', '--wait', '--timeout', '1m', ...back);
  await east.untilRunning(['blog/posts', OPERATOR, 'shop/catalog', 'shop/web'], isApp);
  await expectDeployed(east);
  await eventually(async () => expect(await tryOut(east)).toContain('too large'));
  await helm(east.plane, 'upgrade', 'replicas=2,beta=true');

  expect([...west.everRan].sort()).toEqual(
    [...east.everRan].filter((app) => isApp(app) || west.everRan.has(app)).sort(),
  );
  expect([...east.overlaps, ...west.overlaps]).toEqual([]);
});
