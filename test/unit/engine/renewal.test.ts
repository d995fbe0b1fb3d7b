// The lease's renewals and their cost: with the default timings, on the model's clock.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { DynamoStore } from '../../../lib/aws/dynamo-store.ts';
import { CHECKPOINT_BUDGET } from '../../../lib/engine/renewal.ts';
import { ApiError } from '../../../lib/kube/api.ts';
import { configMaps } from './model-cluster.ts';
import { World } from './model-world.ts';

const create = (world, name: string) => world.edit(configMaps, `team/${name}`, { value: '1', selected: true });

test('a worker that is starved of processor time renews its lease before it copies more', async () => {
  const world = new World(1, false);
  world.delay = () => 0;
  for (let i = 0; i < 1000; i++) create(world, `c${i}`);
  // Each copy takes 40 ms of the one thread, and a renewal needs 15 turns of it, as a new TLS connection would.
  world.target.onWrite = () => {
    world.time.time += 40;
  };
  const store = world.store(world.network);
  const put = async (...record) => {
    for (let turn = 0; turn < 15; turn++) await world.network.sleep(0);
    return store.put(...record);
  };
  const worker = world.start('catch-up', { timing: {}, store: { ...store, put } });
  await world.time.pass(200_000, () => worker.isOver);
  expect(worker.result).toMatchObject({ ended: 'caught-up', counts: { created: 1000 } });
});

test('a checkpoint that is full of parked keys, with news every second, stays within its budget', async () => {
  const world = new World(1, false);
  world.target.write = (_, key) => {
    throw new ApiError({ code: 422, message: `ConfigMap "${key}" is invalid: a webhook denied the request` });
  };
  for (let i = 0; i < 300; i++) create(world, randomUUID());
  const items = new Map();
  const unitsOfWrites: number[] = [];
  const send = async ({ input: { Key, Item } }) => {
    if (Key) return { Item: items.get(Key.key.S) };
    items.set(Item.key.S, Item);
    const bytes = Object.entries(Item).reduce((sum, [name, { S, B }]) => sum + name.length + (S ?? B).length, 0);
    unitsOfWrites.push(Math.ceil(bytes / 1024));
  };
  const store = new DynamoStore('table', { send } as never);
  const worker = world.start('follow', { timing: { parkMs: 600_000 }, store });
  for (let second = 0; second < 120; second++) {
    create(world, randomUUID());
    await world.time.pass(1000);
  }
  const [largest, units] = [Math.max(...unitsOfWrites), unitsOfWrites.reduce((sum, each) => sum + each)];
  const { resources } = JSON.parse((await store.get('model/checkpoint')).value);
  expect(resources.configmaps.unlistedParked).toBeGreaterThan(0);
  expect(worker.isOver).toBe(false);
  expect(largest).toBeLessThanOrEqual(9);
  expect(units).toBeLessThanOrEqual(CHECKPOINT_BUDGET.firstKb + 2 * CHECKPOINT_BUDGET.kbPerMinute + largest);
});
