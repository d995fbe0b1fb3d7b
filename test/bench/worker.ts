import { gunzipSync } from 'node:zlib';
import type { Endpoint, Json } from '../local/api.ts';
import { deployLocally } from '../local/deployment.ts';
import { kubeconfigText } from '../local/kubeconfig.ts';
import type { Invocation } from '../local/lambda.ts';
import type { Table } from '../local/table.ts';

export const SYNC = 'bench';

export interface Wiring {
  source: Endpoint;
  target: Endpoint;
  table: Pick<Table, 'name' | 'url'>;
  /** Keys of the sync. The mode is `catch-up` unless given. */
  settings?: Json;
  dist?: string;
}

export async function deploySync({ source, target, table, settings, dist }: Wiring) {
  const sync = {
    name: SYNC,
    source: { secret: 'source' },
    target: { secret: 'target' },
    mode: 'catch-up',
    window: '14m',
  };
  const secrets = { source: kubeconfigText(source), target: kubeconfigText(target) };
  const lambda = await deployLocally({ config: { syncs: [{ ...sync, ...settings }] }, table, secrets, dist });
  return { ...lambda, startWorker: (succeeds?: string) => lambda.invoke('worker', { sync: SYNC, succeeds }) };
}

/** Waits for a window, and fails unless it ended in one of the given ways with nothing parked. */
export async function finished(worker: Invocation, ...endings: string[]) {
  const { result, error, durationMs, maxRssKb = Number.NaN, cpuMs = Number.NaN } = await worker.done;
  if (!endings.includes(result?.ended) || result.counts.parked > 0) {
    const log = worker.logs.slice(-10).join('\n');
    throw new Error(`The worker did not end well: ${error?.errorMessage ?? JSON.stringify(result)}\n${log}`);
  }
  return { lists: result.lists as number, durationMs, peakMb: maxRssKb / 1024, cpuMs };
}

/** One catch-up window, in a new process. */
export async function catchUp(wiring: Wiring) {
  const lambda = await deploySync(wiring);
  return finished(lambda.startWorker(), 'caught-up').finally(lambda.stop);
}

async function checkpointItem(table: Table) {
  return (await table.call('GetItem', { Key: { key: { S: `${SYNC}/checkpoint` } } })).Item;
}

export async function checkpointOf(table: Table) {
  const { value, gzip } = await checkpointItem(table);
  return JSON.parse(gzip ? gunzipSync(Buffer.from(gzip.B, 'base64')).toString() : value.S);
}

async function editCheckpoint(table: Table, edit: (checkpoint: Json) => void) {
  const [item, checkpoint] = [await checkpointItem(table), await checkpointOf(table)];
  edit(checkpoint);
  await table.call('PutItem', { Item: { ...item, value: { S: JSON.stringify(checkpoint) } } });
}

/** Leads to the same relist as an expired cursor, which a quiet API server cannot be made to give for one resource. */
export function dropPodCursor(table: Table) {
  return editCheckpoint(table, ({ resources }) => Object.assign(resources.pods, { cursors: {} }));
}

/** Saves waiting out the lease of a worker that the benchmark has killed. */
export function dropLease(table: Table) {
  return editCheckpoint(table, (checkpoint) => delete checkpoint.lease);
}
