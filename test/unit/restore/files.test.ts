import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FileJournal } from '../../../lib/record/file-journal.ts';
import { openRecording } from '../../../lib/record/reader.ts';
import { Writer } from '../../../lib/record/writer.ts';
import { Timeline } from '../../../lib/replay/timeline.ts';
import { eventsIn, recordingOf, START, saved, savings, textOf } from '../../cluster/record/helpers.ts';
import { fixturePath } from '../../fixtures/first-release/restore.ts';
import { configMap, tempDir } from '../../local/index.ts';
import { changesIn, exported, HEADER, iso, valuesAt } from './support.ts';

const valued = (value: string, name = 'a') => configMap(`shop/${name}`, { data: { value } });

/** One run of a recorder, from `second` on, that stores each batch ten seconds after the last and ends properly. */
async function run(file: string, second: number, batches: unknown[][]) {
  let now = START + second * 1000;
  const journal = new FileJournal(file, () => {});
  const writer = new Writer(journal, await journal.load(new AbortController().signal), HEADER, { now: () => now });
  for (const batch of batches) {
    for (const object of batch) writer.put(object, {});
    writer.endSnapshot();
    now += 10_000;
    writer.coverage.reach(now - 1);
    await writer.store({}, batch === batches.at(-1));
  }
  await journal.close();
}

test.each(['plain.jsonl', 'packed.jsonl.gz'])('heartbeats and the end mark add no line to %s', async (name) => {
  const file = join(tempDir('marks'), name);
  await run(file, 0, [[valued('1')], [], [valued('2')], [], []]);
  await run(file, 100, [[], []]);
  expect(eventsIn(textOf(file)).map(({ event }) => event)).toEqual(['Add', 'Update']);
  expect(await changesIn(file)).toMatchObject({
    until: iso(START + 119_999),
    ended: true,
    gaps: [{ until: iso(START + 100_000) }],
  });
  await run(file, 200, [[valued('3')]]);
  const values = await Promise.all([15, 45, 115, 205].map((second) => valuesAt(file, START + second * 1000)));
  expect(values.map(({ a }) => a)).toEqual(['1', '2', '2', '3']);
  await expect(valuesAt(file, START + 150_000)).rejects.toThrow('the recorder was down');
});

async function threeBatches() {
  const file = join(tempDir('marks'), 'whole.jsonl');
  await run(file, 0, [[valued('1'), valued('1', 'b')], [valued('2'), valued('2', 'b')], [valued('3')]]);
  return readFileSync(file, 'utf8');
}

test("a recording that was cut at any line's end is told from a whole one, and gives no part of a batch", async () => {
  const lines = (await threeBatches()).split(/(?<=\n)/);
  const cutAt = (count: number) => saved(lines.slice(0, count).join(''));
  expect(await Promise.all([1, 2, 3, 4, 5].map(async (count) => (await changesIn(cutAt(count))).ended))).toEqual([
    false,
    false,
    false,
    false,
    true,
  ]);
  await expect(exported(cutAt(1))).rejects.toThrow('it can vouch for no time');
  await expect(exported(cutAt(3))).rejects.toThrow(
    `it is cut short, so its end is unknown. The last time that it can vouch for is ${iso(START + 9999)}`,
  );
  await expect(valuesAt(cutAt(3), START + 15_000)).rejects.toThrow('after the recording ends');
  expect((await exported(cutAt(4))).notes).toContainEqual(expect.stringContaining('no end mark'));
  const warningsOfPlaying = async (count: number) => {
    const warnings = [];
    const timeline = await Timeline.open(await openRecording(cutAt(count)), {
      onWarning: (text) => warnings.push(text),
    });
    while (timeline.next) await timeline.advance();
    return warnings;
  };
  expect([await warningsOfPlaying(4), await warningsOfPlaying(5)]).toEqual([
    [expect.stringContaining('no end mark')],
    [],
  ]);
  await expect(exported(saved(lines.slice(2).join('')))).rejects.toThrow('its beginning is missing');
  await expect(exported(saved(''))).rejects.toThrow('it holds no events');
  await expect(exported(saved(lines.join('').replace('"spans":[', '"spans":[7,')))).rejects.toThrow(
    'line 2: its "kubeSyncer.mark" is damaged',
  );
});

test.each(Object.entries(savings))('a recording that was saved with %s exports and resumes', async (_, save) => {
  const file = saved(save(await threeBatches()));
  expect(await valuesAt(file, START + 15_000)).toEqual({ a: '2', b: '2' });
  await run(file, 100, [[]]);
  expect(await valuesAt(file, START + 105_000)).toEqual({ a: '3', b: '2' });
});

test.each(['recording.jsonl', 'segments'])(
  "the first release's %s has a history, and is known to be redacted",
  async (name) => {
    const { changes } = await changesIn(fixturePath(name));
    expect(changes).toMatchObject([{ action: 'update', resource: 'pods' }]);
    await expect(exported(fixturePath(name))).rejects.toThrow('it is redacted');
  },
);

test("the first release's unredacted recording exports with a caution, also once this release has gone on with it", async () => {
  const events = eventsIn(
    recordingOf([
      [0, 'Add', valued('1')],
      [1, 'Add', valued('1', 'b')],
      [20, 'Update', valued('2')],
    ]),
  );
  events[0].kubeSyncer = { header: { format: 1, settings: HEADER.settings, applied: HEADER.applied }, snapshot: true };
  events[1].kubeSyncer = { snapshot: true, endsSnapshot: true, cursors: {} };
  events[2].kubeSyncer = { cursors: {} };
  const file = saved(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  for (const isResumed of [false, true]) {
    if (isResumed) await run(file, 100, [[valued('3')]]);
    expect(await valuesAt(file, START + 10_000)).toEqual({ a: '1', b: '1' });
    expect((await exported(file, { at: START + 20_000 })).notes).toContainEqual(
      expect.stringContaining('does not say when'),
    );
    await expect(valuesAt(file, START + 500)).rejects.toThrow('before the recording starts');
    await expect(valuesAt(file, START + 50_000)).rejects.toThrow('it cannot vouch');
  }
});

test("another tool's recording exports with a caution, from the end of its first Adds", async () => {
  const old = (name: string) =>
    configMap(`shop/${name}`, { metadata: { creationTimestamp: iso(START - 1000) }, data: { value: '1' } });
  const file = saved(
    recordingOf([
      [0, 'Add', old('a')],
      [2, 'Add', old('b')],
      [9, 'Delete', valued('')],
    ]),
  );
  await expect(valuesAt(file, START + 1000)).rejects.toThrow('before the recording starts');
  expect([await valuesAt(file, START + 5000), await valuesAt(file)]).toEqual([{ a: '1', b: '1' }, { b: '1' }]);
  expect((await exported(file)).notes).toContainEqual(expect.stringContaining('does not say when'));
});
