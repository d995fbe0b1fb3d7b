import { ArnFormat, Stack, Validations } from 'aws-cdk-lib';
import { type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { SyncInput } from '../lib/config/schema.ts';

// CDK's own grant methods allow whole families of actions, so each permission here is spelt out.

export function allow(role: IRole, actions: string[], resources: string[], conditions?: Record<string, unknown>): void {
  role.addToPrincipalPolicy(new PolicyStatement({ actions, resources, conditions }));
}

/** Lets a role use the key, but only through one service. */
export function allowKey(
  role: IRole,
  key: IKey,
  service: string,
  actions: string[],
  region = Stack.of(role).region,
): void {
  allow(role, actions, [key.keyArn], { StringEquals: { 'kms:ViaService': `${service}.${region}.amazonaws.com` } });
}

/** Tells cdk-nag why a wildcard is there. It names a finding by the resource as the template has it. */
export function excuseWildcard(role: IRole, resource: string, reason: string): void {
  const flatten = (part: unknown): string => {
    if (typeof part !== 'object' || part === null) return String(part);
    const [name, value] = Object.entries(part)[0] ?? [];
    if (name === 'Fn::Join') return value[1].map(flatten).join(value[0]);
    if (name === 'Fn::GetAtt') return `<${value.map(flatten).join('.')}>`;
    if (name === 'Fn::ImportValue') return flatten(value);
    return name === 'Ref' ? `<${flatten(value)}>` : JSON.stringify(part);
  };
  const id = `AwsSolutions-IAM5[Resource::${flatten(Stack.of(role).resolve(resource))}]`;
  Validations.of(role).acknowledge({ id, reason });
}

/** Allows the worker what one sync's clusters, plugins and recording need. */
export function grantSync(role: IRole, sync: SyncInput, encryptionKey?: IKey): void {
  const stack = Stack.of(role);
  for (const { eks, region, roleArn, secret } of [sync.source, sync.target]) {
    if (roleArn) allow(role, ['sts:AssumeRole'], [roleArn]);
    else if (eks) {
      const cluster = stack.formatArn({ service: 'eks', region, resource: 'cluster', resourceName: eks });
      allow(role, ['eks:DescribeCluster'], [cluster]);
    } else if (secret) allow(role, ['secretsmanager:GetSecretValue'], secretArns(stack, secret));
  }
  for (const { lambda } of sync.plugins ?? []) if (lambda) allow(role, ['lambda:InvokeFunction'], [lambda]);
  if (sync.record) grantRecording(role, sync.record, encryptionKey);
}

/** A full ARN ends in six random characters, which a name or a partial ARN lacks. The two cannot be told apart. */
function secretArns(stack: Stack, secret: string): string[] {
  // A name has no colon. A token alone is taken for an ARN; in `${stage}-kubeconfig` it is part of a name.
  if (secret.includes(':') || /^\$\{Token\[[^\]]*\]\}$/.test(secret)) return [secret, `${secret}-??????`];
  const named = { service: 'secretsmanager', resource: 'secret', resourceName: `${secret}-??????` };
  return [stack.formatArn({ ...named, arnFormat: ArnFormat.COLON_RESOURCE_NAME })];
}

function grantRecording(role: IRole, record: NonNullable<SyncInput['record']>, encryptionKey?: IKey): void {
  // The bucket may have the construct's own key as its default.
  const { s3: url = '', keep, kmsKey = encryptionKey?.keyArn } = record;
  const place = url.slice('s3://'.length).replace(/\/+$/, '');
  const s3 = `arn:${Stack.of(role).partition}:s3:::`;
  const [bucket, segments] = [s3 + place.split('/')[0], `${s3}${place}/*`];
  allow(role, ['s3:GetObject', 's3:PutObject', ...(keep ? ['s3:DeleteObject'] : [])], [segments]);
  // A bucket's URL does not say its region. S3 names the object to KMS or, with a bucket key, the bucket.
  const StringLike = { 'kms:ViaService': 's3.*.amazonaws.com', 'kms:EncryptionContext:aws:s3:arn': [bucket, segments] };
  if (kmsKey) allow(role, ['kms:Decrypt', 'kms:GenerateDataKey'], [kmsKey], { StringLike });
  // Not narrowed to the prefix: without it, S3 answers a read of a missing object with 403 rather than 404.
  allow(role, ['s3:ListBucket'], [bucket]);
  excuseWildcard(role, segments, 'Each segment of a recording is a new object under this prefix.');
}

/** What Lambda itself does in the worker's name to attach it to a VPC. */
export function grantVpcAccess(role: IRole): void {
  const actions = [
    'CreateNetworkInterface',
    'DescribeNetworkInterfaces',
    'DescribeSubnets',
    'DeleteNetworkInterface',
    'AssignPrivateIpAddresses',
    'UnassignPrivateIpAddresses',
  ];
  allow(
    role,
    actions.map((action) => `ec2:${action}`),
    ['*'],
  );
  excuseWildcard(role, '*', 'Lambda requires its network interface actions on all resources.');
}
