import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter } from 'aws-cdk-lib';
import { beforeAll, expect, test } from 'vitest';
import { KubeSyncer } from '../../infra/index.ts';
import { deploy } from '../cluster/aws/deploy.ts';
import { arn } from '../cluster/aws/template.ts';
import {
  differences,
  eventually,
  forThisTest,
  kubeconfigText,
  namespaceForPods,
  node,
  pod,
  startProxy,
  useClusters,
  watchForRegressions,
} from '../local/index.ts';
import { buildFunctions, synth } from '../unit/infra/synth.ts';

const { source, target } = await useClusters();
beforeAll(buildFunctions);

const clusters = { source: { secret: 'source' }, target: { secret: 'target' } };
const web = (name: string, labels = {}) => pod(`shop/${name}`, { metadata: { labels }, spec: { nodeName: 'n1' } });

async function deployed(settings = {}, { schedule = '1m' } = {}) {
  await source.createNode(node('n1'));
  await source.createAll(namespaceForPods('shop'), web('a'), web('b'));
  const syncs = [{ name: 'main', ...clusters, mode: 'catch-up', ...settings }];
  const assembly = synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs, dashboard: false }));
  // Scheduler cannot tick faster than a minute, but a test can.
  const config = join(assembly.folderOf('Dispatcher'), 'config.json');
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, 'utf8')), schedule }));
  const aws = await deploy(assembly);
  aws.services.secrets = { source: kubeconfigText(source), target: kubeconfigText(target) };
  const readings = (name: string) =>
    aws
      .metrics()
      .filter((each) => each.name === name)
      .map(({ value }) => value);
  return { ...aws, readings };
}

const inStep = () => eventually(async () => expect(await differences(source, target)).toEqual([]));
const hasStarted = (worker) => eventually(() => worker.logs.some((line) => line.includes('window started')));

test('a later window brings edits and deletes without listing, and an idle one writes nothing', async () => {
  const aws = await deployed();
  expect(await aws.round()).toMatchObject({ result: { ended: 'caught-up' } });
  expect(await differences(source, target)).toEqual([]);

  await source.patch(web('a'), { metadata: { labels: { edited: 'yes' } } });
  await source.delete(web('b'), { gracePeriodSeconds: 0 });
  expect(await aws.round()).toMatchObject({ result: { lists: 0, counts: { updated: 1, deleted: 1 } } });
  expect(await differences(source, target)).toEqual([]);

  const before = await target.writes();
  expect(await aws.round()).toMatchObject({ result: { ended: 'caught-up', lists: 0 } });
  expect(await target.writes()).toBe(before);
});

test('of two workers started together only one writes, and it ends before its invocation does', async () => {
  const aws = await deployed({ mode: 'continuous' });
  aws.lambda.functions[aws.worker].timeoutMs = 16_000;
  const before = await target.writes({ resource: 'pods' });
  const outcomes = await Promise.all([1, 2].map(() => aws.lambda.invoke(aws.worker, { sync: 'main' }).done));
  expect(outcomes.map(({ result }) => result?.ended).sort()).toEqual(['busy', 'deadline']);
  expect((await target.writes({ resource: 'pods' })) - before).toBe(2);
  expect(await differences(source, target)).toEqual([]);
});

test('a successor takes over under churn without listing, and a pause ends it and leaves it to go stale', async () => {
  const aws = await deployed({ mode: 'continuous', window: '36s' }, { schedule: '12s' });
  await aws.tick();
  await hasStarted(aws.workers()[0]);
  expect((await aws.tick()).result).toEqual({ started: [] });
  await inStep();

  const watch = await watchForRegressions(target, '/api/v1/pods');
  let edits = 0;
  await eventually(
    async () => {
      await source.patch(web('a'), { metadata: { labels: { edit: String(++edits) } } });
      if (aws.workers().length < 2) await aws.tick();
      return aws.workers()[0].outcome !== undefined;
    },
    { everyMs: 200 },
  );
  const [first, second] = aws.workers();
  expect(first.outcome?.result.ended).toBe('handover');
  await hasStarted(second);
  await source.create(web('c'));
  await inStep();
  await watch.stop();
  expect(watch.regressions).toEqual([]);

  await aws.operate('main', 'pause');
  expect((await second.done).result).toMatchObject({ ended: 'paused', lists: 0 });
  const paused = Date.now();
  await eventually(
    async () => {
      expect((await aws.tick()).result).toEqual({ started: [] });
      return Date.now() - paused > 2000;
    },
    { everyMs: 500 },
  );
  expect(aws.readings('Staleness').at(-1)).toBeGreaterThanOrEqual(2);
});

test('a resync is carried out within the running invocation', async () => {
  const aws = await deployed({ mode: 'continuous' });
  await aws.tick();
  await inStep();
  await aws.operate('main', 'resync');
  await eventually(() => aws.lines().filter(({ message }) => message === 'window started').length === 2);
  await source.create(web('c'));
  await inStep();
  expect(aws.workers()).toHaveLength(1);
});

