import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, CfnParameter, RemovalPolicy, SecretValue, Stack } from 'aws-cdk-lib';
import { Port, SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { arn, evaluate, grantsOf } from '../../cluster/aws/template.ts';
import { tempDir } from '../../local/index.ts';
import { buildFunctions, run, synth } from './synth.ts';

const sync = { name: 'prod-to-sim', source: { eks: 'prod' }, target: { eks: 'sim' }, allowLiveTarget: true };
const ROLE = 'arn:aws:iam::444455556666:role/reader';
const syncer = (props = {}) => synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync], ...props }));
const construct = (props) =>
  new KubeSyncer(new Stack(new App({ outdir: tempDir() })), 'Syncer', { syncs: [sync], ...props });
const parameter = (stack, id, value) => new CfnParameter(stack, id, { default: value }).valueAsString;
const workerGrants = (assembly) => grantsOf(assembly, assembly.functionOf('Worker').Role['Fn::GetAtt'][0]);
const vpcOf = (stack) =>
  Vpc.fromVpcAttributes(stack, 'Vpc', {
    vpcId: 'vpc-0123456789abcdef0',
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-0123456789abcdef0'],
    privateSubnetRouteTableIds: ['rtb-0123456789abcdef0'],
  });

beforeAll(buildFunctions);

