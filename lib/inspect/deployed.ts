import { askWorker, findWorker } from '../aws/deployed-worker.ts';
import { DynamoStore } from '../aws/dynamo-store.ts';
import { inParallel } from '../base/collections.ts';
import { SyncError } from '../base/errors.ts';
import { stateTable } from '../config/state-place.ts';
import { withOpened } from '../run/connect.ts';
import { type Finding, problemOf } from './doctor.ts';

/** Without `sync`, it asks only which syncs there are. To a worker that lacks the checks, it names no sync to run. */
export interface CheckUpOrder {
  doctor: { sync?: string };
}

export interface CheckUpReport {
  syncs: string[];
  checks: Finding[];
}

/** Each takes one of the account's concurrent executions, which the running workers need too. */
const AT_ONCE = 2;

/** The worker that uses a state. */
export async function workerOf(state: string): Promise<string> {
  const table = stateTable(state);
  if (table) return withOpened((own) => findWorker(own(new DynamoStore(table))));
  throw new SyncError({
    object: '--deployed',
    cause: `the state ${state} is not a table, so no deployment uses it`,
    remedy: "pass --state with the stack's State output, or --deployed with its WorkerArn output",
  });
}

/** Has the worker check the `expected` syncs and, unless `only` those, all others that it runs. */
export async function examineDeployed(worker: string, expected: string[], only: boolean): Promise<Finding[][]> {
  const ask = async (sync?: string): Promise<CheckUpReport> => {
    const { syncs, checks } = await askWorker(worker, { doctor: { sync } } satisfies CheckUpOrder);
    if (Array.isArray(syncs) && Array.isArray(checks)) return { syncs, checks };
    const remedy = "pass --deployed with the stack's WorkerArn output";
    throw new SyncError({ object: `function ${worker}`, cause: 'it is not a kube-syncer worker', remedy });
  };
  const { syncs: deployed } = await ask();
  const names = only ? expected : [...new Set([...expected, ...deployed])];
  const absent = { result: 'problem', detail: 'this sync is not deployed' } as const;
  const remedy = `deploy it; the worker has ${deployed.join(', ')}`;
  const bySync = new Map<string, Finding[]>(
    names.map((sync) => [sync, [{ sync, check: 'worker', ...absent, remedy }]]),
  );
  const present = names.filter((name) => deployed.includes(name));
  await inParallel(present, AT_ONCE, async (sync) => {
    const checks = await ask(sync).then(
      (report) => report.checks,
      (error: unknown) => [{ sync, check: 'worker', ...problemOf(error, sync) }],
    );
    bySync.set(sync, checks);
  });
  return [...bySync.values()];
}
