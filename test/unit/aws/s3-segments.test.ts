import { expect, test, vi } from 'vitest';
import { SegmentBucket } from '../../../lib/aws/s3-segments.ts';
import { forThisTest, serve } from '../../local/index.ts';

/** An S3 that gives each put the next of these answers, and then takes it. */
async function bucket(...answers: [status: number, code: string, message?: string][]) {
  const puts = [];
  const s3 = await forThisTest(
    serve((request, response) => {
      const [status = 200, code, message] = answers[puts.push(request.headers) - 1] ?? [];
      response.writeHead(status).end(code && `<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
    }),
  );
  vi.stubEnv('AWS_ENDPOINT_URL_S3', s3.url);
  return { puts, store: new SegmentBucket('s3://traces/prod', undefined, 'arn:key') };
}

test("tries a segment again after S3's 409, and encrypts all that it writes with the customer's key", async () => {
  const { puts, store } = await bucket([409, 'ConditionalRequestConflict'], [409, 'ConditionalRequestConflict']);
  expect(await store.add(1, Buffer.from('a'))).toBe(true);
  await store.write('note', Buffer.from('b'));
  expect(puts.map((headers) => headers['x-amz-server-side-encryption-aws-kms-key-id'])).toEqual(
    Array(4).fill('arn:key'),
  );
});

test("names the key's permissions where those are what is missing", async () => {
  const { store } = await bucket([403, 'AccessDenied', 'not authorized to perform: kms:GenerateDataKey']);
  await expect(store.add(1, Buffer.from('a'))).rejects.toThrow('recordingKey');
});
