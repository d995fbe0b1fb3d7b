// What a sync asks of the clusters and the table when there is little to do.
import { startLagMeter } from '../../local/lag.ts';
import { type FaultyProxy, startProxy } from '../../local/proxy.ts';
import { eventually, inParallel } from '../../local/wait.ts';
import type { Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { podName } from '../load.ts';
import { catchUp, checkpointOf, deploySync, finished } from '../worker.ts';

const COLLECTION = /^\/(api\/v1|apis\/[^/]+\/[^/]+)(\/namespaces\/[^/]+)?\/[^/]+$/;

/**
 * Two kinds of request are not counted: a list of one name, by which a worker asks where a resource's history stands, and
 * the single pages of Nodes by which it checks the target for kubelets and for taints.
 */
const listsOfObjects = (proxy: FaultyProxy) =>
  proxy
    .seen({ method: 'GET', path: COLLECTION, watch: false })
    .filter(({ query }) => !query.get('fieldSelector')?.startsWith('metadata.name='))
    .filter(({ path, query }) => !(path === '/api/v1/nodes' && query.has('labelSelector'))).length;

export const idle: Row = async (bench) => {
  const pair = await bench.inStep();
  const source = await bench.forThisRow(startProxy(pair.source, { tls: true }));
  const target = await bench.forThisRow(startProxy(pair.target, { tls: true }));
  const table = await bench.forThisRow(startProxy(pair.table));
  const wiring = { source, target, table: { name: pair.table.name, url: table.url } };
  const checkpointKb = JSON.stringify(await checkpointOf(pair.table)).length / 1024;
  const writesBefore = await pair.target.writes();

  const windowSeconds = 3 * bench.settings.seconds;
  const settings = { mode: 'continuous', window: `${windowSeconds}s` };
  const continuous = await bench.forThisRow(deploySync({ ...wiring, settings }));
  const { peakMb, durationMs } = await finished(continuous.startWorker(), 'deadline');
  // One write takes the lease and one gives it up, however long the window is.
  const perMinute = (count: number) => (count * 60_000) / durationMs;
  const writes = perMinute(Math.max(0, table.seen({ action: 'PutItem' }).length - 2));
  const reads = perMinute(table.seen({ action: 'GetItem' }).length);

  const ticking = await bench.forThisRow(deploySync(wiring));
  await finished(ticking.startWorker(), 'caught-up');
  table.requests.length = 0;
  const tick = await finished(ticking.startWorker(), 'caught-up');
  const tickWrites = table.seen({ action: 'PutItem' }).length;

  return [
    figure('Lists of objects in idle windows', listsOfObjects(source) + listsOfObjects(target), '', { atMost: 0 }),
    figure('Target writes', (await pair.target.writes()) - writesBefore, '', { atMost: 0 }),
    figure('Continuous: table writes, besides taking and leaving the lease', writes, 'a minute', { atMost: 12 }),
    figure('Continuous: table reads', reads, 'a minute'),
    figure('Continuous: peak memory', peakMb, 'MB'),
    figure('Catch-up: an idle window in a warm process', tick.durationMs, 'ms'),
    figure('Catch-up: table writes in that window', tickWrites, '', { atMost: 12 }),
    figure('Size of the checkpoint', checkpointKb, 'KB'),
  ];
};

export const repeatedChanges: Row = async (bench) => {
  const pair = await bench.inStep();
  const changes = Math.min(1000, bench.size.pods);
  const { name, path } = podName(0);
  const meter = await bench.forThisRow(startLagMeter(pair.target, '/api/v1/pods'));
  for (let change = 0; change < changes; change++) await pair.source.patch(path, meter.nextPatch(name));
  const before = await pair.target.writes();
  await catchUp(pair);
  await eventually(meter.allArrived);
  const writes = (await pair.target.writes()) - before;
  return [
    figure(`Target writes for a Pod changed ${counted(changes)} times between windows`, writes, '', { atMost: 5 }),
  ];
};

export const statusChurn: Row = async (bench) => {
  const pair = await bench.inStep();
  const { source, target } = pair;
  const keys = Array.from({ length: Math.min(100, Math.ceil(bench.size.pods / 10)) }, (_, index) => podName(index + 1));
  const meter = await bench.forThisRow(startLagMeter(target, '/api/v1/pods'));
  (await bench.forThisRow(deploySync({ ...pair, settings: { mode: 'continuous' } }))).startWorker();
  // Once a change to another Pod has arrived, the worker has seen all that came before it.
  const markArrives = async () => {
    await source.patch(podName(0).path, meter.nextPatch(podName(0).name));
    await eventually(meter.allArrived);
  };
  await markArrives();

  const podReads = { resource: 'pods', verb: 'GET' };
  const [readsBefore, writesBefore] = [await target.requests(podReads), await target.writes()];
  for (let round = 0; round < 10; round++) {
    await inParallel(keys, 4, ({ path }) => source.patchStatus(path, { message: `probe ${round} at ${Date.now()}` }));
  }
  await markArrives();
  const [reads, writes] = [(await target.requests(podReads)) - readsBefore, (await target.writes()) - writesBefore];
  // The last mark itself may take one read and takes one write.
  return [
    figure(`Target writes for 10 status changes to each of ${keys.length} Pods`, writes - 1, '', { atMost: 0 }),
    figure('Target reads for each of those Pods', Math.max(0, reads - 1) / keys.length, '', { atMost: 1 }),
  ];
};
