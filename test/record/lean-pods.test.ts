import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readEvents } from '../../lib/record/reader.ts';
import { configMap, pod } from '../local/index.ts';
import { eventsIn, recordingOf } from './helpers.ts';

const managing = (spec) => [
  { manager: 'creator', operation: 'Update', fieldsV1: { 'f:spec': spec } },
  { manager: 'kubelet', fieldsV1: { 'f:status': { 'f:conditions': { 'k:{"type":"Ready"}': { '.': {} } } } } },
];
const managedFields = managing({ 'f:schedulerName': {} });
const lineOf = (object) => recordingOf([[0, 'Add', object]]);
const scheduled = lineOf(pod('a', { metadata: { managedFields } }));

async function read(text: string, leanPods = true) {
  const part = { name: 'file', size: 0, open: () => [Buffer.from(text)] };
  const events = [];
  for await (const event of readEvents([part], { leanPods })) events.push(event);
  return events;
}

test("cuts a scheduled Pod's managedFields, and nothing else", async () => {
  expect(await read(scheduled)).toEqual(eventsIn(lineOf(pod('a', { metadata: { managedFields: [] } }))));
  expect(await read(scheduled, false)).toEqual(eventsIn(scheduled));
});

const pinned = lineOf(pod('a', { metadata: { managedFields: managing({ 'f:nodeName': {} }) } }));
const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'a' }];

test.each([
  ['a Pod that was created on its node', pinned],
  ['the same with an escape in the name', pinned.replace('f:nodeName', String.raw`f:node\u004eame`)],
  ['another kind that a Pod owns', lineOf(configMap('c', { metadata: { managedFields, ownerReferences } }))],
  ['a Pod of another group', scheduled.replace('"v1"', '"example.com/v1"')],
  ['a field of that name elsewhere', lineOf(pod('a', { spec: { managedFields } }))],
  [
    'the same before an empty list',
    lineOf({ spec: { managedFields }, kind: 'Pod', apiVersion: 'v1', metadata: { name: 'a', managedFields: [] } }),
  ],
  ['the same after one', lineOf(pod('a', { metadata: { managedFields: [] }, status: { managedFields } }))],
  [
    'the same after one with a space',
    lineOf(pod('a', { metadata: { managedFields: [] }, status: { managedFields } })).replace(':[]', ' :[]'),
  ],
  ['a line of megabytes', lineOf(pod('a', { metadata: { managedFields: Array(30_000).fill(managedFields[0]) } }))],
])('leaves %s whole', async (_, line) => {
  expect(await read(line)).toEqual(eventsIn(line));
});

test('a damaged line is refused, or read, exactly as it is without the cut', async () => {
  const start = scheduled.indexOf('"managedFields"');
  const edit = fc.tuple(
    fc.integer({ min: start, max: start + JSON.stringify(managedFields).length + 20 }),
    fc.constantFrom(0, 1),
    fc.constantFrom('', ...'{}[]",:\\ \tx1'),
  );
  const outcome = (text: string, lean: boolean) =>
    read(text + scheduled, lean).then(
      (events) => events.map(({ resource }) => ({ ...resource, metadata: { ...resource.metadata, managedFields: 0 } })),
      (error) => error.message,
    );
  await fc.assert(
    fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 2 }), async (edits) => {
      const text = edits.reduce((it, [at, cut, put]) => it.slice(0, at) + put + it.slice(at + cut), scheduled);
      expect(await outcome(text, true)).toEqual(await outcome(text, false));
    }),
    { numRuns: 2000 },
  );
});
