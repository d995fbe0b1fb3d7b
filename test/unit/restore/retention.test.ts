import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SegmentFolder } from '../../../lib/record/folder-segments.ts';
import { segmentName } from '../../../lib/record/format.ts';
import { openRecording, readEvents } from '../../../lib/record/reader.ts';
import { SegmentJournal } from '../../../lib/record/segment-journal.ts';
import { Writer } from '../../../lib/record/writer.ts';
import { Timeline } from '../../../lib/replay/timeline.ts';
import { expectPlayableBlindly, START } from '../../cluster/record/helpers.ts';
import { configMap, namespace, tempDir } from '../../local/index.ts';
import { changesIn, HEADER, valuesAt } from './support.ts';

const HOUR = 3_600_000;
const STEP = HOUR / 3;

/** A source that changes three times an hour, and windows that record it to a folder. */
function recording(keep?: number) {
  const folder = join(tempDir('segments'), 'history');
  const clock = { now: () => START + states.length * STEP };
  /** The source after each step, and whether a window stored it. */
  const states: { at: number; values: Record<string, string>; isStored: boolean }[] = [];
  const warnings: string[] = [];

  /** After `killAt` writes, the process is gone: none of its later writes happens. */
  async function window(steps: number, killAt = Number.POSITIVE_INFINITY) {
    const store = new SegmentFolder(folder);
    let writes = 0;
    for (const verb of ['add', 'write', 'remove']) {
      const call = store[verb].bind(store);
      store[verb] = (...args) => (++writes > killAt ? Promise.reject(new Error('killed')) : call(...args));
    }
    const journal = new SegmentJournal(store, { keep, clock, onWarning: (text) => warnings.push(text) });
    try {
      const writer = new Writer(journal, await journal.load(new AbortController().signal), HEADER, clock);
      for (let step = 0; step < steps; step++) {
        const index = states.length;
        const values = { ...states.at(-1)?.values, old: 'unchanged', [`n${index % 4}`]: `${index}` };
        if (index % 3 === 2) delete values[`n${(index + 1) % 4}`];
        const state = { at: clock.now(), values, isStored: false };
        writer.put(namespace('shop', { metadata: { labels: { step: `${index >> 2}` } } }), {});
        for (const [name, value] of Object.entries(values))
          writer.put(configMap(`shop/${name}`, { data: { value } }), {});
        for (const key of writer.ledger.objectsOf('/ConfigMap').keys())
          if (!values[key.slice(5)]) writer.remove('/ConfigMap', key);
        writer.endSnapshot();
        writer.coverage.reach(state.at + STEP - 1);
        states.push(state);
        await writer.store({ configmaps: `${index}`, ...(index === 0 && { namespaces: 'quiet' }) });
        state.isStored = true;
        await journal.close();
      }
    } catch (error) {
      if (error.message !== 'killed') throw error;
      await journal.close();
    }
    return writes > killAt;
  }

  async function expectRestorable(from = 0) {
    const inside = states.filter(({ at, isStored }) => isStored && at >= from);
    expect(inside.length).toBeGreaterThan(0);
    for (const { at, values } of inside) expect(await valuesAt(folder, at + 1000)).toEqual(values);
  }

  async function played() {
    const events = [];
    for await (const event of readEvents((await openRecording(folder)).parts)) events.push(event);
    expectPlayableBlindly(events);
    const values = {};
    for (const { event, resource } of events)
      values[resource.metadata.name] = event === 'Delete' ? undefined : resource.data?.value;
    return { events, values };
  }
  const segments = () => readdirSync(folder).filter((name) => /^\d/.test(name));
  return { folder, clock, states, warnings, window, expectRestorable, played, segments };
}

test('snapshots change nothing that is restored, listed or played', async () => {
  const { folder, states, window, expectRestorable, played } = recording();
  await window(7);
  await window(7);
  expect(readdirSync(join(folder, 'snapshots')).length).toBeGreaterThan(3);
  await expectRestorable();
  const { events, values } = await played();
  expect(values).toEqual(states.at(-1).values);
  const changes = events.filter(({ kubeSyncer }) => !kubeSyncer?.snapshot);
  expect((await changesIn(folder)).changes).toHaveLength(changes.length);
  for (const { at } of states.slice(1)) {
    expect((await changesIn(folder, { since: at })).changes).toHaveLength(
      changes.filter(({ time }) => Date.parse(time) >= at).length,
    );
  }
  const names = ['', ...readdirSync(folder, { recursive: true })];
  expect(names.filter((name) => statSync(join(folder, name)).mode & 0o077)).toEqual([]);
});

