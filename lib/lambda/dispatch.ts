import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { awsFailure, clientSettings } from '../aws/clients.ts';
import { noteWorker } from '../aws/deployed-worker.ts';
import { DynamoStore } from '../aws/dynamo-store.ts';
import { inParallel } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { levelsOf, type Report } from '../run/measures.ts';
import { statusOf } from '../state/status.ts';
import { isDue, readState } from '../state/sync-state.ts';
import { announce } from './announce.ts';
import { ENV, MOST_SYNCS_ALARMED_SINGLY } from './contract.ts';
import { type Deployment, requiredEnv, syncNamed } from './deployment.ts';
import { sharedReadings } from './readings.ts';
import { type Invocation, Telemetry } from './telemetry.ts';
import type { WorkOrder } from './work.ts';

/** Any event without `sync` is a tick for all syncs. */
export type DispatchEvent = { sync?: unknown } | null | undefined;

// Each lane needs three TLS connections. On a share of a core, many handshakes at once outlast the SDK's timeout.
const LANES = 8;
// A connection that has lain idle for minutes may have been dropped without a word.
const KEEP_CLIENTS_MS = 150_000;

let kept: { store: DynamoStore; lambda: LambdaClient; usedAt: number } | undefined;

/** The last tick's clients, with their connections, if it was recent. */
function clientsFor(table: string): { store: DynamoStore; lambda: LambdaClient } {
  if (!kept || Date.now() - kept.usedAt > KEEP_CLIENTS_MS) {
    kept?.store.close();
    kept?.lambda.destroy();
    kept = { store: new DynamoStore(table), lambda: new LambdaClient(clientSettings()), usedAt: 0 };
  }
  kept.usedAt = Date.now();
  return kept;
}

/** Starts a worker for each sync that is due, and reports on all of them, running or not. */
export async function dispatch(
  deployment: Deployment,
  event: DispatchEvent,
  invocation: Invocation,
): Promise<{ started: string[] }> {
  const { syncs: all, schedule } = deployment.outline();
  const syncs = event?.sync === undefined ? all : [syncNamed(event.sync, all)];
  const worker = requiredEnv(ENV.worker);
  const eventBus = process.env[ENV.eventBus];
  const { store, lambda } = clientsFor(deployment.table);
  const overall = new Telemetry(deployment.service, invocation);
  const started: string[] = [];
  const reports: Report[] = [];
  const failures = new Map<string, string>();

  const tend = async (sync: SyncConfig): Promise<void> => {
    const telemetry = new Telemetry(deployment.service, invocation, sync.name);
    const failed = (error: unknown): void => {
      failures.set(sync.name, `${sync.name}: ${messageOf(error)}`);
      telemetry.failure('dispatch failed', error);
    };
    const start = async (order: WorkOrder): Promise<void> => {
      await invoke(lambda, worker, order);
      started.push(sync.name);
      telemetry.log.info('worker started', { succeeds: order.succeeds });
    };
    try {
      const [checkpoint, control] = await readState(store, sync.name);
      const revision = await deployment.revisionOf(sync.name).catch((error: unknown) => void failed(error));
      const now = Date.now();
      const due = isDue(checkpoint, control, { ...sync, revision }, now, schedule);
      if (due) await start({ sync: sync.name, ...due }).catch(failed);
      if (!checkpoint) return;
      const status = statusOf(sync.name, checkpoint, control, now);
      reports.push({ status, checkpoint });
      telemetry.publish(levelsOf([{ status, checkpoint }], now));
      if (eventBus) await announce(status, store, eventBus);
    } catch (error) {
      failed(error);
    }
  };

  await inParallel(syncs, LANES, tend);
  if (syncs.length > MOST_SYNCS_ALARMED_SINGLY)
    overall.publish(sharedReadings(reports, deployment.unwatched, Date.now()));
  await noteWorker(store, worker).catch((error: unknown) =>
    overall.log.warn('the worker could not be named in the table', { cause: messageOf(error) }),
  );
  if (failures.size > 0) {
    throw new Error(
      `${failures.size} of ${syncs.length} syncs failed. ${[...failures.values()].slice(0, 5).join('; ')}`,
    );
  }
  return { started: started.sort() };
}

async function invoke(lambda: LambdaClient, worker: string, order: WorkOrder): Promise<void> {
  try {
    await lambda.send(
      new InvokeCommand({ FunctionName: worker, InvocationType: 'Event', Payload: JSON.stringify(order) }),
    );
  } catch (error) {
    throw awsFailure(error, {
      object: `function ${worker}`,
      action: 'lambda:InvokeFunction',
      ifMissing: 'deploy again',
    });
  }
}
