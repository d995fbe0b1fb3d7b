import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { approve, pause, resume, resync } from '../../../lib/engine/operations.ts';
import { runSync } from '../../../lib/run/sync.ts';
import { deleteState, readCheckpoint, readControl } from '../../../lib/state/sync-state.ts';
import { eventually, forThisTest, startProxy, useClusters } from '../../local/index.ts';
import { readStatus } from '../harness.ts';
import { expectEqual, NAME, present, remove, rig, seed } from './rig.ts';

const { source, target } = await useClusters();
const fixture = (name: string) => readFileSync(new URL(`../../fixtures/state/${name}`, import.meta.url), 'utf8');

async function overwrite(store, record: string, value: string) {
  const key = `${NAME}/${record}`;
  await store.put(key, { value, token: randomUUID() }, (await store.get(key))?.token);
}

test('records of format 1 are read in full', async () => {
  const { store } = rig(source, target);
  for (const record of ['checkpoint', 'control']) await overwrite(store, record, fixture(`${record}-1.json`));
  expect(await readCheckpoint(store, NAME)).toEqual(JSON.parse(fixture('checkpoint-1.json')));
  expect(await readControl(store, NAME)).toEqual(JSON.parse(fixture('control-1.json')));
  expect(await readStatus(store, NAME, 1767225600000)).toMatchObject({
    phase: 'paused',
    parkedCount: 3,
    heldCount: 1,
    resources: [{ stalenessSeconds: 10 }, { phase: 'listing' }],
  });
});

describe.each(['checkpoint', 'control'])('a %s record', (record) => {
  test('of a newer format is refused untouched', async () => {
    const sync = rig(source, target);
    const { store } = sync;
    await seed(source, ['a']);
    await overwrite(store, 'checkpoint', fixture('checkpoint-1.json'));
    await overwrite(store, record, fixture('newer-format.json'));
    const snapshot = () =>
      Promise.all([store.get(`${NAME}/checkpoint`), store.get(`${NAME}/control`), target.writes()]);
    const before = await snapshot();
    const operations = [pause, resume, resync, approve].map((operate) => () => operate(store, NAME, '5d41402abc4b'));
    for (const attempt of [sync.once, () => sync.once({ task: 'remove' }), sync.status, ...operations]) {
      await expect(attempt()).rejects.toThrow(/format 2.*upgrade kube-syncer/);
    }
    expect(await snapshot()).toEqual(before);
  });

  test('that is corrupt is reported, and resync recovers with the copies that there are', async () => {
    const sync = rig(source, target);
    await seed(source, ['kept', 'gone']);
    await sync.once();
    await remove(source, ['gone']);
    await overwrite(sync.store, record, fixture('truncated.txt'));
    for (const attempt of [sync.once, sync.status]) await expect(attempt()).rejects.toThrow(/corrupt.*resync/);
    await resync(sync.store, NAME);
    expect((await sync.once()).counts).toMatchObject({ created: 0, updated: 0, deleted: 1, parked: 0 });
    await expectEqual(source, target);
  });
});

test('remove does not claim success where a replaced checkpoint no longer tells which copies are its own', async () => {
  const sync = rig(source, target);
  await seed(source, ['a']);
  await sync.once();
  await overwrite(sync.store, 'checkpoint', fixture('truncated.txt'));
  await resync(sync.store, NAME);
  await expect(sync.once({ task: 'remove' })).rejects.toThrow(/which copies.*run --once/);
  await sync.once();
  await sync.once({ task: 'remove' });
  expect(await present(target)).toEqual([]);
});

test('a run that was between two windows while its sync was removed ends, and copies nothing again', async () => {
  const sync = rig(source, target, { mode: 'catch-up' });
  await seed(source, ['a']);
  let removal;
  const scheduleMs = 123_456;
  const sleep = (ms, signal) => {
    if (ms !== scheduleMs) return systemClock.sleep(ms, signal);
    expect(removal, 'it ran another window').toBeUndefined();
    removal = pause(sync.store, NAME).then(() => sync.once({ task: 'remove' }));
    return removal;
  };
  const run = await sync.run({ scheduleMs, clock: { now: Date.now, sleep } });
  await eventually(() => removal !== undefined);
  await removal;
  await run.done;
  expect(await present(target)).toEqual([]);
  expect(await sync.status()).toBeUndefined();
});

describe('a supervised run copies nothing again after a removal', () => {
  async function syncedOnce() {
    const way = await forThisTest(startProxy(source));
    const sync = rig(way, target, {}, { timing: { leaseMs: 2000 } });
    await seed(source, ['a']);
    await sync.inStep();
    const activities: string[] = [];
    const supervise = (state = sync.store) => {
      const stop = new AbortController();
      const options = { ...sync.options, state, signal: stop.signal, isSupervised: true, isUnattended: true };
      const done = runSync(sync.sync, { ...options, onActivity: (activity) => activities.push(activity) });
      onTestFinished(async () => void (await Promise.allSettled([stop.abort(), done])));
    };
    async function removeThen(goOn: () => void) {
      await pause(sync.store, NAME);
      await eventually(async () => (await sync.once({ task: 'remove' })).ended === 'caught-up');
      activities.length = 0;
      goOn();
      const verdict = await eventually(() => activities.find((each) => ['removed', 'running'].includes(each)) ?? false);
      expect([verdict, await present(target), await sync.status()]).toEqual(['removed', [], undefined]);
    }
    return { way, sync, activities, supervise, removeThen };
  }

  test('that came while its first window was connecting', async () => {
    const { way, supervise, removeThen } = await syncedOnce();
    let answer = () => {};
    const rule = way.on({}, { until: new Promise<void>((resolve) => (answer = resolve)) });
    supervise();
    await eventually(() => rule.hits > 0);
    await removeThen(answer);
  });

  test('that came while it waited for its source', async () => {
    const { way, activities, supervise, removeThen } = await syncedOnce();
    way.on({}, 'reset');
    supervise();
    await eventually(() => activities.includes('failing'));
    await removeThen(() => way.clearRules());
  });

  test('that came while it was cut off from the state, and its lease lapsed', async () => {
    const { sync, activities, supervise, removeThen } = await syncedOnce();
    let [cut, mend] = [Promise.resolve(), () => {}];
    const late =
      (call: string) =>
      (...args) =>
        cut.then(() => sync.store[call](...args));
    supervise({ ...sync.store, get: late('get'), put: late('put'), delete: late('delete') });
    await eventually(() => activities.includes('running'));
    cut = new Promise((resolve) => (mend = resolve));
    await removeThen(mend);
  });
});

test('a run whose state vanishes under its lease makes new state, and goes on', async () => {
  const sync = rig(source, target);
  await sync.run();
  await deleteState(sync.store, NAME);
  await eventually(async () => (await sync.status())?.inStep === true);
  await seed(source, ['a']);
  await eventually(async () => expect(await present(target)).toEqual(['a']));
});
