import { DynamoStore } from '../aws/dynamo-store.ts';
import { dismiss } from '../engine/operations.ts';
import type { WindowResult } from '../engine/types.ts';
import { runSync } from '../run/sync.ts';
import { WORKER_MARGIN_MS } from './contract.ts';
import type { Deployment } from './deployment.ts';
import { type Invocation, Telemetry } from './telemetry.ts';
import { WindowMeter } from './window-meter.ts';

export interface WorkOrder {
  sync: string;
  /** The lease holder to take over from. */
  succeeds?: string;
  /** That holder runs an earlier deployment's config. */
  isOutdated?: true;
}

export type WorkReport = Omit<WindowResult, 'status'>;

const FLUSH_MS = 60_000;

/** Runs one sync's window, within the time that the invocation has left. */
export async function work(deployment: Deployment, order: WorkOrder, invocation: Invocation): Promise<WorkReport> {
  const began = Date.now();
  const left = invocation.getRemainingTimeInMillis();
  const telemetry = new Telemetry(deployment.service, invocation, order?.sync);
  const meter = new WindowMeter(telemetry);
  const flusher = setInterval(() => meter.flush(), FLUSH_MS);
  const state = new DynamoStore(deployment.table);
  try {
    // It may be copying what is now forbidden, so it must stop even if the new config cannot start.
    if (order?.isOutdated && order.succeeds) await dismiss(state, order.sync, order.succeeds);
    const sync = await deployment.sync(order?.sync);
    const deadline = began + Math.min(sync.window, left - Math.min(WORKER_MARGIN_MS, left / 4));
    const { status: _, ...report } = await runSync(sync, {
      state,
      task: sync.mode === 'continuous' ? 'follow' : 'catch-up',
      deadline,
      succeeds: order.succeeds,
      revision: await deployment.revisionOf(sync.name),
      isUnattended: true,
      onEvent: (event) => meter.observe(event),
      onWindow: ({ status: { inStep, cause }, ...window }) =>
        telemetry.log.info('window ended', { ...window, inStep, cause }),
    });
    return report;
  } catch (error) {
    telemetry.failure('window failed', error);
    throw error;
  } finally {
    clearInterval(flusher);
    meter.flush();
    state.close();
  }
}
