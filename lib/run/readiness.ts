import type { SyncConfig } from '../config/types.ts';
import type { Assess } from '../engine/types.ts';
import type { Cluster, Source } from '../kube/api.ts';
import { boundsAtAudit, isDue, summarize } from '../readiness/at-audit.ts';
import { type CheckOptions, checkReadiness, type Readiness } from '../readiness/check.ts';
import type { Finding } from '../readiness/findings.ts';
import { pipelineFor } from '../rules/pipeline.ts';
import { statusOf } from '../state/status.ts';
import { readState } from '../state/sync-state.ts';
import { connectLambda, openCluster, openSource, openStore, withOpened } from './connect.ts';

type Asked = Pick<CheckOptions, 'scheduleMs' | 'scheduler' | 'promoting' | 'bounds' | 'signal'> & { state: string };

/** Opens what a standby's config names, and checks whether it would take over now. */
export function readinessOf(sync: SyncConfig, { state, ...options }: Asked): Promise<Readiness> {
  // The sync's limits spare a target in normal times. A failover should not wait for them.
  const limits = options.promoting ? undefined : sync.limits;
  return withOpened((own) =>
    checkReadiness({
      ...options,
      sync,
      openTarget: async () => own(await openCluster(sync.target, { side: 'target', limits: limits?.target })),
      openSource: async (target) => own(await openSource(sync.source, { limits: limits?.source, target })),
      readState: async () => readState(own(await openStore(state, sync)), sync.name),
      pipeline: pipelineFor(sync, connectLambda),
    }),
  );
}

/** The findings to show before a promotion. They come within seconds whatever is down, and only `signal` makes it throw. */
export async function findingsBeforePromotion(
  sync: SyncConfig,
  { namespaces, isDecided, ...options }: Pick<Asked, 'state' | 'scheduleMs' | 'signal'> & Asked['promoting'],
): Promise<Finding[]> {
  const bounds = { patienceMs: 3000, totalMs: 8000 };
  return (await readinessOf(sync, { ...options, promoting: { namespaces, isDecided }, bounds })).findings;
}

/** The check at each audit, through a window's own connections. */
export function assessor(sync: SyncConfig, source: Source, target: Cluster): Assess {
  return async ({ checkpoint, control, pipeline, now, isLast, signal }) => {
    if (!isDue(sync, checkpoint, statusOf(sync.name, checkpoint, control, now).inStep, now)) return undefined;
    const readiness = await checkReadiness({
      sync,
      openTarget: async () => target,
      openSource: async () => source,
      readState: async () => [checkpoint, control],
      // The window closes its own pipeline.
      pipeline: async () => ({ ...pipeline, close: async () => {} }),
      isOwn: true,
      bounds: boundsAtAudit(sync, isLast),
      signal,
    });
    return summarize(sync, checkpoint, readiness, now);
  };
}
