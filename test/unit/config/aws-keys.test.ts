import { expect, test } from 'vitest';
import { parseConfig } from '../../../lib/config/schema.ts';

const ROLE = 'arn:aws:iam::444455556666:role/reader';
const parse = (source: object, state?: string) =>
  parseConfig({ state, syncs: [{ name: 'a', source, target: { secret: 'b' } }] }, '/');

test.each([
  'dynamodb://arn:aws:dynamodb:us-west-2:111122223333:table/kube-syncer',
  'dynamodb://arn:aws-us-gov:dynamodb:us-gov-west-1:111122223333:table/a.b',
])('accepts the state %s', (state) => {
  expect(parse({ eks: 'a' }, state).state).toBe(state);
});

test.each([
  'dynamodb://arn:aws:dynamodb::111122223333:table/kube-syncer',
  'dynamodb://arn:aws:dynamodb:us-west-2:111122223333:table/kube-syncer/stream/2026',
  'dynamodb://arn:aws:s3:::bucket',
  'arn:aws:dynamodb:us-west-2:111122223333:table/kube-syncer',
])('refuses the state %s', (state) => {
  expect(() => parse({ eks: 'a' }, state)).toThrow('state: must be a folder, or dynamodb://TABLE');
});

test('an external ID needs a role', () => {
  const source = { eks: 'a', roleArn: ROLE, externalId: 'tenant-7' };
  expect(parse(source).syncs[0]?.source).toEqual(source);
  expect(() => parse({ eks: 'a', externalId: 'tenant-7' })).toThrow('source.externalId: goes with roleArn');
  expect(() => parse({ secret: 'a', externalId: 'tenant-7' })).toThrow('source.externalId: goes with eks');
});
