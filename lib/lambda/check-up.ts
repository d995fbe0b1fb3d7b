import { messageOf } from '../base/errors.ts';
import type { CheckUpOrder, CheckUpReport } from '../inspect/deployed.ts';
import { examine } from '../inspect/doctor.ts';
import type { Deployment } from './deployment.ts';

/** The worker's side of `doctor --deployed`. It takes no lease, so the sync's own window runs on. */
export async function checkUp(deployment: Deployment, { doctor: { sync } }: CheckUpOrder): Promise<CheckUpReport> {
  const syncs = deployment.outline().syncs.map(({ name }) => name);
  if (sync === undefined) return { syncs, checks: [] };
  const checks = await deployment.sync(sync).then(
    (config) =>
      examine(config, `dynamodb://${deployment.table}`, { asWorker: true, scheduleMs: deployment.outline().schedule }),
    (error: unknown) => [{ sync, check: 'config', result: 'problem' as const, detail: messageOf(error) }],
  );
  return { syncs, checks };
}
