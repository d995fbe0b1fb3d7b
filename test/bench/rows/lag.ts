import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, startLagMeter } from '../../local/lag.ts';
import type { Plane } from '../../local/plane.ts';
import { startProxy } from '../../local/proxy.ts';
import { eventually, inOrderByKey } from '../../local/wait.ts';
import type { Bench, Row } from '../bench.ts';
import { figure } from '../figures.ts';
import { podName } from '../load.ts';
import { checkpointOf, deploySync, dropLease, dropPodCursor, finished } from '../worker.ts';

export const CHANGES_PER_SECOND = 50;
/** A prime, so that the changes are spread over every page of a list. */
const STRIDE = 7919;

/** Relabels Pods at a steady rate until `during` has ended, and returns each change's lag. */
export async function lagsDuring(
  bench: Bench,
  { source, target }: Record<'source' | 'target', Plane>,
  during: () => Promise<unknown>,
) {
  const meter = await bench.forThisRow(startLagMeter(target, '/api/v1/pods'));
  const writes: Promise<unknown>[] = [];
  const inOrder = inOrderByKey();
  const began = performance.now();
  // A change is sent when it is due, unless its Pod's last is unanswered: a busy source would swap the two.
  const timer = setInterval(() => {
    while (writes.length < ((performance.now() - began) * CHANGES_PER_SECOND) / 1000) {
      const { name, path } = podName((writes.length * STRIDE) % bench.size.pods);
      const patch = meter.nextPatch(name);
      const write = inOrder(name, () => source.patch(path, patch));
      // A failure is reported below, as this row's. Until then it must not end the process.
      write.catch(() => {});
      writes.push(write);
    }
  }, 4);
  await Promise.all([during(), sleep(100)]).finally(() => clearInterval(timer));
  await Promise.all(writes);
  await eventually(meter.allArrived, { timeoutMs: 120_000 });
  return meter.lagsMs;
}

export const lag: Row = async (bench) => {
  const pair = await bench.inStep();
  const { source, table } = pair;
  const settings = { mode: 'continuous' };
  const lambda = await bench.forThisRow(deploySync({ ...pair, settings }));
  const holder = lambda.startWorker();
  await lagsDuring(bench, pair, () => sleep(bench.settings.seconds * 50));
  const steady = await lagsDuring(bench, pair, () => sleep(bench.settings.seconds * 1000));

  const handover = await lagsDuring(bench, pair, async () => {
    lambda.startWorker((await checkpointOf(table)).lease.holder);
    await finished(holder, 'handover');
    await sleep(bench.settings.seconds * 100);
  });
  await lambda.stop();
  await dropLease(table);

  await dropPodCursor(table);
  const proxy = await bench.forThisRow(startProxy(source, { tls: true }));
  (await bench.forThisRow(deploySync({ ...pair, source: proxy, settings }))).startWorker();
  const listed = (last: boolean) => () =>
    proxy.seen({ path: /^\/api\/v1\/pods$/, watch: false }).length >= (last ? Math.ceil(bench.size.pods / 500) : 1);
  await eventually(listed(false), { everyMs: 5 });
  const relist = await lagsDuring(bench, pair, () =>
    eventually(listed(true), { timeoutMs: 300_000 }).then(() => sleep(500)),
  );

  return [
    figure(`Lag at ${CHANGES_PER_SECOND} changes a second, median`, percentile(steady, 0.5), 'ms'),
    figure('The same, p99', percentile(steady, 0.99), 'ms', { atMost: 100 }),
    figure('Worst lag across a handover', percentile(handover, 1), 'ms', { atMost: 1000 }),
    figure('Worst lag during a relist of all Pods', percentile(relist, 1), 'ms', { atMost: 1000 }),
  ];
};
