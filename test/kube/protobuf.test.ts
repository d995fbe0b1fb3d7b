import fc from 'fast-check';
import { expect, test } from 'vitest';
import { skimCreated } from '../../lib/kube/protobuf.ts';

const field = (number, ...parts) => {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([number * 8 + 2, bytes.length]), bytes]);
};
const replyOf = (...metadata) => Buffer.concat([Buffer.from('k8s\0'), field(2, field(1, ...metadata))]);
const GENERATION = [7 * 8, 0x81, 0x01];

test('reads an object without a namespace, past an integer, and keeps any key', () => {
  const labels = [field(11, field(1, '__proto__'), field(2, 'a')), field(11, field(1, 'empty'))];
  const metadata = skimCreated(replyOf(field(1, 'n1'), field(3), field(5, 'u'), GENERATION, ...labels));
  expect(JSON.stringify(metadata)).toBe('{"name":"n1","uid":"u","labels":{"__proto__":"a","empty":""}}');
});

test('reads nothing from a reply that is cut short anywhere', () => {
  const whole = replyOf(field(1, 'n1'), field(12, field(1, 'stamp'), field(2, '1')));
  expect(skimCreated(whole).annotations).toEqual({ stamp: '1' });
  for (let length = 0; length < whole.length; length++) expect(skimCreated(whole.subarray(0, length))).toBeUndefined();
});

test.each([
  ['a field that overruns it', [12 * 8 + 2, 5, 0]],
  ['an integer without an end', [7 * 8, 0x81]],
  ['another wire type', [7 * 8 + 5, 0, 0, 0, 0]],
])('reads nothing from metadata with %s', (_, rest) => {
  expect(skimCreated(replyOf(field(1, 'n1'), rest))).toBeUndefined();
});

test('comes to an end on any bytes', () => {
  const read = (bytes) => skimCreated(replyOf(field(1, 'n1'), bytes))?.name;
  fc.assert(fc.property(fc.uint8Array({ maxLength: 100 }), (bytes) => [undefined, 'n1'].includes(read(bytes))));
});