describe('by default', () => {
  let assembly;
  beforeAll(() => {
    assembly = syncer();
  });

  test('the table is retained once deployed, and backed up, under an id and key that no release may change', () => {
    expect(assembly.all('AWS::DynamoDB::Table')).toMatchObject([
      {
        id: 'SyncerTableE1612428',
        DeletionPolicy: 'RetainExceptOnCreate',
        UpdateReplacePolicy: 'Retain',
        KeySchema: [{ AttributeName: 'key', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'key', AttributeType: 'S' }],
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
    ]);
  });

  test("the worker's role keeps its id, since clusters and trust policies name it", () => {
    expect(assembly.functionOf('Worker').Role['Fn::GetAtt'][0]).toBe('SyncerWorkerRole8BB42287');
  });

  test('the two functions run on Node 24 and arm64, and the worker outlasts its window', () => {
    const runtime = { Runtime: 'nodejs24.x', Architectures: ['arm64'] };
    expect(assembly.all('AWS::Lambda::Function')).toMatchObject([runtime, runtime]);
    expect(assembly.functionOf('Worker').Timeout).toBe(610);
    expect(assembly.warnings).toEqual([]);
  });

  test('nothing is retried or kept waiting, and each failure goes to the queue', () => {
    const queue = { 'Fn::GetAtt': [assembly.all('AWS::SQS::Queue')[0].id, 'Arn'] };
    const settings = {
      MaximumRetryAttempts: 0,
      MaximumEventAgeInSeconds: 60,
      DestinationConfig: { OnFailure: { Destination: queue } },
    };
    expect(assembly.all('AWS::Lambda::EventInvokeConfig')).toMatchObject([settings, settings]);
    expect(assembly.all('AWS::Scheduler::Schedule')).toMatchObject([
      {
        ScheduleExpression: 'rate(1 minute)',
        Target: { RetryPolicy: { MaximumRetryAttempts: 0 }, DeadLetterConfig: { Arn: queue } },
      },
    ]);
  });

  test.each(['Dispatcher', 'Worker'])("each of the %s's lazy chunks loads with no package installed", async (name) => {
    const cwd = assembly.folderOf(name);
    const chunks = readdirSync(cwd).filter((file) => file.endsWith('.mjs'));
    expect(chunks.length).toBeGreaterThan(1);
    const program = chunks.map((file) => `import './${file}';`).join('');
    expect(await run(process.execPath, ['--input-type=module', '--eval', program], { cwd })).toMatchObject({
      stderr: '',
    });
  });

  test('IAM has no wildcard', () => {
    expect(JSON.stringify(assembly.all('AWS::IAM::Policy')).replace(/"announced:\*"/g, '')).not.toContain('*');
  });

  test("the error alarms look back past two whole windows, since Lambda dates an error by its invocation's start", () => {
    const alarms = assembly.all('AWS::CloudWatch::Alarm').filter(({ MetricName }) => MetricName === 'Errors');
    expect(alarms.map(({ Period, EvaluationPeriods }) => Period * EvaluationPeriods > 2 * 900)).toEqual([true, true]);
  });

  test('a new staleness alarm, which has no data yet, does not go off', () => {
    const stale = assembly.all('AWS::CloudWatch::Alarm').find(({ MetricName }) => MetricName === 'Staleness');
    expect(stale).toMatchObject({ TreatMissingData: 'missing', Threshold: 300, Period: 60 });
  });
});

describe('with every option', () => {
  let assembly;
  let violations;
  beforeAll(() => {
    assembly = synth(
      (stack) => {
        const vpc = vpcOf(stack);
        const key = new Key(stack, 'Key', { enableKeyRotation: true });
        const bucket = new Bucket(stack, 'Bucket');
        const secret = Secret.fromSecretNameV2(stack, 'Kubeconfig', 'sim');
        const syncer = new KubeSyncer(stack, 'Syncer', {
          syncs: [
            { ...sync, window: '1h', record: { s3: bucket.s3UrlForObject('prod') } },
            { name: 'back', source: { eks: 'sim' }, target: { secret: secret.secretArn }, mode: 'catch-up' },
            {
              ...sync,
              name: 'far',
              source: { eks: 'far', roleArn: ROLE },
              target: { eks: 'west', region: 'us-west-2' },
            },
          ],
          schedule: '17m',
          memorySize: 1769,
          tracing: Tracing.ACTIVE,
          vpc,
          accessEntries: true,
          encryptionKey: key,
          alarmTopic: new Topic(stack, 'Topic', { enforceSSL: true, masterKey: key }),
          eventBus: new EventBus(stack, 'Bus'),
          removalPolicy: RemovalPolicy.DESTROY,
        });
        syncer.connections.allowTo(new SecurityGroup(stack, 'Endpoint', { vpc }), Port.HTTPS);
        Key.fromKeyArn(stack, 'SecretKey', arn('kms', 'key/other')).grantDecrypt(syncer);
        new KubeSyncer(stack, 'Second', { syncs: [sync] });
        violations = new AwsSolutionsChecks(stack).validateScope(stack).violations;
      },
      { validated: true },
    );
  });

  test('cdk-nag finds fault only with the bucket that the test made', () => {
    const found = violations.flatMap(({ ruleName, violatingResources }) =>
      violatingResources.map(({ constructPath }) => `${constructPath} ${ruleName}`),
    );
    expect(found.sort()).toEqual(['Stack/Bucket/Resource AwsSolutions-S1', 'Stack/Bucket/Resource AwsSolutions-S10']);
  });

  test('two instances fit in one stack, and the table keeps its id', () => {
    expect(assembly.all('AWS::DynamoDB::Table').map(({ id }) => id)).toEqual([
      'SyncerTableE1612428',
      expect.stringMatching(/^Second/),
    ]);
  });

  test('only the worker joins the VPC, and connections and grants apply to it', () => {
    const { VpcConfig, MemorySize, Timeout } = assembly.functionOf('Worker');
    expect({ MemorySize, Timeout }).toEqual({ MemorySize: 1769, Timeout: 900 });
    expect(assembly.functionOf('Dispatcher').VpcConfig).toBeUndefined();
    expect(assembly.all('AWS::EC2::SecurityGroupIngress')).toMatchObject([
      { ToPort: 443, SourceSecurityGroupId: VpcConfig.SecurityGroupIds[0] },
    ]);
    expect(workerGrants(assembly).some((grant) => grant.statement.Resource === arn('kms', 'key/other'))).toBe(true);
  });

  test('each cluster that the worker signs in to directly gets one access entry', () => {
    expect(assembly.all('AWS::EKS::AccessEntry')).toMatchObject([
      { ClusterName: 'prod', KubernetesGroups: ['kube-syncer-source'] },
      { ClusterName: 'sim', KubernetesGroups: ['kube-syncer-source', 'kube-syncer-target'] },
    ]);
    const entries = assembly.all('AWS::EKS::AccessEntry').map(({ id }) => id);
    expect(assembly.functionOf('Worker').DependsOn).toEqual(expect.arrayContaining(entries));
  });

  test('settings that will not do what they seem to are warned of', () => {
    expect(assembly.warnings.filter((text) => text.includes('[ack: kube-syncer:'))).toEqual([
      expect.stringContaining('sync prod-to-sim: Lambda ends a window after 15 minutes'),
      expect.stringContaining('sync prod-to-sim: a window shorter than two ticks'),
      expect.stringContaining('sync far: a window shorter than two ticks'),
      expect.stringContaining("sync far: its target is not in the stack's region"),
    ]);
  });

  test('the key encrypts the table, the queue and the logs, and lets the logs use it', () => {
    const [{ id, KeyPolicy }] = assembly.all('AWS::KMS::Key');
    const key = { 'Fn::GetAtt': [id, 'Arn'] };
    expect(assembly.all('AWS::DynamoDB::Table')[0].SSESpecification.KMSMasterKeyId).toEqual(key);
    expect(assembly.all('AWS::SQS::Queue')[0].KmsMasterKeyId).toEqual(key);
    expect(assembly.all('AWS::Logs::LogGroup').slice(0, 2)).toMatchObject([{ KmsKeyId: key }, { KmsKeyId: key }]);
    expect(KeyPolicy.Statement.map(({ Principal }) => Principal.Service)).toContain('logs.us-east-1.amazonaws.com');
  });

  test.each(['Dispatcher', 'Worker'])('the %s may use the key through each service that it writes to', (name) => {
    const grants = grantsOf(assembly, assembly.functionOf(name).Role['Fn::GetAtt'][0]);
    const resource = evaluate(assembly).arnOf(assembly.all('AWS::KMS::Key')[0].id);
    const may = (action, service) => {
      const context = { 'kms:ViaService': `${service}.us-east-1.amazonaws.com` };
      return grants.some((grant) => grant.allows({ action, resource, context }));
    };
    expect(['dynamodb', 'sqs', 'logs', 's3'].map((each) => may('kms:Decrypt', each))).toEqual([
      true,
      true,
      true,
      false,
    ]);
    expect(['sqs', 'logs'].map((each) => may('kms:GenerateDataKey', each))).toEqual([true, true]);
  });

  test("CloudWatch is let through the topic's own policy and key", () => {
    const allowed = ({ Statement }) =>
      Statement.filter(({ Principal }) => Principal.Service === 'cloudwatch.amazonaws.com').flatMap(
        ({ Action }) => Action,
      );
    expect(allowed(assembly.all('AWS::SNS::TopicPolicy')[0].PolicyDocument)).toEqual(['sns:Publish']);
    expect(allowed(assembly.all('AWS::KMS::Key')[0].KeyPolicy)).toEqual(['kms:Decrypt', 'kms:GenerateDataKey*']);
  });

  test('the topic hears of a sync that stops reporting', () => {
    const stale = assembly.all('AWS::CloudWatch::Alarm').find(({ MetricName }) => MetricName === 'Staleness');
    expect(stale.InsufficientDataActions).toEqual([{ Ref: assembly.all('AWS::SNS::Topic')[0].id }]);
  });

  test("the dashboard's range has one unit", () => {
    const { DashboardBody } = evaluate(assembly).value(assembly.all('AWS::CloudWatch::Dashboard')[0]);
    expect(JSON.parse(DashboardBody).start).toBe('-PT4H');
  });

  test('every alarm tells the topic, and waits for whole ticks', () => {
    const topic = [{ Ref: assembly.all('AWS::SNS::Topic')[0].id }];
    const alarms = assembly.all('AWS::CloudWatch::Alarm').filter(({ id }) => id.startsWith('Syncer'));
    expect(alarms).toMatchObject(Array(16).fill({ AlarmActions: topic, OKActions: topic, Period: 1020 }));
  });
});

test('only a standby that checks itself gets an alarm on its readiness', () => {
  const standby = (name: string, more = {}) => ({
    name,
    source: sync.source,
    target: { eks: 'dr' },
    profile: 'standby',
    ...more,
  });
  const assembly = syncer({ syncs: [sync, standby('dr'), standby('quiet', { readiness: { atAudit: false } })] });
  const alarms = assembly.all('AWS::CloudWatch::Alarm').filter(({ MetricName }) => MetricName === 'ReadinessProblems');
  expect(alarms).toMatchObject([{ Threshold: 0, Dimensions: expect.arrayContaining([{ Name: 'sync', Value: 'dr' }]) }]);
});

test("a topic without a policy keeps SNS's default one", () => {
  const assembly = synth(
    (stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync], alarmTopic: new Topic(stack, 'Topic') }),
  );
  expect(assembly.all('AWS::SNS::TopicPolicy')).toEqual([]);
});

