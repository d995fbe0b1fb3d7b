// The functions as Lambda runs them: on Node 24, over TLS, and held to the memory, the share of a core and the
// descriptors of their size.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DISPATCHER_MEMORY_MB } from '../../../infra/props.ts';
import { DEFAULT_TIMING } from '../../../lib/engine/mode.ts';
import { crd, namespace } from '../../local/builders.ts';
import { deployLocally } from '../../local/deployment.ts';
import { serve } from '../../local/http.ts';
import { percentile } from '../../local/lag.ts';
import type { LocalFunction } from '../../local/lambda.ts';
import { DESCRIPTORS, MB_FOR_A_CORE } from '../../local/lambda-limits.ts';
import { tempDir } from '../../local/process.ts';
import { type FaultyProxy, startProxy } from '../../local/proxy.ts';
import { startPlane } from '../../local/start-plane.ts';
import { startTable } from '../../local/table.ts';
import { findNode } from '../../local/tools.ts';
import { eventually, inParallel } from '../../local/wait.ts';
import { type Bench, expectCount, type Row } from '../bench.ts';
import { monthlyBill, writeUnits } from '../cost.ts';
import { counted, figure } from '../figures.ts';
import { checkpointOf, deploySync, finished, SYNC, type Wiring } from '../worker.ts';
import { CHANGES_PER_SECOND, lagsDuring } from './lag.ts';

/** A lease's holder stops writing this long after its last renewal. */
const USABLE_LEASE_MS = 0.85 * DEFAULT_TIMING.leaseMs;
const MOST_ITEM_KB = 400;
const AGGREGATED_DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

/** Gives a function Lambda's limits, and puts TLS in front of the AWS services that it calls. */
async function confine(bench: Bench, local: LocalFunction, memoryMb: number, more: Record<string, string> = {}) {
  const proxies: Record<string, FaultyProxy> = {};
  const env = { ...local.env, ...more };
  for (const [name, url] of Object.entries(env).filter(([name]) => name.startsWith('AWS_ENDPOINT_URL_'))) {
    proxies[name] = await bench.forThisRow(startProxy({ url }, { tls: true }));
    env[name] = proxies[name].url;
  }
  env.NODE_EXTRA_CA_CERTS = join(tempDir('authorities'), 'ca.pem');
  writeFileSync(
    env.NODE_EXTRA_CA_CERTS,
    Object.values(proxies)
      .map(({ ca }) => ca)
      .join(''),
  );
  Object.assign(local, { env, memoryMb, isLimited: true, node: await findNode(24) });
  return proxies.AWS_ENDPOINT_URL_DYNAMODB;
}

async function confinedWorker(bench: Bench, wiring: Wiring) {
  const lambda = await bench.forThisRow(deploySync(wiring));
  const table = await confine(bench, lambda.functions.worker, bench.settings.memoryMb);
  const saves = () => table.seen({ action: 'PutItem', when: ({ body }) => body.includes(`${SYNC}/checkpoint`) });
  const longestGap = () => {
    const times = saves().map(({ time }) => time);
    const longest = Math.max(...times.slice(1).map((time, index) => time - times[index]));
    return figure('Longest time between two renewals of the lease', longest, 'ms', { atMost: USABLE_LEASE_MS });
  };
  return { ...lambda, table, saves, longestGap };
}

export const lambdaCopy: Row = async (bench) => {
  const { memoryMb, seconds } = bench.settings;
  const pair = { source: await bench.source(), target: await bench.freshTarget() };
  const wiring = { ...pair, table: await bench.forThisRow(startTable()) };
  const first = await confinedWorker(bench, wiring);
  const copy = await finished(first.startWorker(), 'caught-up');
  await bench.expectAllPods(pair.target);
  const gap = first.longestGap();
  await finished(first.startWorker(), 'caught-up');
  first.table.requests.length = 0;
  const idle = await finished(first.startWorker(), 'caught-up');
  const catchUp = { seconds: idle.durationMs / 1000, memoryMb, writeUnits: writeUnits(first.saves()) };

  const following = await confinedWorker(bench, { ...wiring, settings: { mode: 'continuous' } });
  const worker = following.startWorker();
  await eventually(() => worker.logs.some((line) => line.includes('window started')));
  const coldLags = await lagsDuring(bench, pair, () => sleep(Math.min(seconds, 5) * 1000));
  const [began, usedBefore] = [performance.now(), worker.usage.processorMs];
  const lags = await lagsDuring(bench, pair, () => sleep(seconds * 1000));
  const cores = (worker.usage.processorMs - usedBefore) / (performance.now() - began);
  const renewals = (60_000 / DEFAULT_TIMING.checkpointMs) * writeUnits(following.saves().slice(-1));
  return [
    figure(`First copy of ${counted(bench.size.pods)} Pods at ${memoryMb} MB`, copy.durationMs / 1000, 's'),
    figure('Its peak memory', copy.peakMb, 'MB', { atMost: memoryMb }),
    gap,
    figure(`Lag at ${CHANGES_PER_SECOND} changes a second, median`, percentile(lags, 0.5), 'ms'),
    figure('The same, p99', percentile(lags, 0.99), 'ms', { atMost: 1000 }),
    figure('Part of its share of a core that this uses', cores / (memoryMb / MB_FOR_A_CORE), ''),
    figure("Worst lag in a cold process's first seconds", percentile(coldLags, 1), 'ms'),
    figure('An idle catch-up window in a warm process', idle.durationMs, 'ms'),
    figure('Whole monthly bill, continuous', monthlyBill({ seconds: 60, memoryMb, writeUnits: renewals }), 'USD'),
    figure('Whole monthly bill, idle catch-up', monthlyBill(catchUp), 'USD'),
  ];
};

