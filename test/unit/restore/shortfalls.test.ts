import { expect, test } from 'vitest';
import { recordingShortfalls } from '../../../lib/record/shortfalls.ts';
import { syncWith } from './support.ts';

const whole = { record: { folder: 'history' }, resources: ['default', 'secret'] };

test.each([
  [{}, undefined],
  [{ record: undefined }, 'it keeps no recording'],
  [{ redact: undefined }, 'is redacted'],
  [{ resources: ['default'] }, 'cannot restore Secrets'],
  [{ transforms: [{ schedulerName: 'other' }] }, 'transforms'],
  [{ mode: 'catch-up' }, 'only the moments'],
])('says what a standby with %j could not restore', (keys, cause) => {
  const causes = recordingShortfalls(syncWith({ ...whole, ...keys })).map((shortfall) => shortfall.cause);
  expect(causes).toEqual(cause ? [expect.stringContaining(cause)] : []);
});

test.each([
  [{ keep: '30d' }, 'names no place'],
  [{ s3: 's3://bucket', folder: 'history' }, 'has s3 and folder'],
  [{ folder: 'history', kmsKey: 'key' }, 'goes with s3'],
  [{ folder: 'history', keep: '0s' }, 'above zero'],
])('refuses the record %j', (record, cause) => expect(() => syncWith({ record })).toThrow(cause));