test('each change of condition is announced once: failing, holding, stopped and recovered', async () => {
  const aws = await deployed({ guard: { protect: ['pods'] } });
  const announced = async () => {
    const before = aws.services.events.length;
    // A tick reports what the round before it left.
    await aws.round();
    await aws.round();
    return aws.services.events.slice(before);
  };
  expect(await announced()).toEqual([]);

  aws.services.secrets.target = kubeconfigText({ url: target.url, ca: target.ca, token: 'hunter2' });
  expect(await announced()).toMatchObject([
    {
      Source: 'kube-syncer',
      DetailType: 'Sync Failing',
      Detail: { sync: 'main', cause: expect.stringContaining('401') },
    },
  ]);
  expect(aws.workers().at(-1)?.outcome?.ended).toBe('threw');
  expect(aws.readings('Errors')).toContain(1);
  expect(JSON.stringify([aws.lines(), aws.services.events, await aws.table('Scan')])).not.toContain('hunter2');

  aws.services.secrets.target = kubeconfigText(target);
  await source.delete(web('b'), { gracePeriodSeconds: 0 });
  const [holding, ...more] = await announced();
  expect([holding, ...more]).toMatchObject([{ DetailType: 'Sync Holding Deletes', Detail: { heldCount: 1 } }]);
  expect(aws.readings('Held').at(-1)).toBe(1);

  await aws.operate('main', 'approve', holding.Detail.heldDigest);
  expect(await announced()).toMatchObject([{ DetailType: 'Sync Recovered' }]);

  const key = { key: { S: 'main/checkpoint' } };
  const rememberSource = async (sourceId: string) => {
    const { Item } = await aws.table('GetItem', { Key: key });
    const value = { S: JSON.stringify({ ...JSON.parse(Item.value.S), sourceId }) };
    await aws.table('PutItem', { Item: { ...Item, value } });
    return JSON.parse(Item.value.S).sourceId;
  };
  const realSource = await rememberSource('another');
  expect(await announced()).toMatchObject([{ DetailType: 'Sync Stopped' }]);
  // Each tick's worker looks whether the mistake has been corrected. Until it is, nothing is written or announced.
  const writes = await target.writes();
  expect(await announced()).toEqual([]);
  expect(await target.writes()).toBe(writes);
  await rememberSource(realSource);
  expect(await announced()).toMatchObject([{ DetailType: 'Sync Recovered' }]);
});

test('a resource that is forbidden is announced as failing, and as recovered only once it is read again', async () => {
  const aws = await deployed();
  const proxy = await forThisTest(startProxy(source));
  aws.services.secrets.source = kubeconfigText(proxy);
  const forbidden = proxy.on({ path: '/services' }, { status: 403 });
  await aws.round();
  forbidden.remove();
  await aws.round();
  expect(aws.services.events).toMatchObject([
    { DetailType: 'Sync Failing', Detail: { cause: expect.stringMatching(/^services: the source forbids/) } },
  ]);
  await aws.round();
  expect(aws.services.events.map(({ DetailType }) => DetailType)).toEqual(['Sync Failing', 'Sync Recovered']);
});

test('a sync that has never reached its cluster says why, and grows stale', async () => {
  const aws = await deployed({ target: { secret: 'missing' } });
  await aws.round();
  await aws.round();
  expect(aws.services.events).toMatchObject([
    { DetailType: 'Sync Failing', Detail: { cause: expect.stringContaining('secret missing: AWS does not know it') } },
  ]);
  await eventually(async () => (await aws.round()) && aws.readings('Staleness').at(-1) >= 1, { everyMs: 300 });
});

test('one tick starts 50 syncs, although one has a corrupt checkpoint; an event starts the one it names', async () => {
  const names = Array.from({ length: 51 }, (_, i) => `s${i}`);
  const assembly = synth((stack) => {
    const secret = new CfnParameter(stack, 'Source', { default: arn('secretsmanager', 'secret:a') }).valueAsString;
    new KubeSyncer(stack, 'Syncer', { syncs: names.map((name) => ({ name, ...clusters, source: { secret } })) });
  });
  const aws = await deploy(assembly);
  const orders = await aws.interceptWorkers();
  await aws.table('PutItem', { Item: { key: { S: 's0/checkpoint' }, value: { S: '{' }, token: { S: 't' } } });

  expect((await aws.tick()).error?.errorMessage).toMatch(/^1 of 51 syncs failed. s0: .*corrupt/);
  expect(orders.map(({ sync }) => sync).sort()).toEqual(names.slice(1).sort());
  const overall = aws.metrics().filter(({ dimensions }) => !dimensions.sync);
  expect(overall.map(({ name }) => name)).toEqual(['Parked', 'Held']);

  expect((await aws.tick({ sync: 's7' })).result).toEqual({ started: ['s7'] });
  expect((await aws.tick({ sync: 'nope' })).error?.errorMessage).toContain('this deployment has no such sync');

  // So many tokens travel in a secret.
  aws.services.secrets[arn('secretsmanager', 'secret:a')] = kubeconfigText(source);
  aws.services.secrets.target = kubeconfigText(target);
  await hasStarted(aws.lambda.invoke(aws.worker, orders.at(-1)));
});