test('reading starts at the last snapshot before the time, and damage reaches only as far as the next', async () => {
  const { folder, states, window } = recording();
  await window(14);
  for (const number of [1, 2, 3]) writeFileSync(join(folder, segmentName(number)), 'no longer JSON\n');
  rmSync(join(folder, segmentName(12)));
  const results = await Promise.all(states.map(({ at }) => valuesAt(folder, at).catch(({ message }) => message)));
  for (const index of [3, 4, 5, 6, 7, 8, 9, 10, 12, 13]) expect(results[index]).toEqual(states[index].values);
  expect(results[1]).toContain('not valid JSON');
  expect(results[11]).toContain(`segment ${segmentName(12)} is missing`);
});

test('a replay starts at the last snapshot before --from, and not at a time that retention has removed', async () => {
  const { folder, states, window } = recording(3 * HOUR);
  await window(14);
  const opened = async (from?) => Timeline.open(await openRecording(folder, from), {});
  const whole = await opened();
  for (const from of [{ at: states[11].at }, { after: states[11].at - whole.start }]) {
    const timeline = await opened(from);
    expect([timeline.first.at, timeline.timeOf(from), timeline.start]).toEqual([
      states[10].at,
      states[11].at,
      whole.start,
    ]);
  }
  await expect(opened({ at: states[1].at })).rejects.toThrow('retention has removed all before');
});

test('retention loses nothing inside keep, whichever write a window is killed at', { timeout: 120_000 }, async () => {
  const keep = 2 * HOUR;
  for (let killAt = 0, wasKilled = true; wasKilled; killAt++) {
    const { folder, clock, states, window, expectRestorable, played, segments } = recording(keep);
    await window(7);
    wasKilled = await window(4, killAt);
    await expectRestorable(clock.now() - keep);
    await played();
    await window(2);
    await expectRestorable(clock.now() - keep);
    expect((await played()).values).toEqual(states.at(-1).values);
    if (wasKilled) continue;
    expect(killAt).toBeGreaterThan(8);
    expect(segments()).not.toContain(segmentName(3));
    await expect(valuesAt(folder, states[1].at)).rejects.toThrow('before the recording starts. The nearest time');
  }
});

test('a recorder resumes from a snapshot alone, with the cursors that only removed segments had', async () => {
  const { folder, window, segments } = recording(HOUR);
  await window(12);
  rmSync(join(folder, 'ledger.json.gz'), { force: true });
  expect(segments()).not.toContain(segmentName(1));
  const ledger = await new SegmentJournal(new SegmentFolder(folder), { clock: { now: () => START } }).load(
    new AbortController().signal,
  );
  expect(ledger).toMatchObject({
    cursors: { configmaps: '11', namespaces: 'quiet' },
    inSnapshot: false,
    header: HEADER,
  });
});

test('a segment that is lost before a snapshot has it makes the recording start afresh', async () => {
  const { folder, states, window, warnings, expectRestorable, played, clock } = recording();
  await window(4);
  const store = new SegmentFolder(folder);
  const journal = new SegmentJournal(store, { clock, onWarning: (text) => warnings.push(text) });
  const writer = new Writer(journal, await journal.load(new AbortController().signal), HEADER, clock);
  await journal.close();
  rmSync(join(folder, segmentName(4)));
  states.push(...Array.from({ length: 3 }, () => ({ ...states.at(-1), isStored: false })));
  writer.put(configMap('shop/later', { data: { value: 'gone again' } }), {});
  await writer.store({});
  await journal.close();
  expect(warnings).toEqual([expect.stringMatching(/0000000004.jsonl.gz is missing.*starts afresh/)]);

  const afresh = clock.now();
  await window(5);
  await expectRestorable(afresh);
  expect(await valuesAt(folder, states[1].at)).toEqual(states[1].values);
  expect((await played()).values).toEqual(states.at(-1).values);
});
