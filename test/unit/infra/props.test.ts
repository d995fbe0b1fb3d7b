import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AttributeType, Table, TableEncryptionV2, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import { beforeAll, describe, expect, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { arn, evaluate, grantsOf } from '../../cluster/aws/template.ts';
import { buildFunctions, synth } from './synth.ts';

beforeAll(buildFunctions);

const sync = (name: string) => ({ name, source: { eks: 'prod' }, target: { secret: 'sim' } });
const syncer = (propsIn: (stack) => object) =>
  synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync('a'), sync('b')], ...propsIn(stack) }));
const variablesOf = (assembly, name) => evaluate(assembly).value(assembly.functionOf(name).Environment.Variables);
const ROLE = arn('iam', 'role/platform/syncer', '');

describe('by default', () => {
  let assembly;
  beforeAll(() => {
    assembly = syncer(() => ({ tableName: 'state' }));
  });

  test("the table is exactly the first release's, so that a redeploy cannot replace it", () => {
    expect(assembly.template.Resources.SyncerTableE1612428.Properties).toEqual({
      TableName: 'state',
      AttributeDefinitions: [{ AttributeName: 'key', AttributeType: 'S' }],
      KeySchema: [{ AttributeName: 'key', KeyType: 'HASH' }],
      BillingMode: 'PAY_PER_REQUEST',
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    });
  });

  test("the outputs and the alarms give the state by the table's ARN", () => {
    const { value } = evaluate(assembly);
    const state = `dynamodb://${arn('dynamodb', 'table/state')}`;
    expect(Object.values(value(assembly.template.Outputs))).toContainEqual({
      Description: 'For --state',
      Value: state,
    });
    const stale = value(assembly.all('AWS::CloudWatch::Alarm')).find(({ MetricName }) => MetricName === 'Staleness');
    expect(stale.AlarmDescription).toContain(`--state ${state} --sync a`);
  });

  test("throttles, dropped events and the failure queue's arrivals have alarms", () => {
    const alarms = assembly.all('AWS::CloudWatch::Alarm').filter(({ Namespace }) => Namespace.startsWith('AWS/'));
    const ofFunction = ['Errors', 'Throttles', 'AsyncEventsDropped'];
    expect(alarms.map(({ MetricName }) => MetricName)).toEqual([...ofFunction, ...ofFunction, 'NumberOfMessagesSent']);
  });

  test('the dispatcher has the processor share for a cold tick, and no heap flag that Lambda would override', () => {
    expect(assembly.functionOf('Dispatcher').MemorySize).toBe(1024);
    expect(variablesOf(assembly, 'Worker')).toEqual({ KUBE_SYNCER_TABLE: 'state' });
  });
});

test('the role name, deletion protection, reserved concurrency and tracing reach the template', () => {
  const props = { roleName: 'syncer', deletionProtection: true, reservedConcurrency: 3, tracing: Tracing.ACTIVE };
  const assembly = syncer(() => props);
  expect(assembly.all('AWS::IAM::Role').filter(({ RoleName }) => RoleName)).toMatchObject([
    { id: assembly.functionOf('Worker').Role['Fn::GetAtt'][0], RoleName: 'syncer' },
  ]);
  expect(assembly.all('AWS::DynamoDB::Table')).toMatchObject([{ DeletionProtectionEnabled: true }]);
  expect(assembly.all('AWS::Lambda::Function')).toMatchObject(
    [3, 2].map((count) => ({ ReservedConcurrentExecutions: count, TracingConfig: { Mode: 'Active' } })),
  );
  expect(assembly.warnings).toEqual([expect.stringContaining('these syncs can need 4 workers at once')]);
});

test.each([true, false])('an existing role is who the clusters see (mutable: %s)', (mutable) => {
  const assembly = syncer((stack) => ({ role: Role.fromRoleArn(stack, 'R', ROLE, { mutable }), accessEntries: true }));
  expect(assembly.functionOf('Worker').Role).toBe(ROLE);
  expect(assembly.all('AWS::EKS::AccessEntry')).toMatchObject([{ PrincipalArn: ROLE }]);
  const added = assembly.all('AWS::IAM::Policy').filter(({ Roles }) => Roles.includes('syncer'));
  expect(JSON.stringify(added).includes('eks:DescribeCluster')).toBe(mutable);
});

test('an existing global table is used through its replica here, with its key', () => {
  const assembly = syncer((stack) => ({
    table: new TableV2(stack, 'Global', {
      partitionKey: { name: 'key', type: AttributeType.STRING },
      replicas: [{ region: 'us-west-2' }],
      encryption: TableEncryptionV2.customerManagedKey(new Key(stack, 'Key'), {
        'us-west-2': arn('kms', 'key/west', 'us-west-2'),
      }),
    }),
  }));
  expect(assembly.all('AWS::DynamoDB::Table')).toEqual([]);
  const [{ id }] = assembly.all('AWS::DynamoDB::GlobalTable');
  for (const name of ['Dispatcher', 'Worker']) {
    expect(variablesOf(assembly, name).KUBE_SYNCER_TABLE).toBe(id);
    const actions = grantsOf(assembly, assembly.functionOf(name).Role['Fn::GetAtt'][0]).map(({ action }) => action);
    expect(actions).toEqual(expect.arrayContaining(['dynamodb:GetItem', 'dynamodb:PutItem', 'kms:Decrypt']));
  }
});

test('an existing table in another region is reached by its ARN, and names the metrics by its name', () => {
  const far = arn('dynamodb', 'table/shared', 'us-west-2');
  const assembly = syncer((stack) => ({ table: Table.fromTableArn(stack, 'T', far) }));
  expect(variablesOf(assembly, 'Worker').KUBE_SYNCER_TABLE).toBe(far);
  expect(assembly.all('AWS::CloudWatch::Alarm')[0].Dimensions).toContainEqual({ Name: 'service', Value: 'shared' });
});

test.each([
  [{ a: false }, ['b'], ['a']],
  [false, [], ['a', 'b']],
])('syncAlarms: %j leaves alarms for %j', (syncAlarms, alarmed, unwatched) => {
  const assembly = syncer(() => ({ syncAlarms }));
  const dimensions = assembly.all('AWS::CloudWatch::Alarm').flatMap(({ Dimensions }) => Dimensions);
  expect([...new Set(dimensions.filter(({ Name }) => Name === 'sync').map(({ Value }) => Value))]).toEqual(alarmed);
  const config = JSON.parse(readFileSync(join(assembly.folderOf('Dispatcher'), 'config.json'), 'utf8'));
  expect(config.unwatched).toEqual(unwatched);
});

test.each([
  [(stack) => ({ table: Table.fromTableName(stack, 'T', 'abc'), tableName: 'b' }), 'tableName: has no effect'],
  [(stack) => ({ role: Role.fromRoleArn(stack, 'R', ROLE), roleName: 'b' }), 'roleName: has no effect'],
  [() => ({ syncAlarms: { c: false } }), 'syncAlarms.c: names no sync. To fix it, use one of a, b'],
])('refuses props that would be ignored (%#)', (propsIn, message) => {
  expect(() => syncer(propsIn)).toThrow(message);
});