test('Lambda can read the code, whatever the umask of the synth', () => {
  const before = process.umask(0o077);
  onTestFinished(() => void process.umask(before));
  const folder = syncer().folderOf('Worker');
  expect(readdirSync(folder).filter((file) => !(statSync(join(folder, file)).mode & 0o004))).toEqual([]);
});

test("a key's alias is refused", () => {
  const encryptionKey = Alias.fromAliasName(new Stack(), 'Alias', 'alias/ops');
  expect(() => construct({ encryptionKey })).toThrow(/encryptionKey: it is an alias.*Key\.fromLookup/);
});

test('mode and window apply to each sync that sets none', () => {
  const own = { name: 'own', mode: 'continuous', window: '4m' };
  const assembly = syncer({ syncs: [sync, { ...sync, ...own }], mode: 'catch-up', window: '5m' });
  for (const name of ['Dispatcher', 'Worker']) {
    const { syncs } = JSON.parse(readFileSync(join(assembly.folderOf(name), 'config.json'), 'utf8'));
    expect(syncs).toMatchObject([{ mode: 'catch-up', window: '5m' }, own]);
  }
  expect(assembly.functionOf('Worker').Timeout).toBe(310);
  expect(() => construct({ mode: 'fast' })).toThrow('Syncer: mode: must be continuous or catch-up');
  expect(() => construct({ window: 10 })).toThrow('Syncer: window: must be a duration');
});

