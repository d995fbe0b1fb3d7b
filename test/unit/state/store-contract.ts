import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import type { Store } from '../../../lib/state/store.ts';

const record = (value: string) => ({ value, token: randomUUID() });

/** What every store must do. `open` gives an empty one. */
export function storeContract(open: () => Promise<Store>) {
  test('creates a record only where there is none', async () => {
    const store = await open();
    const first = record('one');
    expect(await store.get('a')).toBeUndefined();
    expect(await store.put('a', record('early'), 'unknown')).toBe(false);
    expect(await store.put('a', first, undefined)).toBe(true);
    expect(await store.put('a', record('two'), undefined)).toBe(false);
    expect(await store.get('a')).toEqual(first);
  });

  test('replaces a record only for the holder of its token', async () => {
    const store = await open();
    const [first, second] = [record('one'), record('two')];
    await store.put('a', first, undefined);
    expect(await store.put('a', second, first.token)).toBe(true);
    expect(await store.put('a', record('late'), first.token)).toBe(false);
    expect(await store.get('a')).toEqual(second);
  });

  test('counts a repeated write as stored', async () => {
    const store = await open();
    const [first, second] = [record('one'), record('two')];
    for (const [next, expected] of [[first], [first], [second, first.token], [second, first.token]]) {
      expect(await store.put('a', next, expected)).toBe(true);
    }
    expect(await store.get('a')).toEqual(second);
  });

  test('deletes a record only for the holder of its token, and lets it be made again', async () => {
    const store = await open();
    const [first, second] = [record('one'), record('two')];
    await store.put('a', first, undefined);
    expect(await store.delete('a', 'other')).toBe(false);
    expect([await store.delete('a', first.token), await store.delete('a', first.token)]).toEqual([true, true]);
    expect(await store.put('a', record('late'), first.token)).toBe(false);
    expect(await store.get('a')).toBeUndefined();
    expect(await store.put('a', second, undefined)).toBe(true);
    expect(await store.get('a')).toEqual(second);
  });

  test('lets exactly one of many racing writers win', async () => {
    const store = await open();
    for (let round = 0; round < 8; round++) {
      const expected = (await store.get('a'))?.token;
      const rivals = Array.from({ length: 8 }, (_, i) => record(`${round}.${i}`));
      const won = await Promise.all(rivals.map((next) => store.put('a', next, expected)));
      const stored = await store.get('a');
      expect(rivals.filter((_, i) => won[i])).toEqual([stored]);
      if (round % 3 === 2) await store.delete('a', stored.token);
    }
  });

  test('keeps any key, token and value apart and intact', async () => {
    const store = await open();
    const keys = ['a', 'A', 'a/b', 'a%2fb', '..', '../a', 'a#b', 'é'];
    const stored = keys.map((key) => ({ value: `${key}\n\0😀${'x'.repeat(300_000)}`, token: `${key}.T` }));
    for (const [i, key] of keys.entries()) expect(await store.put(key, stored[i], undefined)).toBe(true);
    expect(await Promise.all(keys.map((key) => store.get(key)))).toEqual(stored);
  });
}
