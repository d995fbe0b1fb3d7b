import type { CheckUpOrder, CheckUpReport } from '../lib/inspect/deployed.ts';
import { Deployment } from '../lib/lambda/deployment.ts';
import type { Invocation } from '../lib/lambda/telemetry.ts';
import { type WorkOrder, type WorkReport, work } from '../lib/lambda/work.ts';

export async function handler(
  event: WorkOrder | CheckUpOrder,
  context: Invocation,
): Promise<WorkReport | CheckUpReport> {
  const deployment = new Deployment(import.meta.url);
  if (event && 'doctor' in event) return (await import('../lib/lambda/check-up.ts')).checkUp(deployment, event);
  return work(deployment, event, context);
}