describe('tokens and size', () => {
  const withToken = (stack) =>
    new KubeSyncer(stack, 'Syncer', { syncs: [{ ...sync, source: { eks: parameter(stack, 'Name', 'prod') } }] });

  test('a token reaches the worker and IAM, and leaves the assets the same from synth to synth', () => {
    const [first, second] = [synth(withToken), synth(withToken)];
    const { Variables } = evaluate(first).value(first.functionOf('Worker').Environment);
    expect(JSON.parse(Variables.KUBE_SYNCER_VALUES)).toEqual({ 'prod-to-sim/source/eks': 'prod' });
    const describeProd = { action: 'eks:DescribeCluster', resource: arn('eks', 'cluster/prod') };
    expect(workerGrants(first).some((grant) => grant.allows(describeProd))).toBe(true);
    expect(second.template).toEqual(first.template);
  });

  test('200 syncs, each with a token, fit the environment and the stack', () => {
    const assembly = synth((stack) => {
      const secret = parameter(stack, 'Kubeconfig', arn('secretsmanager', 'secret:sim-AbCdEf'));
      const syncs = Array.from({ length: 200 }, (_, i) => ({ ...sync, name: `s${i}`, target: { secret } }));
      new KubeSyncer(stack, 'Syncer', { syncs });
    });
    const { value } = evaluate(assembly);
    expect(JSON.stringify(value(assembly.functionOf('Worker').Environment)).length).toBeLessThan(4096);
    expect(Object.keys(JSON.parse(value(assembly.all('AWS::SecretsManager::Secret')[0].SecretString)))).toHaveLength(
      200,
    );
    expect(assembly.all('AWS::CloudWatch::Alarm')).toHaveLength(10);
  });

  test("a secret's name with a token in it is granted by its ARN", () => {
    const assembly = synth((stack) => {
      const secret = `${parameter(stack, 'Stage', 'dev')}-kubeconfig`;
      new KubeSyncer(stack, 'Syncer', { syncs: [{ ...sync, target: { secret } }] });
    });
    const read = workerGrants(assembly).find(({ action }) => action === 'secretsmanager:GetSecretValue');
    expect(read?.statement.Resource).toBe(arn('secretsmanager', 'secret:dev-kubeconfig-??????'));
  });

  test("a secret's value is refused", () => {
    const url = `https://example.com/?key=${SecretValue.secretsManager('key').unsafeUnwrap()}`;
    expect(() => syncer({ syncs: [{ ...sync, source: { url } }] })).toThrow("source/url is a secret's value");
  });

  test('a module plugin is bundled with what it imports, and no local path is deployed', () => {
    const folder = tempDir('plug in é');
    writeFileSync(join(folder, 'rule.ts'), 'export const team: string = "payments";');
    writeFileSync(
      join(folder, 'plugin.ts'),
      'import { team } from "./rule.ts"; export default { select: () => team };',
    );
    const worker = syncer({ syncs: [{ ...sync, plugins: [{ module: join(folder, 'plugin.ts') }] }] }).folderOf(
      'Worker',
    );
    const config = readFileSync(join(worker, 'config.json'), 'utf8');
    expect(config).not.toContain(folder);
    expect(readFileSync(join(worker, JSON.parse(config).syncs[0].plugins[0].module), 'utf8')).toContain('payments');
    expect(readdirSync(worker)).toContain('THIRD-PARTY-LICENSES.txt');
  });
});

