import { Readable } from 'node:stream';
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { openRecording, readEvents } from '../../../lib/record/reader.ts';
import { effectOf, InFlight } from '../../../lib/replay/order.ts';
import { Timeline } from '../../../lib/replay/timeline.ts';
import { eventsIn, recordingOf, START, saved, savings } from '../../cluster/record/helpers.ts';
import { node, pod } from '../../local/index.ts';

const web = pod('web', { metadata: { annotations: { note: 'größe ✓ {'.repeat(20_000) } } });
const text = recordingOf([
  [0, 'Add', node('n1')],
  [1, 'Add', web],
  [2, 'Delete', pod('web')],
]);
const [first, second, third] = text.split('\n') as [string, string, string];

async function collect(parts) {
  const [events, warnings] = [[], []] as [unknown[], string[]];
  for await (const event of readEvents(parts, { onWarning: (warning) => warnings.push(warning) })) events.push(event);
  return { events, warnings };
}

const read = async (content: string | Buffer) => collect((await openRecording(saved(content))).parts);

const readParts = (...contents: Buffer[]) =>
  collect(contents.map((bytes, i) => ({ name: `part ${i + 1}`, size: 0, open: () => Readable.from([bytes]) })));

test.each(
  Object.entries({
    ...savings,
    gzip: (it) => gzipSync(it),
    'gzip of UTF-16': (it) => gzipSync(savings['big-endian UTF-16'](it)),
  }),
)('reads the same events from a recording saved with %s', async (_, save) =>
  expect(await read(save(text))).toEqual({ events: eventsIn(text), warnings: [] }),
);

test.each([
  ['plain', `${first}\n${second.slice(0, 500)}`],
  ['with a newline after the cut', `${first}\n${second.slice(0, 500)}\n`],
  ['inside gzip', Buffer.concat([gzipSync(`${first}\n`), gzipSync(`${second}\n`).subarray(0, 350)])],
])('warns of a last line that is cut short (%s), and keeps the rest', async (_, content) => {
  const { events, warnings } = await read(content);
  expect(events).toEqual(eventsIn(first));
  expect(warnings).toEqual([expect.stringMatching(/line 2: the last line is cut short/)]);
});

test('wherever a gzip is cut, the last part warns and keeps every whole event, and an earlier part fails', async () => {
  const whole = gzipSync(recordingOf(['a', 'b', 'c'].map((name, i) => [i, 'Add', pod(name)])));
  for (let length = 2; length < whole.length; length++) {
    const cut = whole.subarray(0, length);
    const kept = String(gunzipSync(cut, { finishFlush: constants.Z_SYNC_FLUSH })).split('\n');
    const { events, warnings } = await readParts(cut);
    expect(events.length).toBe(kept.filter((line) => line.split('{').length === line.split('}').length && line).length);
    expect(warnings).toEqual([expect.stringMatching(/^part 1.* cut short/)]);
    await expect(readParts(whole, cut, whole)).rejects.toThrow('part 2: it is cut short');
  }
});

test('keeps every event of a long gzip that lacks only its trailer, however slowly it is read', async () => {
  const long = recordingOf(Array.from({ length: 1000 }, (_, i) => [i, 'Add', pod(`p${i}`)]));
  const { parts } = await openRecording(saved(gzipSync(long).subarray(0, -8)));
  const [events, warnings] = [[], []];
  for await (const event of readEvents(parts, { onWarning: (warning) => warnings.push(warning) })) {
    events.push(event);
    await new Promise(setImmediate);
  }
  expect(events).toEqual(eventsIn(long));
  expect(warnings).toEqual([expect.stringContaining('it is cut short at line 1000')]);
});

test('an empty segment is an error, or a warning if it is the last', async () => {
  const [whole, empty] = [gzipSync(`${first}\n`), Buffer.alloc(0)];
  await expect(readParts(whole, empty, whole)).rejects.toThrow('part 2: it is cut short before its first event');
  expect((await readParts(whole, empty)).warnings).toEqual(['part 2: it is cut short before its first event']);
});

const changed = (fields) => JSON.stringify({ ...JSON.parse(third), ...fields });

