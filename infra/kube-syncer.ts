import { Annotations, CfnOutput, Duration, Stack, Validations } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { AttributeType, BillingMode, type ITable, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { IGrantable, IPrincipal, IRole } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { type IQueue, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { TABLE_KEY, WORKER_KEY } from '../lib/aws/table.ts';
import { formatPath } from '../lib/config/problems.ts';
import { ENV, EVENT_SOURCE, WORKER_MARGIN_MS } from '../lib/lambda/contract.ts';
import { ANNOUNCED_PREFIX } from '../lib/state/records.ts';
import { addAccessEntries } from './access-entries.ts';
import { deliverValues } from './deferred-values.ts';
import { cautions, checkDeployable, concurrencyCaution, LAMBDA_LIMIT_MS } from './deployable.ts';
import { allow, grantSync, grantVpcAccess } from './grants.ts';
import { Monitoring } from './monitoring.ts';
import { DEFAULT_MEMORY_MB, DEFAULT_REMOVAL_POLICY, DISPATCHER_MEMORY_MB, type KubeSyncerProps } from './props.ts';
import { addSchedule } from './schedule.ts';
import { SyncFunction, type SyncFunctionProps, shareKeyWithLogs } from './sync-function.ts';

type Shared = Omit<SyncFunctionProps, 'options'>;

/** Keeps target clusters in step with source clusters. Grants and connections apply to the worker. */
export class KubeSyncer extends Construct implements IConnectable, IGrantable {
  /** Leases and checkpoints. An operator needs to read and write its items. */
  readonly table: ITable;
  /** Invoke it with `{ "sync": NAME }` to start a sync at once. */
  readonly dispatcher: IFunction;
  readonly worker: IFunction;
  /** The worker's role, which is who the clusters see. */
  readonly role: IRole;
  readonly grantPrincipal: IPrincipal;
  /** Receives each invocation that failed or was dropped. */
  readonly failureQueue: IQueue;
  readonly alarms: readonly Alarm[];

  constructor(scope: Construct, id: string, given: KubeSyncerProps) {
    super(scope, id);
    const props = withRecordingKey(given);
    const deployable = checkDeployable(props, (path) => `${this.node.path}: ${formatPath(path)}`);
    for (const text of cautions(deployable.config)) Annotations.of(this).addWarningV2('kube-syncer:window', text);
    const throttling = concurrencyCaution(deployable.config, props.reservedConcurrency);
    if (throttling) Annotations.of(this).addWarningV2('kube-syncer:concurrency', throttling);
    const { encryptionKey, logRetention, removalPolicy, tracing } = props;
    if (encryptionKey) shareKeyWithLogs(this, encryptionKey);

    const table = props.table ?? this.#addTable(props);
    const failureQueue = this.#addFailureQueue(props);
    const shared = { deployable, table, failureQueue, encryptionKey, logRetention, removalPolicy, tracing };
    const worker = this.#addWorker(props, shared);
    const { function: dispatcher, role: dispatcherRole } = this.#addDispatcher(props, shared, worker.function);
    const values = deliverValues(this, deployable, [worker.role, dispatcherRole], encryptionKey);
    if (values) for (const each of [worker.function, dispatcher]) each.addEnvironment(ENV.values, values);
    const tick = Duration.minutes(deployable.config.schedule / 60_000);
    addSchedule(this, { every: tick, dispatcher, failureQueue, encryptionKey });

    this.table = table;
    this.failureQueue = failureQueue;
    this.dispatcher = dispatcher;
    this.worker = worker.function;
    this.role = worker.role;
    this.grantPrincipal = worker.role;
    this.alarms = new Monitoring(this, 'Monitoring', {
      ...props,
      table,
      failureQueue,
      unwatched: deployable.unwatched,
      selfChecking: deployable.config.syncs.flatMap(({ name, profile, readiness }) =>
        profile === 'standby' && readiness?.atAudit !== false ? name : [],
      ),
      syncNames: deployable.config.syncs.map(({ name }) => name),
      tick,
      functions: { Dispatcher: dispatcher, Worker: worker.function },
    }).alarms;
    new CfnOutput(this, 'State', { description: 'For --state', value: `dynamodb://${table.tableArn}` });
    new CfnOutput(this, 'WorkerArn', { description: 'For doctor --deployed', value: worker.function.functionArn });
    new CfnOutput(this, 'RoleArn', { description: 'Who the clusters see', value: worker.role.roleArn });
  }

  /** The worker's network connections. It throws without a `vpc`. */
  get connections(): Connections {
    return this.worker.connections;
  }

  #addTable(props: KubeSyncerProps): Table {
    const { tableName, removalPolicy, deletionProtection, pointInTimeRecovery = true, encryptionKey } = props;
    // A change to this id or to the key would replace every user's table.
    return new Table(this, 'Table', {
      tableName,
      partitionKey: { name: TABLE_KEY, type: AttributeType.STRING },
      billingMode: BillingMode.PAY_PER_REQUEST,
      removalPolicy: removalPolicy ?? DEFAULT_REMOVAL_POLICY,
      deletionProtection,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: pointInTimeRecovery },
      ...(encryptionKey && { encryption: TableEncryption.CUSTOMER_MANAGED, encryptionKey }),
    });
  }

  #addFailureQueue({ encryptionKey }: KubeSyncerProps): Queue {
    const queue = new Queue(this, 'Failures', {
      retentionPeriod: Duration.days(14),
      enforceSSL: true,
      encryption: encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: encryptionKey,
    });
    Validations.of(queue).acknowledge({ id: 'AwsSolutions-SQS3', reason: 'This is itself the dead-letter queue.' });
    return queue;
  }

  #addWorker(props: KubeSyncerProps, shared: Shared): SyncFunction {
    const { vpc, vpcSubnets, securityGroups, syncs, memorySize = DEFAULT_MEMORY_MB } = props;
    const longest = Math.max(...shared.deployable.config.syncs.map((sync) => sync.window));
    const worker = new SyncFunction(this, 'Worker', {
      ...shared,
      role: props.role,
      roleName: props.roleName,
      options: {
        description: 'kube-syncer: runs one window of one sync',
        memorySize,
        reservedConcurrentExecutions: props.reservedConcurrency,
        timeout: Duration.seconds(Math.ceil(Math.min(LAMBDA_LIMIT_MS, longest + 2 * WORKER_MARGIN_MS) / 1000)),
        vpc,
        vpcSubnets,
        securityGroups,
      },
    });
    const { role } = worker;
    allow(role, ['dynamodb:PutItem'], [shared.table.tableArn]);
    for (const sync of syncs) grantSync(role, sync, props.encryptionKey);
    if (vpc) grantVpcAccess(role);
    // No worker exists, to be refused and set off an alarm, until the clusters know it.
    if (props.accessEntries)
      worker.function.node.defaultChild?.node.addDependency(...addAccessEntries(this, role.roleArn, syncs));
    return worker;
  }

  #addDispatcher({ eventBus, reservedConcurrency }: KubeSyncerProps, shared: Shared, worker: IFunction): SyncFunction {
    const bus =
      eventBus?.eventBusArn ??
      Stack.of(this).formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' });
    const dispatcher = new SyncFunction(this, 'Dispatcher', {
      ...shared,
      options: {
        description: 'kube-syncer: starts the workers that are due, and reports on each sync',
        memorySize: DISPATCHER_MEMORY_MB,
        // A tick, and an event that starts one sync.
        reservedConcurrentExecutions: reservedConcurrency === undefined ? undefined : 2,
        timeout: Duration.seconds(55),
        environment: { [ENV.worker]: worker.functionArn, [ENV.eventBus]: bus },
      },
    });
    const { role } = dispatcher;
    allow(role, ['lambda:InvokeFunction'], [worker.functionArn]);
    allow(role, ['events:PutEvents'], [bus], { StringEquals: { 'events:source': EVENT_SOURCE } });
    allow(role, ['dynamodb:PutItem'], [shared.table.tableArn], {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [`${ANNOUNCED_PREFIX}*`, WORKER_KEY] },
    });
    return dispatcher;
  }
}

function withRecordingKey(props: KubeSyncerProps): KubeSyncerProps {
  const kmsKey = props.recordingKey?.keyArn;
  if (!kmsKey) return props;
  const syncs = props.syncs.map((sync) => (sync.record?.s3 ? { ...sync, record: { kmsKey, ...sync.record } } : sync));
  return { ...props, syncs };
}
