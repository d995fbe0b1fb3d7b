import type { Json } from '../../local/index.ts';
import { ACCOUNT, REGION, type Synthesised } from '../../unit/infra/synth.ts';

export const arn = (service: string, resource: string, region = REGION) =>
  `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`;

const ARNS = {
  'AWS::DynamoDB::Table': (name) => arn('dynamodb', `table/${name}`),
  'AWS::DynamoDB::GlobalTable': (name) => arn('dynamodb', `table/${name}`),
  'AWS::Lambda::Function': (name) => arn('lambda', `function:${name}`),
  'AWS::IAM::Role': (name) => arn('iam', `role/${name}`, ''),
  'AWS::Logs::LogGroup': (name) => arn('logs', `log-group:${name}:*`),
  'AWS::SQS::Queue': (name) => arn('sqs', name),
  'AWS::SecretsManager::Secret': (name) => arn('secretsmanager', `secret:${name}-AbCdEf`),
  'AWS::CloudWatch::Alarm': (name) => arn('cloudwatch', `alarm:${name}`),
  'AWS::Events::EventBus': (name) => arn('events', `event-bus/${name}`),
  'AWS::KMS::Key': (name) => arn('kms', `key/${name}`),
  'AWS::S3::Bucket': (name) => `arn:aws:s3:::${name}`,
};

/** The template as CloudFormation would evaluate it. A resource without a name is named by its logical id. */
export function evaluate({ template }: Synthesised) {
  const known = { 'AWS::Partition': 'aws', 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT };
  const nameOf = (id: string) => template.Resources[id].Properties?.TableName ?? id;
  const arnOf = (id: string) => ARNS[template.Resources[id].Type](nameOf(id));
  const ref = (id: string) => {
    if (!template.Resources[id]) return known[id] ?? template.Parameters[id].Default;
    const { Type } = template.Resources[id];
    if (Type === 'AWS::S3::Bucket') return id.toLowerCase();
    return Type === 'AWS::SecretsManager::Secret' ? arnOf(id) : nameOf(id);
  };
  const value = (part: Json): Json => {
    if (Array.isArray(part)) return part.map(value);
    if (typeof part !== 'object' || part === null) return part;
    if (part.Ref) return ref(part.Ref);
    if (part['Fn::GetAtt']?.[1] === 'Arn') return arnOf(part['Fn::GetAtt'][0]);
    if (part['Fn::Join']) return value(part['Fn::Join'][1]).join(part['Fn::Join'][0]);
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, value(item)]));
  };
  return { value, nameOf, arnOf };
}

export interface Call {
  action: string;
  resource: string;
  /** The request's condition keys. */
  context?: Record<string, string>;
}

const matches = (pattern: string, text: string) =>
  new RegExp(
    `^${pattern
      .replace(/[.+^${}()|[\]\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')}$`,
  ).test(text);

/** One action of one of a role's statements. */
export class Grant {
  readonly action: string;
  readonly statement: Json;
  used = false;

  constructor(action: string, statement: Json) {
    this.action = action;
    this.statement = statement;
  }

  allows({ action, resource, context = {} }: Call) {
    const { Resource, Condition = {} } = this.statement;
    const holds = Object.entries<Json>(Condition).every(([operator, keys]) => {
      if (!/^(ForAllValues:)?String(Like|Equals)$/.test(operator)) throw new Error(`${operator} is not evaluated here`);
      return Object.entries<Json>(keys).every(([key, wanted]) =>
        [wanted].flat().some((each) => matches(each, context[key] ?? '')),
      );
    });
    return holds && matches(this.action, action) && [Resource].flat().some((each) => matches(each, resource));
  }
}

export function grantsOf(assembly: Synthesised, roleId: string) {
  const { value } = evaluate(assembly);
  if (assembly.template.Resources[roleId].Properties.ManagedPolicyArns) throw new Error('a managed policy is attached');
  return [...assembly.all('AWS::IAM::Policy'), ...assembly.all('AWS::IAM::ManagedPolicy')]
    .filter(({ Roles }) => Roles.some(({ Ref }) => Ref === roleId))
    .flatMap(({ PolicyDocument }) => value(PolicyDocument.Statement))
    .flatMap((statement) => [statement.Action].flat().map((action) => new Grant(action, statement)));
}
