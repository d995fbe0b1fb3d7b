import { randomUUID } from 'node:crypto';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { SyncError } from '../base/errors.ts';
import { isJsonObject, type JsonObject, tryParseJson } from '../base/json.ts';
import type { Store } from '../state/store.ts';
import { awsFailure, clientSettings, regionOf } from './clients.ts';
import { WORKER_KEY } from './table.ts';

/** Longer than a worker's checks take where nothing answers. */
const ANSWER_MS = 300_000;

/** Leaves the worker's ARN in the table, so that the command line needs to be told only the state. */
export async function noteWorker(store: Store, worker: string): Promise<void> {
  const last = await store.get(WORKER_KEY);
  if (last?.value !== worker) await store.put(WORKER_KEY, { value: worker, token: randomUUID() }, last?.token);
}

export async function findWorker(store: Store): Promise<string> {
  const noted = await store.get(WORKER_KEY);
  if (noted) return noted.value;
  throw new SyncError({
    object: `state ${store.location}`,
    cause: 'no deployment has named its worker there',
    remedy: "deploy this release and wait for its first tick, or pass --deployed with the stack's WorkerArn output",
  });
}

/** Invokes the worker, given by its name or ARN, and waits for its answer. */
export async function askWorker(worker: string, event: object): Promise<JsonObject> {
  const client = new LambdaClient(clientSettings({ region: regionOf(worker), timeoutMs: ANSWER_MS }));
  const object = `function ${worker}`;
  try {
    const reply = await client.send(new InvokeCommand({ FunctionName: worker, Payload: JSON.stringify(event) }));
    const answer = tryParseJson(reply.Payload?.transformToString() ?? '');
    if (isJsonObject(answer) && !reply.FunctionError) return answer;
    const cause = `it failed (${(isJsonObject(answer) && answer.errorMessage) || 'with no answer'})`;
    throw new SyncError({ object, cause, remedy: 'read its log, and check that this release is deployed' });
  } catch (error) {
    if ((error as Error).name === 'TooManyRequestsException') {
      const remedy = "raise reservedConcurrency, or the account's quota of concurrent executions";
      throw new SyncError({ object, cause: 'Lambda throttles it', remedy });
    }
    throw awsFailure(error, { object, action: 'lambda:InvokeFunction', ifMissing: 'deploy again, or check the name' });
  } finally {
    client.destroy();
  }
}
