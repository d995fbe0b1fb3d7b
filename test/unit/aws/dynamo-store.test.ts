import { expect, onTestFinished, test, vi } from 'vitest';
import { DynamoStore } from '../../../lib/aws/dynamo-store.ts';
import { Outage } from '../../../lib/base/errors.ts';
import { CorruptState, readCheckpoint } from '../../../lib/state/sync-state.ts';
import { arn } from '../../cluster/aws/template.ts';
import { startServices } from '../../local/aws-services.ts';
import { forThisTest, startProxy, startTable } from '../../local/index.ts';

async function open(name: string) {
  const [aws, table] = [await forThisTest(startServices()), await forThisTest(startTable())];
  aws.upstream.dynamodb = table.url;
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  const store = new DynamoStore(name);
  onTestFinished(() => store.close());
  return { aws, table, store };
}

test("a table's ARN leads to its own region, whatever the shell's", async () => {
  const table = arn('dynamodb', 'table/kube-syncer', 'us-west-2');
  const { aws, store } = await open(table);
  expect(await store.put('a', { value: 'b', token: 't' }, undefined)).toBe(true);
  expect(aws.calls).toMatchObject([{ action: 'dynamodb:PutItem', resource: table }]);
});

test('a large record is stored compressed and read back whole, and a damaged one is reported as corrupt', async () => {
  const { table, store } = await open('kube-syncer');
  const record = { value: JSON.stringify({ format: 1, resources: {}, notes: Array(5000).fill('é note') }), token: 't' };
  await store.put('a/checkpoint', record, undefined);
  expect(await store.get('a/checkpoint')).toEqual(record);
  const [Item] = await table.items();
  expect(JSON.stringify(Item).length).toBeLessThan(1024);

  await table.call('PutItem', { Item: { ...Item, gzip: { B: Item.gzip.B.slice(0, 40) } } });
  await expect(readCheckpoint(store, 'a')).rejects.toBeInstanceOf(CorruptState);
});

test("a write that meets another region's in a global table is an outage, which is waited out", async () => {
  const { aws, table, store } = await open('kube-syncer');
  const proxy = await forThisTest(startProxy(table));
  aws.upstream.dynamodb = proxy.url;
  proxy.on({ action: 'PutItem' }, { status: 400, awsError: 'ReplicatedWriteConflictException' });
  await expect(store.put('a', { value: 'b', token: 't' }, undefined)).rejects.toBeInstanceOf(Outage);
});
