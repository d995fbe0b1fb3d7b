import { rmSync } from 'node:fs';
import { Arn, ArnFormat, Duration, Resource, Stack, Validations } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { type IRole, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import {
  Architecture,
  Code,
  type FunctionOptions,
  Function as LambdaFunction,
  Runtime,
  Tracing,
} from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { SyncError } from '../lib/base/errors.ts';
import { ENV } from '../lib/lambda/contract.ts';
import { assemble } from './assets.ts';
import type { FunctionName } from './bundles.ts';
import type { Deployable } from './deployable.ts';
import { allow, allowKey, excuseWildcard } from './grants.ts';
import { DEFAULT_REMOVAL_POLICY, type KubeSyncerProps } from './props.ts';

export interface SyncFunctionProps
  extends Pick<KubeSyncerProps, 'encryptionKey' | 'logRetention' | 'removalPolicy' | 'role' | 'roleName' | 'tracing'> {
  readonly deployable: Deployable;
  readonly table: ITable;
  readonly failureQueue: IQueue;
  readonly options: FunctionOptions;
}

/** One of the two functions, with its own role and log group, and what both of them need. */
export class SyncFunction extends Construct {
  readonly role: IRole;
  readonly logGroup: LogGroup;
  readonly function: LambdaFunction;

  constructor(scope: Construct, id: 'Dispatcher' | 'Worker', props: SyncFunctionProps) {
    super(scope, id);
    const { table, failureQueue, encryptionKey, roleName, tracing, options } = props;
    const { account, region } = placeOf(table);
    const isBeside = account === Stack.of(this).account && region === Stack.of(this).region;
    this.logGroup = new LogGroup(this, 'Logs', {
      retention: props.logRetention ?? RetentionDays.ONE_MONTH,
      removalPolicy: props.removalPolicy ?? DEFAULT_REMOVAL_POLICY,
      encryptionKey,
    });
    this.role =
      props.role ?? new Role(this, 'Role', { roleName, assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    allow(this.role, ['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logGroup.logGroupArn]);
    allow(this.role, ['dynamodb:GetItem'], [table.tableArn]);
    allow(this.role, ['sqs:SendMessage'], [failureQueue.queueArn]);
    if (table.encryptionKey) allowKey(this.role, table.encryptionKey, 'dynamodb', ['kms:Decrypt'], region);
    if (tracing && tracing !== Tracing.DISABLED)
      excuseWildcard(this.role, '*', 'X-Ray takes traces only on all resources.');
    if (encryptionKey) {
      allowKey(this.role, encryptionKey, 'logs', [
        'kms:Encrypt',
        'kms:Decrypt',
        'kms:GenerateDataKey',
        'kms:DescribeKey',
      ]);
      allowKey(this.role, encryptionKey, 'sqs', ['kms:Decrypt', 'kms:GenerateDataKey']);
    }

    const folder = assemble(id.toLowerCase() as FunctionName, props.deployable);
    try {
      this.function = new LambdaFunction(this, 'Function', {
        ...options,
        runtime: Runtime.NODEJS_24_X,
        architecture: Architecture.ARM_64,
        handler: 'index.handler',
        code: Code.fromAsset(folder),
        role: this.role,
        tracing,
        logGroup: this.logGroup,
        environment: {
          [ENV.table]: isBeside ? table.tableName : table.tableArn,
          ...options.environment,
        },
        // The next tick is the retry, and a tick that has waited a minute has been replaced.
        retryAttempts: 0,
        maxEventAge: Duration.minutes(1),
        onFailure: { bind: () => ({ destination: failureQueue.queueArn }) },
      });
    } finally {
      // CDK has copied it, unless it was told to use assets where they lie.
      if (!this.node.tryGetContext('aws:cdk:disable-asset-staging')) rmSync(folder, { recursive: true, force: true });
    }
    Validations.of(this.function).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The bundle is tested on Node 24, so its runtime moves with a release of kube-syncer.',
    });
  }
}

/** The `env` of an imported table is its stack's, whatever its ARN says. */
function placeOf(table: ITable): { account?: string; region?: string } {
  return Resource.isOwnedResource(table) ? table.env : Arn.split(table.tableArn, ArnFormat.SLASH_RESOURCE_NAME);
}

/** CloudWatch Logs uses a key in its own name, so the key's policy must let it. */
export function shareKeyWithLogs(scope: Construct, key: IKey): void {
  if ('aliasName' in key) {
    throw new SyncError({
      object: `${scope.node.path}: encryptionKey`,
      cause: 'it is an alias, by which neither IAM nor CloudWatch Logs can name a key',
      remedy: 'pass the key, from Key.fromLookup or Key.fromKeyArn',
    });
  }
  const stack = Stack.of(scope);
  // Naming the groups would make the key and the groups wait for each other.
  const groups = {
    service: 'logs',
    resource: 'log-group',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  };
  key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(`logs.${stack.region}.amazonaws.com`)],
      actions: ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'],
      resources: ['*'],
      conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': stack.formatArn(groups) } },
    }),
  );
}
