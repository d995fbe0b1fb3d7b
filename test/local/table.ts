import { once } from 'node:events';
import { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Api, type Json } from './api.ts';
import { eventually } from './wait.ts';

// dynalite wants a request to look signed, and checks nothing more.
const SIGNED = {
  'content-type': 'application/x-amz-json-1.0',
  authorization: 'AWS4-HMAC-SHA256 Credential=dummy, SignedHeaders=host, Signature=dummy',
  'x-amz-date': '20250101T000000Z',
};

export type Table = Awaited<ReturnType<typeof startTable>>;

/** dynalite, in this process, with one table that is keyed like the deployed one. */
export async function startTable(name = 'kube-syncer') {
  const { default: dynalite } = await import('dynalite');
  const server = dynalite({ createTableMs: 0 });
  // dynalite throws when a client dies in mid-request, as killed workers do.
  server.on('request', (request) => request.removeAllListeners('error'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const api = new Api({ url });
  const call = (action: string, input: Json = {}) =>
    api.request(
      'POST',
      '/',
      { TableName: name, ...input },
      { ...SIGNED, 'x-amz-target': `DynamoDB_20120810.${action}` },
    );

  await call('CreateTable', {
    KeySchema: [{ AttributeName: 'key', KeyType: 'HASH' }],
    AttributeDefinitions: [{ AttributeName: 'key', AttributeType: 'S' }],
    BillingMode: 'PAY_PER_REQUEST',
  });
  await eventually(async () => (await call('DescribeTable')).Table.TableStatus === 'ACTIVE', { everyMs: 5 });

  return {
    name,
    url,
    /** The value of `state` in a config. */
    state: `dynamodb://${name}`,
    env: { AWS_ENDPOINT_URL_DYNAMODB: url, KUBE_SYNCER_TABLE: name },
    /** Any DynamoDB action on this table. */
    call,
    items: async (): Promise<Json[]> => (await call('Scan')).Items,
    async stop() {
      api.disconnect();
      // dynalite's own close shuts its store under requests in flight, which then throw. The store is only memory.
      const closed = new Promise((resolve) => Server.prototype.close.call(server, resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
