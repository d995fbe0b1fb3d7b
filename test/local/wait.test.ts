import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { inOrderByKey } from './wait.ts';

test('work waits for earlier work of its own key, and for no other', async () => {
  const inOrder = inOrderByKey();
  const started = [];
  const answer = new Map();
  const send = (key, name) =>
    inOrder(key, () => {
      started.push(name);
      return new Promise((resolve) => answer.set(name, resolve));
    });
  send('a', 'a1');
  send('a', 'a2');
  send('b', 'b1');
  await turn();
  expect(started).toEqual(['a1', 'b1']);
  answer.get('a1')();
  await turn();
  expect(started).toEqual(['a1', 'b1', 'a2']);
});
