import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { snapshotsIn } from '../../lib/record/chain.ts';
import { SegmentFolder } from '../../lib/record/folder-segments.ts';
import { segmentName } from '../../lib/record/format.ts';
import { configFile, succeeds } from '../cluster/record/helpers.ts';
import { configMap, eventually, namespace, startCli, tempDir, useClusters } from '../local/index.ts';
import { changesIn, valuesAt } from '../unit/restore/support.ts';

const { source, target } = await useClusters();
/** Longer than the killed window's lease, so that the kill is still inside it when the successor removes segments. */
const KEEP_MS = 45_000;

test('retention across a killed window loses nothing inside keep', { timeout: 240_000 }, async () => {
  const counter = (value: number) => configMap('shop/counter', { data: { value: `${value}` } });
  await source.createAll(namespace('shop'), counter(0), configMap('shop/quiet', { data: { value: 'old' } }));
  const folder = join(tempDir('retention'), 'history');
  const clusters = { source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } };
  const record = { folder, keep: `${KEEP_MS}ms`, snapshotEvery: '5s' };
  const config = [
    '--config',
    configFile({ ...clusters, profile: 'standby', resources: ['configmaps'], redact: false, record }),
  ];
  let count = 0;
  const countUntil = (check: () => unknown) =>
    eventually(async () => Boolean(await source.patch(counter(0), counter(++count))) && Boolean(await check()), {
      everyMs: 500,
      timeoutMs: 120_000,
    });
  const newest = () =>
    readdirSync(folder)
      .filter((name) => /^\d/.test(name))
      .at(-1);

  const killed = await startCli(['run', ...config]);
  await countUntil(() => newest() >= segmentName(5));
  await source.patch(counter(0), counter(++count));
  killed.kill('SIGKILL');
  await killed.exited;
  const [killedAt, lastStored] = [count, newest()];

  const successor = await startCli(['run', ...config]);
  await countUntil(() => newest() > lastStored && !readdirSync(folder).includes(segmentName(2)));
  // The last patch may not have reached its watch yet.
  await eventually(async () => (await valuesAt(folder)).counter === `${count}`, { timeoutMs: 60_000 });
  successor.kill('SIGINT');
  await successor.exited;

  // What is inside keep now was inside it whenever anything was removed.
  const since = Date.now() - KEEP_MS;
  const { changes, gaps, from } = await changesIn(folder, {}, { kinds: ['cm'], name: 'counter' });
  const [oldest] = await snapshotsIn(new SegmentFolder(folder));
  expect(oldest.time).toBeLessThanOrEqual(since);
  expect(await valuesAt(folder, Date.parse(from))).toMatchObject({ quiet: 'old' });
  const values = changes.map(({ fields }) => Number(fields[0].to));
  expect(values).toEqual(Array.from({ length: values.length }, (_, index) => count - values.length + 1 + index));
  expect(values).toContain(killedAt);
  // Of two changes that were seen in one millisecond, `before` undoes both.
  const undoable = changes.filter(({ before }, index) => before && before !== changes[index - 1]?.before);
  for (const { before, late, fields } of undoable) {
    if (!late) expect(await valuesAt(folder, Date.parse(before))).toEqual({ counter: fields[0].from, quiet: 'old' });
  }
  const longest = gaps
    .toSorted((a, b) => Date.parse(a.until) - Date.parse(a.from) - Date.parse(b.until) + Date.parse(b.from))
    .at(-1);
  await expect(valuesAt(folder, Date.parse(longest.from) + 1)).rejects.toThrow('the recorder was down');

  await target.reset();
  await succeeds(['replay', folder, '--speed', 'max', ...config]);
  expect((await target.get(counter(0))).data.value).toBe(`${count}`);
});
