import { join } from 'node:path';
import { CfnParameter } from 'aws-cdk-lib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { KubeSyncer } from '../../infra/index.ts';
import { deploy } from '../cluster/aws/deploy.ts';
import { arn, evaluate } from '../cluster/aws/template.ts';
import { startTokenWebhook } from '../cluster/aws/token-webhook.ts';
import { startServices } from '../local/aws-services.ts';
import {
  configMap,
  eventually,
  findNode,
  type Json,
  kubeconfigText,
  namespace,
  startPlane,
  useCluster,
} from '../local/index.ts';
import { ROOT } from '../local/root.ts';
import { buildFunctions, synth } from '../unit/infra/synth.ts';

const ROLE = 'arn:aws:iam::444455556666:role/reader';
const SECRET = arn('secretsmanager', 'secret:sim-AbCdEf');
const PLUGINS = join(ROOT, 'docs/examples/plugins');
/** Lambda does these itself, in the function's name. */
const DONE_BY_LAMBDA = ['logs:CreateLogStream', 'logs:PutLogEvents', 'sqs:SendMessage'];

const services = await startServices();
const webhook = await startTokenWebhook('prod', services.identities);
const plain = await useCluster('target');
let eks: Json;
let node24: string;

beforeAll(async () => {
  node24 = await findNode(24);
  [eks] = await Promise.all([startPlane({ flags: webhook.flags }), buildFunctions()]);
  services.clusters.prod = eks;
  services.secrets[SECRET] = kubeconfigText(plain);
}, 600_000);
beforeEach(() => eks.reset());
afterAll(() => Promise.all([eks?.stop(), webhook.stop(), services.stop()]));

const copying = (name: string) => ({
  name,
  profile: 'mirror' as const,
  resources: ['namespaces', 'configmaps'],
  select: { namespaces: [name] },
  target: { secret: SECRET },
});
const settings = (path: string, team = 'web') => configMap(path, { metadata: { labels: { team } }, data: { a: '1' } });

test("the template's bundles sync on Node 24, with exactly the permissions and metrics that it names", async () => {
  const assembly = synth((stack) => {
    const token = (id: string, value: string) => new CfnParameter(stack, id, { default: value }).valueAsString;
    const teams = { settings: { teams: ['web'] }, match: { resources: ['configmaps'] } };
    new KubeSyncer(stack, 'Syncer', {
      syncs: [
        {
          ...copying('near'),
          source: { eks: token('Cluster', 'prod') },
          plugins: [{ module: join(PLUGINS, 'module/teams.ts'), ...teams }],
          record: { s3: `s3://${token('Bucket', 'traces')}/near` },
        },
        {
          ...copying('far'),
          source: { eks: 'prod', roleArn: token('Role', ROLE) },
          plugins: [{ lambda: token('Plugin', arn('lambda', 'function:teams')), ...teams }],
          guard: { protect: ['configmaps'] },
        },
      ],
    });
  });
  const aws = await deploy(assembly, { node: node24, services });
  aws.lambda.functions.teams = { bundle: join(PLUGINS, 'lambda') };
  const names = ['near', 'far'];
  for (const name of names)
    await eks.createAll(namespace(name), settings(`${name}/a`), settings(`${name}/other`, 'db'));

  await aws.tick();
  for (const name of names) {
    await eventually(async () => expect((await plain.get(settings(`${name}/a`))).metadata.labels.origin).toBe(name));
    await eks.create(settings(`${name}/b`));
    await eventually(() => plain.get(settings(`${name}/b`)));
    expect(await plain.find(settings(`${name}/other`))).toBeUndefined();
  }
  await eks.delete(settings('far/a'));
  await eventually(async () => (await aws.tick()) && services.events.length > 0, { everyMs: 500 });
  await eventually(() => services.objects.size > 0);
  for (const name of names) await aws.operate(name, 'pause');
  await aws.lambda.idle();
  expect(aws.workers().map(({ outcome }) => outcome?.result?.ended)).toEqual(['paused', 'paused']);
  await aws.tick();

  expect(services.calls.filter(({ allowed }) => !allowed)).toEqual([]);
  const unused = Object.entries(aws.grants).flatMap(([name, grants]) =>
    grants
      .filter(({ used, action }) => !used && !DONE_BY_LAMBDA.includes(action))
      .map(({ action }) => `${name} ${action}`),
  );
  expect(unused).toEqual([]);

  const emitted = new Set(aws.metrics().map(({ namespace, name, dimensions }) => idOf(namespace, name, dimensions)));
  const named = metricsNamedBy(assembly).filter((id) => !id.startsWith('AWS/'));
  expect(new Set(named)).toEqual(emitted);
  expect(emitted.size).toBe(14);
  const stray = aws.lambda.invocations.flatMap(({ logs }) => logs).filter((line) => !line.startsWith('{'));
  expect(stray).toEqual([]);
});

test('a window outlives the EKS token that it began with, and sends none that has expired', async () => {
  services.roleLifeMs = 5000;
  // The role is for the target, where each change needs a request of its own.
  const sync = {
    ...copying('shop'),
    source: { secret: SECRET },
    target: { eks: 'prod', roleArn: ROLE },
    allowLiveTarget: true,
  };
  const assembly = synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync] }));
  const aws = await deploy(assembly, { node: node24, services });
  await plain.createAll(namespace('shop'), settings('shop/a'));
  await aws.tick();
  await eventually(() => eks.get(settings('shop/a')));
  const [tokens, expiry] = [webhook.accepted.size, Date.now() + services.roleLifeMs];
  await eventually(() => Date.now() > expiry);

  await plain.create(settings('shop/b'));
  await eventually(() => eks.get(settings('shop/b')));
  expect(webhook.accepted.size).toBeGreaterThan(tokens);
  expect(webhook.refused).toEqual([]);
  expect(aws.lines().filter(({ message }) => message === 'window started')).toHaveLength(1);
});

test('the API server refuses a token that was signed for another cluster', async () => {
  services.clusters.other = eks;
  const sync = { ...copying('shop'), source: { eks: 'other' } };
  const aws = await deploy(
    synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync] })),
    { services },
  );
  expect((await aws.round()).error.errorMessage).toMatch(
    /401.*give the worker's role an access entry in EKS cluster other/,
  );
  expect(webhook.refused.splice(0)).toContain('wrong signature');
});

function idOf(namespace: string, name: string, dimensions: object) {
  return [
    namespace,
    name,
    ...Object.entries(dimensions)
      .map((pair) => pair.join('='))
      .sort(),
  ].join(' ');
}

function metricsNamedBy(assembly) {
  const { value } = evaluate(assembly);
  const alarms = value(assembly.all('AWS::CloudWatch::Alarm')).map(({ Namespace, MetricName, Dimensions }) =>
    idOf(Namespace, MetricName, Object.fromEntries(Dimensions.map(({ Name, Value }) => [Name, Value]))),
  );
  const { widgets } = JSON.parse(value(assembly.all('AWS::CloudWatch::Dashboard')[0].DashboardBody));
  const lines = widgets.flatMap(({ properties }) => properties.metrics ?? []);
  const graphed = lines.map(([namespace, name, ...rest]) => {
    const pairs = rest.flatMap((key, index) =>
      index % 2 === 0 && typeof key === 'string' ? [[key, rest[index + 1]]] : [],
    );
    return idOf(namespace, name, Object.fromEntries(pairs));
  });
  return [...alarms, ...graphed];
}