test.each([
  [{ source: { kubeconfig: 'prod.yaml' } }, /source\.kubeconfig: is a local file.*\{ eks: NAME \}.*\{ secret: ARN \}/],
  [{ target: { inCluster: true } }, /target\.inCluster: cannot be deployed/],
  [{ allowLiveTarget: undefined }, /target\.eks: is a cluster that can start Nodes.*allowLiveTarget: true/],
  [{ source: { file: 'dump.json' } }, /source\.file: is local/],
  [{ source: { url: 'https://me:hunter2@example.com/a' } }, /^(?!.*hunter2).*source\.url: holds a credential/],
  [{ source: { url: 'https://example.com/a?X-Amz-Signature=hunter2' } }, /^(?!.*hunter2).*url: holds a credential/],
  [{ target: { secret: 'users:\n- token: hunter2' } }, /^(?!.*hunter2).*is not a secret's ARN/],
  [{ plugins: [{ grpc: 'unix:/run/a.sock' }] }, /grpc: is a local socket/],
  [{ plugins: [{ grpc: 'a:1', tls: { cert: 'c.pem', key: 'k.pem' } }] }, /tls\.key: is a credential/],
  [{ plugins: [{ module: 'missing.ts' }] }, /missing\.ts: it cannot be bundled/],
  [{ name: new Stack().region }, /name: is needed at synth/],
  [{ resources: new Stack().notificationArns }, /resources: cannot be a token as a whole/],
  [{ select: { where: 'object.a ==' } }, /Syncer: syncs\[0\]\.select\.where: /],
  [{ profil: 'mirror' }, /Syncer: syncs\[0\]\.profil: is not a known key.*"profile"/],
])('refuses at synth: %j', (change, message) => {
  expect(() => construct({ syncs: [{ ...sync, ...change }] })).toThrow(message);
});

test.each(['30s', '90s', '2d'])('refuses the schedule %s', (schedule) => {
  expect(() => construct({ schedule })).toThrow('must be whole minutes, from 1m to 1d');
});
