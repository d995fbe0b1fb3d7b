import { Stack, Validations } from 'aws-cdk-lib';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { valueKey } from '../lib/lambda/contract.ts';
import { namedPath } from './assets.ts';
import type { Deployable } from './deployable.ts';
import { allow, allowKey } from './grants.ts';

// A token's value is unknown at synth. Most are ARNs, and few of those are longer than this.
const BYTES_FOR_A_TOKEN = 256;
const ENVIRONMENT_ROOM = 3500;

/** Carries the tokens' values to the functions: in their environment while they surely fit, else in a secret. */
export function deliverValues(
  scope: Construct,
  deployable: Deployable,
  roles: IRole[],
  key?: IKey,
): string | undefined {
  if (deployable.deferred.length === 0) return undefined;
  const stack = Stack.of(scope);
  const values = deployable.deferred.map(({ path, value }) => [valueKey(namedPath(deployable, path)), value] as const);
  scope.node.addValidation({
    validate: () =>
      values
        .filter(([, value]) => /\{\{resolve:(secretsmanager|ssm-secure):/.test(JSON.stringify(stack.resolve(value))))
        .map(
          ([path]) => `${path} is a secret's value, which must not enter a config. To fix it, pass the secret's ARN`,
        ),
  });
  const json = stack.toJsonString(Object.fromEntries(values));
  const literal = JSON.stringify(values).replace(/\$\{Token\[[^\]]*\]\}/g, '.'.repeat(BYTES_FOR_A_TOKEN));
  if (Buffer.byteLength(literal) <= ENVIRONMENT_ROOM) return json;

  const secret = new CfnSecret(scope, 'Values', {
    description: 'The deploy-time values in the config of kube-syncer. It holds no credential.',
    secretString: json,
    kmsKeyId: key?.keyArn,
  });
  Validations.of(secret).acknowledge({ id: 'AwsSolutions-SMG4', reason: 'It holds names and ARNs, not credentials.' });
  for (const role of roles) {
    allow(role, ['secretsmanager:GetSecretValue'], [secret.ref]);
    if (key) allowKey(role, key, 'secretsmanager', ['kms:Decrypt']);
  }
  return secret.ref;
}
