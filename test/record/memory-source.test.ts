import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MemorySource } from '../../lib/sources/memory-source.ts';
import { TextPool } from '../../lib/sources/text-pool.ts';
import { pod } from '../local/index.ts';

test('a pool gives back every text that it holds, whatever was freed around it', () => {
  const lengths = fc.oneof(fc.nat(1100), fc.constantFrom(0, 508, 1016, 21_845, 21_846, 65_536, 300_000));
  const text = fc
    .tuple(fc.string({ unit: 'grapheme', minLength: 1, maxLength: 5 }), lengths)
    .map(([piece, length]) => piece.repeat(Math.ceil(length / piece.length)));
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(5), text), { maxLength: 30 }), (steps) => {
      const [pool, held] = [new TextPool(), new Map()];
      for (const [key, value] of steps) {
        if (held.has(key)) pool.free(held.get(key).stored);
        held.set(key, { stored: pool.store(value), value });
        for (const each of held.values()) expect(pool.read(each.stored) === each.value).toBe(true);
      }
    }),
  );
});

const newSource = () => new MemorySource({ endpoint: 'memory', identity: 'memory', version: 0 });
const padded = (name: string, text: string) => pod(name, { metadata: { annotations: { text } } });

test('a watch that reconnects gets each change as it was, although older texts have been written over', async () => {
  const source = newSource();
  const expected = [];
  for (let version = 1; version <= 2999; version++) {
    const name = `p${version % 7}`;
    const isDelete = version > 7 && version % 5 === 0;
    const text = isDelete ? expected[version - 8].text : `${version} `.repeat(version % 300);
    if (isDelete) source.remove('/Pod', `default/${name}`, version);
    else source.put(padded(name, text), name, version);
    expected.push({ version: String(version), isDelete, text });
  }
  const pods = (await source.discover()).resources.find(({ id }) => id === 'pods');
  await expect(source.watch(pods, { version: '1999', timeoutSeconds: 60 })).rejects.toThrow('too old');
  const events = await source.watch(pods, { version: '2000', timeoutSeconds: 60 });
  // Before the reader takes one, the history moves past all that it was sent.
  for (let version = 3000; version < 5000; version++) source.put(padded('later', 'x'.repeat(900)), 'later', version);
  const seen = [];
  for await (const { type, object } of events) {
    if (type === 'BOOKMARK') break;
    const { resourceVersion, annotations } = object.metadata;
    seen.push({ version: resourceVersion, isDelete: type === 'DELETED', text: annotations.text });
  }
  source.close();
  expect(seen).toEqual(expected.slice(2000));
});

test('takes no more room as objects change, go, and come in other sizes', () => {
  const source = newSource();
  let version = 0;
  const churn = (bytes: number) => {
    for (let turn = 0; turn < 1000; turn++) {
      source.put(padded(`p${turn}`, 'x'.repeat(bytes)), 'uid', ++version);
      source.put(padded(`p${turn}`, 'y'.repeat(bytes)), 'uid', ++version);
      source.remove('/Pod', `default/p${turn}`, ++version);
    }
    return process.memoryUsage().arrayBuffers;
  };
  const before = churn(9000);
  const after = Math.max(...[8000, 6000, 4000, 2000, 9000].map(churn));
  expect(after - before).toBeLessThan(2 ** 20);
});