export const lambdaCrds: Row = async (bench) => {
  const { memoryMb, crds } = bench.settings;
  const [source, target] = await Promise.all([bench.forThisRow(startPlane()), bench.forThisRow(startPlane())]);
  const definitions = Array.from({ length: crds }, (_, index) => crd(`kind${index}s.group${index % 30}.example.com`));
  const pathOf = ({ spec }) => `/apis/${spec.group}/v1/namespaces/shop/${spec.names.plural}`;
  await source.create(namespace('shop'));
  await inParallel(definitions, 8, (definition) => source.create(definition));
  await inParallel(definitions, 64, (definition) => {
    const { group, names } = definition.spec;
    const body = { apiVersion: `${group}/v1`, kind: names.kind, metadata: { name: 'one' } };
    return eventually(() => source.create(pathOf(definition), body));
  });
  // The discovery that the worker reads is the last to learn of a definition.
  await eventually(async () => {
    const served = JSON.stringify(await source.request('GET', '/apis', undefined, { accept: AGGREGATED_DISCOVERY }));
    return definitions.every(({ spec }) => served.includes(`"${spec.names.plural}"`));
  });

  const resources = ['default', ...definitions.map(({ metadata }) => metadata.name)];
  const settings = { profile: 'mirror', mode: 'continuous', resources };
  const table = await bench.forThisRow(startTable());
  const lambda = await confinedWorker(bench, { source, target, table, settings });
  const first = lambda.startWorker();
  const patience = { timeoutMs: 600_000, everyMs: 500 };
  const arrived = (step?: string) =>
    inParallel(definitions, 1, (definition) =>
      eventually(async () => {
        if (lambda.running().length === 0) return true;
        return (await target.get(`${pathOf(definition)}/one`)).metadata.labels?.step === step;
      }, patience),
    );
  await arrived();
  const copiedMs = Date.now() - first.startedAt;
  const successor = lambda.startWorker((await checkpointOf(table)).lease?.holder);
  const { peakMb } = await finished(first, 'handover');
  await inParallel(definitions, 8, (each) =>
    source.patch(`${pathOf(each)}/one`, { metadata: { labels: { step: '2' } } }),
  );
  await arrived('2');
  expectCount('Workers that still run', lambda.running().length, 1);
  const descriptors = Math.max(...[first, successor].map(({ usage }) => usage?.mostDescriptors ?? 0));
  const largest = Math.max(...lambda.saves().map((save) => writeUnits([save])));
  return [
    figure(`First mirror of ${crds} CRDs, with an object each, at ${memoryMb} MB`, copiedMs / 1000, 's'),
    figure('Its peak memory', peakMb, 'MB', { atMost: memoryMb }),
    figure('Most descriptors, also in a successor', descriptors, '', { atMost: DESCRIPTORS - 1 }),
    figure('Largest checkpoint, as stored', largest, 'KB', { atMost: MOST_ITEM_KB }),
    lambda.longestGap(),
  ];
};

export const lambdaTick: Row = async (bench) => {
  const { syncs: count, rounds } = bench.settings;
  const clusters = { source: { secret: 'source' }, target: { secret: 'target' } };
  const syncs = Array.from({ length: count }, (_, index) => ({ name: `s${index}`, ...clusters }));
  const table = await bench.forThisRow(startTable());
  const invoking = await bench.forThisRow(serve((_, response) => response.writeHead(202).end()));
  const ticks: Record<'cold' | 'warm', number[]> = { cold: [], warm: [] };
  let retries = 0;
  for (let round = 0; round < 2 * rounds; round++) {
    const lambda = await bench.forThisRow(deployLocally({ config: { syncs }, table, secrets: {} }));
    const more = { AWS_ENDPOINT_URL_LAMBDA: invoking.url };
    const proxy = await confine(bench, lambda.functions.dispatcher, DISPATCHER_MEMORY_MB, more);
    for (const times of [ticks.cold, ticks.warm]) {
      const { result, error, durationMs } = await lambda.invoke('dispatcher').done;
      expectCount(`Workers started (${error?.errorMessage})`, result?.started.length, count);
      times.push(durationMs);
    }
    retries += proxy.seen({ when: ({ headers }) => !headers['amz-sdk-request']?.includes('attempt=1') }).length;
  }
  return [
    figure(`Slowest cold tick for ${count} syncs at ${DISPATCHER_MEMORY_MB} MB`, Math.max(...ticks.cold), 'ms'),
    figure('Slowest warm tick', Math.max(...ticks.warm), 'ms'),
    figure(`Table requests that were tried again, in ${4 * rounds} ticks`, retries, '', { atMost: 0 }),
  ];
};
