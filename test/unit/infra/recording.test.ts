import { Key } from 'aws-cdk-lib/aws-kms';
import { beforeAll, expect, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { buildFunctions, synth } from './synth.ts';

const KEY = 'arn:aws:kms:us-east-1:111122223333:key/recordings';

beforeAll(buildFunctions, 120_000);

function deployed(record, keyProp?: string) {
  const assembly = synth((stack) => {
    const syncs = [{ name: 'dr', source: { eks: 'prod' }, target: { eks: 'dr' }, profile: 'standby', record }];
    new KubeSyncer(stack, 'Syncer', { syncs, ...(keyProp && { [keyProp]: Key.fromKeyArn(stack, 'Key', KEY) }) });
  });
  const policy = assembly.all('AWS::IAM::Policy').find(({ id }) => id.includes('Worker'));
  const statements = policy.PolicyDocument.Statement;
  const throughS3 = statements.filter(
    ({ Condition }) => Condition?.StringLike?.['kms:ViaService'] === 's3.*.amazonaws.com',
  );
  return { actions: statements.flatMap(({ Action }) => Action), throughS3 };
}

test('the worker may delete segments only with keep, and use a customer key only through S3 and for its recording', () => {
  const plain = deployed({ s3: 's3://backups/prod' });
  expect(plain.actions).not.toContain('s3:DeleteObject');
  expect(plain.throughS3).toEqual([]);
  for (const keyProp of ['recordingKey', 'encryptionKey']) {
    const { actions, throughS3 } = deployed({ s3: 's3://backups/prod', keep: '30d' }, keyProp);
    expect(actions).toContain('s3:DeleteObject');
    expect(throughS3).toMatchObject([{ Action: ['kms:Decrypt', 'kms:GenerateDataKey'], Resource: KEY }]);
    expect(JSON.stringify(throughS3[0].Condition.StringLike['kms:EncryptionContext:aws:s3:arn'])).toMatch(
      /:::backups".*:::backups\/prod\/\*"/,
    );
  }
});

test('refuses a folder, and a key that it cannot grant', () => {
  expect(() => deployed({ folder: '/tmp/history' })).toThrow('would be lost with each Lambda instance');
  expect(() => deployed({ s3: 's3://backups/prod', kmsKey: 'alias/mine' })).toThrow("must be a key's ARN");
});
