import { type Duration, RemovalPolicy } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Tracing } from 'aws-cdk-lib/aws-lambda';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { SyncInput } from '../lib/config/schema.ts';

/** The worker's memory in MB, unless `memorySize` says otherwise. */
export const DEFAULT_MEMORY_MB = 512;

/** The dispatcher needs little memory, but memory buys the processor time for a cold tick's handshakes. */
export const DISPATCHER_MEMORY_MB = 1024;

/** A table that outlived a failed first deployment would hold its name against the second. */
export const DEFAULT_REMOVAL_POLICY = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

export interface KubeSyncerProps {
  /**
   * The syncs, as in kube-syncer.yaml. Text and numbers may be CDK tokens, but for names, durations and choices from a
   * list. Relative paths start at the working directory.
   */
  readonly syncs: readonly SyncInput[];
  /**
   * How often the dispatcher looks for syncs that are due: whole minutes, up to a day.
   * @default '1m'
   */
  readonly schedule?: string;
  /**
   * The `mode` of each sync that sets none.
   * @default 'continuous'
   */
  readonly mode?: SyncInput['mode'];
  /**
   * The `window` of each sync that sets none.
   * @default '10m'
   */
  readonly window?: string;
  /**
   * The worker's memory in MB, which also sets its share of CPU.
   * @default 512
   */
  readonly memorySize?: number;
  /**
   * Concurrent executions to reserve for the worker: two for each continuous sync, one for each other, and two for
   * `doctor --deployed`. The dispatcher then gets two of its own.
   * @default - both functions share the account's unreserved concurrency
   */
  readonly reservedConcurrency?: number;
  /**
   * X-Ray tracing of both functions' invocations.
   * @default Tracing.DISABLED
   */
  readonly tracing?: Tracing;
  /**
   * An existing role for the worker, which Lambda must be able to assume. The construct adds its permissions to it,
   * unless it is immutable.
   * @default - a new role
   */
  readonly role?: IRole;
  /**
   * The name of the worker's new role, so that trust policies can name it before it exists.
   * @default - a generated name, shown in the stack's outputs
   */
  readonly roleName?: string;
  /**
   * An existing state table, whose only key is the string `key`. A lease needs consistent reads and conditional writes,
   * so the workers and operators of an eventually consistent global table must all use one replica.
   * @default - a new table
   */
  readonly table?: ITable;
  /**
   * The state table's name. The command line reaches the syncs with `--state dynamodb://NAME`.
   * @default - a generated name, shown in the stack's outputs
   */
  readonly tableName?: string;
  /**
   * What becomes of the table and the logs when the construct is removed.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
   */
  readonly removalPolicy?: RemovalPolicy;
  /**
   * Have DynamoDB refuse to delete the table.
   * @default false
   */
  readonly deletionProtection?: boolean;
  /**
   * Keep continuous backups of the table.
   * @default true
   */
  readonly pointInTimeRecovery?: boolean;
  /**
   * A customer key for the table, the failure queue and the logs.
   * @default - keys that AWS owns
   */
  readonly encryptionKey?: IKey;
  /**
   * A customer key that encrypts the syncs' recordings, in their bucket's region. Give it also where it is the bucket's
   * own default key, so that the worker may use it. A sync's `record.kmsKey` comes first.
   * @default - the bucket's default encryption
   */
  readonly recordingKey?: IKey;
  /**
   * The VPC in which the worker runs, to reach a private endpoint. The dispatcher stays outside.
   * @default - none
   */
  readonly vpc?: IVpc;
  /**
   * The worker's subnets.
   * @default - the VPC's private subnets
   */
  readonly vpcSubnets?: SubnetSelection;
  /**
   * The worker's security groups.
   * @default - a new one that allows all outbound traffic
   */
  readonly securityGroups?: ISecurityGroup[];
  /**
   * Give the worker an access entry in each `eks` cluster that it reaches without a `roleArn`, in the Kubernetes
   * group `kube-syncer-source` or `kube-syncer-target`. `kube-syncer rbac --group` prints what each group needs.
   * @default false
   */
  readonly accessEntries?: boolean;
  /**
   * The topic that hears when an alarm goes off or clears.
   * @default - the alarms notify nobody
   */
  readonly alarmTopic?: ITopic;
  /**
   * Whether each sync has alarms: for all, or by name, as in `{ 'prod-to-sim': false }`. The functions keep theirs.
   * @default true
   */
  readonly syncAlarms?: boolean | Record<string, boolean>;
  /**
   * The staleness above which the alarm goes off.
   * @default - five minutes, or three ticks of the schedule if that is longer
   */
  readonly maxStaleness?: Duration;
  /**
   * Create a CloudWatch dashboard.
   * @default true
   */
  readonly dashboard?: boolean;
  /**
   * The bus that hears when a sync stops, fails, holds deletes or recovers.
   * @default - the account's default bus
   */
  readonly eventBus?: IEventBus;
  /**
   * How long logs are kept.
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays;
}