test.each([
  ['a line cut short before the last', third.slice(0, 50), 'not valid JSON'],
  ['text', 'error: the server is gone', 'not valid JSON'],
  ['an unknown event', changed({ event: 'Patch' }), 'not Add, Update or Delete'],
  ['a time without a zone', changed({ time: '2026-03-01T12:00:00' }), 'not a time with a zone'],
  ['no object', changed({ resource: null }), 'is not a Kubernetes object'],
  ['a later format', changed({ kubeSyncer: { header: { format: 2 } } }), 'a later release'],
  ['a damaged header', changed({ kubeSyncer: { header: { format: null } } }), 'is damaged'],
  ['damaged needs', changed({ kubeSyncer: { needs: 'all' } }), 'is not a list'],
  ['a snapshot', JSON.stringify(node('n1')), 'source: { file: PATH }'],
  [
    'too much nesting',
    changed({ resource: pod('a', { spec: JSON.parse(`${'['.repeat(300)}${']'.repeat(300)}`) }) }),
    'nested',
  ],
  ['a line past the limit', ' '.repeat(17 * 2 ** 20), 'longer than the limit of 16 MiB'],
])('fails on %s, with its line number', async (_, line, cause) => {
  const error = await read(`${first}\n\n${line}\n${third}\n`).catch((failure) => failure);
  expect(error.message).toContain('line 3: ');
  expect(error.message).toContain(cause);
});

test('says how to convert events that were saved as one JSON list', async () => {
  for (const indent of [0, 2])
    await expect(read(JSON.stringify(eventsIn(text), null, indent))).rejects.toThrow("jq -c '.[]'");
});

test('fails on a whole last line that is wrong, and on damaged gzip', async () => {
  await expect(read(`${first}\n{"time": oops}\n`)).rejects.toThrow('line 2: it is not valid JSON');
  await expect(read(text.replaceAll('\n', '\r'))).rejects.toThrow('line 1: it is not valid JSON');
  // The first block's type and the checksum: damage elsewhere may decompress to a bad line, depending on the zlib.
  const { length } = gzipSync(text);
  for (const [from, to] of [
    [10, 11],
    [length - 8, length - 4],
  ]) {
    await expect(read(gzipSync(text).fill(7, from, to))).rejects.toThrow('cannot be decompressed');
  }
});

test('counts blank lines of every form, across the chunks in which a file is read', async () => {
  const blanks = '\n\r\n \t\n'.repeat(100_000);
  await expect(read(`${blanks}${first}\n${blanks}  oops\n`)).rejects.toThrow('line 600002:');
});

test('stops at the limit in a gzip that expands to nothing but blank lines', async () => {
  const member = gzipSync(Buffer.alloc(16 * 2 ** 20, '\n'));
  await expect(read(Buffer.concat(Array(17).fill(member)))).rejects.toThrow('expands more than the limit of 500 times');
});

test("finds the snapshot in another tool's recording by the objects' ages", async () => {
  const born = (name, seconds) =>
    pod(name, { metadata: { creationTimestamp: new Date(START + seconds * 1000).toISOString() } });
  const file = saved(
    recordingOf([
      [0, 'Add', node('n1')],
      [3, 'Add', born('old', -60)],
      [4, 'Add', born('new', 4)],
      [5, 'Add', born('late', -5)],
    ]),
  );
  const timeline = await Timeline.open(await openRecording(file), {});
  const marks = [];
  for (; timeline.next; await timeline.advance()) marks.push(timeline.next.inSnapshot);
  expect(marks).toEqual([true, true, false, false]);
});

test('waits between events only where their order decides a placement', () => {
  const waits = (...events) => {
    const [before, after] = eventsIn(recordingOf(events.map(([event, object]) => [0, event, object])));
    const inFlight = new InFlight();
    inFlight.add(before, effectOf(before, false));
    return inFlight.mustWait(after, effectOf(after, false));
  };
  expect(waits(['Delete', pod('a')], ['Add', pod('b')])).toBe(true);
  expect(waits(['Update', pod('a', { status: { phase: 'Succeeded' } })], ['Add', pod('b')])).toBe(true);
  expect(waits(['Add', node('n')], ['Add', pod('b')])).toBe(true);
  expect(waits(['Add', pod('a')], ['Delete', pod('a')])).toBe(true);
  expect(waits(['Add', pod('a')], ['Add', pod('b')])).toBe(false);
  expect(waits(['Update', pod('a')], ['Add', pod('b')])).toBe(false);
  expect(waits(['Delete', pod('a')], ['Delete', pod('b')])).toBe(false);
});

test.each([
  ['JSON', JSON.stringify(node('n1'), null, 4)],
  ['YAML', 'apiVersion: v1\nitems: []\nkind: List\n'],
])("says how kubectl's %s is read instead", (_, dump) => expect(read(dump)).rejects.toThrow('source: { file: PATH }'));

test.each([
  ['a small file', 100, (it) => it],
  ['a small gzip file', 100, gzipSync],
  ['a gzip file that is read at one go', 5000, gzipSync],
])('progress through %s follows the events', async (_, count, save) => {
  const events = Array.from({ length: count }, (_, i) => [i, 'Add', pod(`p${i}`)]);
  const timeline = await Timeline.open(await openRecording(saved(save(recordingOf(events)))), {});
  while (timeline.next.index < count / 2) await timeline.advance();
  expect(timeline.share).toBeCloseTo(0.5, 1);
  await timeline.close();
});
