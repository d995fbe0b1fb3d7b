import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { forThisTest } from './shared.ts';
import { startTable } from './table.ts';

// Tests kill workers in mid-request. An exception that dynalite throws then fails the whole run.

test('the local table stops at any point of a request', async () => {
  for (let turns = 0; turns < 12; turns++) {
    const table = await startTable();
    const reading = table.call('GetItem', { Key: { key: { S: 'a' } } }).catch(() => {});
    for (let i = 0; i < turns; i++) await turn();
    await table.stop();
    await reading;
    await expect(fetch(table.url)).rejects.toThrow('fetch failed');
  }
});

test('the local table outlives a client that dies with its body half sent', async () => {
  const table = await forThisTest(startTable());
  const socket = connect(Number(new URL(table.url).port), '127.0.0.1');
  socket.end('POST / HTTP/1.1\r\nHost: table\r\nContent-Length: 100\r\n\r\n{');
  await once(socket.resume(), 'close');
  expect(await table.items()).toEqual([]);
});
