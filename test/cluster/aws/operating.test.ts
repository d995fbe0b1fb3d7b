import { CfnParameter } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { beforeAll, expect, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { configMap, eventually, kubeconfigText, namespace, runCli, useClusters } from '../../local/index.ts';
import { buildFunctions, synth } from '../../unit/infra/synth.ts';
import { deploy } from './deploy.ts';
import { arn, evaluate } from './template.ts';

const { source, target } = await useClusters();
beforeAll(buildFunctions);

const mirror = (name: string, keys = {}) => ({
  name,
  source: { secret: 'source' },
  target: { secret: 'target' },
  profile: 'mirror' as const,
  resources: ['namespaces', 'configmaps'],
  ...keys,
});
const secrets = () => ({ source: kubeconfigText(source), target: kubeconfigText(target) });

test('after a deployment that changes a sync, or only a token in it, the next tick ends the old worker', async () => {
  const release = (excluded: string, keys = {}) =>
    synth((stack) => {
      const token = new CfnParameter(stack, 'Excluded', { default: excluded }).valueAsString;
      const select = { namespaces: ['shop', 'pay'], excludeNamespaces: [token] };
      new KubeSyncer(stack, 'Syncer', { syncs: [mirror('main', { select, ...keys })] });
    });
  const aws = await deploy(release('none'));
  aws.services.secrets = secrets();
  await source.createAll(namespace('shop'), namespace('pay'), configMap('pay/card'));
  await aws.tick();
  await eventually(() => target.get(configMap('pay/card')));

  for (const next of [release('pay'), release('pay', { redact: true })]) {
    expect((await aws.tick()).result).toEqual({ started: [] });
    const old = aws.workers().at(-1);
    aws.update(next);
    expect((await aws.tick()).result).toEqual({ started: ['main'] });
    expect((await old?.done)?.result.ended).toBe('handover');
    await eventually(
      () =>
        aws
          .workers()
          .at(-1)
          ?.logs.some((line) => line.includes('window started')) ?? false,
    );
    await eventually(async () => expect(await target.find(configMap('pay/card'))).toBeUndefined());
  }

  // The last worker would go on copying what is now excluded.
  const old = aws.workers().at(-1);
  aws.update(release('shop', { source: { secret: 'missing' } }));
  expect((await aws.tick()).result).toEqual({ started: ['main'] });
  expect((await aws.workers().at(-1)?.done)?.ended).toBe('threw');
  expect(await eventually(() => old?.outcome ?? false)).toMatchObject({ result: { ended: 'handover' } });
  await aws.tick();
  expect(aws.services.events).toMatchObject([{ Detail: { cause: expect.stringContaining('secret missing') } }]);
});

test('doctor --deployed finds what locks out the worker alone, from a shell in another region', async () => {
  const assembly = synth((stack) => {
    const eventBus = EventBus.fromEventBusArn(stack, 'Bus', arn('events', 'event-bus/ops', 'eu-west-1'));
    const syncs = [
      mirror('well', { record: { s3: 's3://traces/well' } }),
      mirror('locked', { target: { secret: 'other' } }),
    ];
    new KubeSyncer(stack, 'Syncer', { syncs, eventBus });
  });
  const aws = await deploy(assembly);
  aws.services.secrets = { ...secrets(), other: kubeconfigText(target) };
  const { may } = aws.services.identities.get('Worker');
  aws.services.identities.get('Worker').may = (call) => !call.resource.includes('secret:other') && may(call);
  const outputs = Object.values(evaluate(assembly).value(assembly.template.Outputs)).map(({ Value }) => Value);
  const [state, worker] = ['dynamodb://', ':function:'].map((part) => outputs.find((each) => each.includes(part)));
  const env = { AWS_ENDPOINT_URL: aws.services.url, AWS_REGION: 'ap-south-1' };
  const doctor = (...args: string[]) => runCli(['doctor', '--deployed', ...args], { env });

  expect(await doctor('--state', state)).toMatchObject({ code: 2, stderr: expect.stringContaining('first tick') });
  const alone = await doctor(worker, '--sync', 'well');
  expect(alone).toMatchObject({ code: 0, stdout: expect.stringMatching(/traces.well can be listed.*No problems/s) });
  expect((await aws.table('Scan')).Items).toEqual([]);

  await aws.tick();
  const { code, stdout } = await doctor('--state', state, '--json');
  expect(code).toBe(1);
  expect(JSON.parse(stdout).checks.filter(({ result }) => result === 'problem')).toMatchObject([
    { sync: 'locked', check: 'target', remedy: expect.stringContaining('allow secretsmanager:GetSecretValue') },
  ]);
  expect(await doctor(worker, '--sync', 'new')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('not deployed'),
  });

  // The bus is in a third region.
  await aws.workers().find(({ event }) => event.sync === 'locked')?.done;
  expect((await aws.tick()).error).toBeUndefined();
  expect(aws.services.events).toMatchObject([{ DetailType: 'Sync Failing', Detail: { sync: 'locked' } }]);
});

test('ticks for 50 syncs share a few connections', async () => {
  const syncs = Array.from({ length: 50 }, (_, index) => mirror(`s${index}`));
  const aws = await deploy(synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs })));
  await aws.interceptWorkers();
  let connections = 0;
  aws.services.server.on('connection', () => connections++);
  expect((await aws.tick()).result.started).toHaveLength(50);
  expect((await aws.tick()).result.started).toHaveLength(50);
  expect(connections).toBeLessThanOrEqual(24);
});
