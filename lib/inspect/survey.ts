import { messageOf, SyncError } from '../base/errors.ts';
import { isCluster, type SyncConfig } from '../config/types.ts';
import { type Discovery, hasCode, type Source } from '../kube/api.ts';
import { isCustom } from '../kube/resource-names.ts';
import { checkStandbyNames, resolveName } from '../plan/layout.ts';
import { planResources } from '../plan/resources.ts';
import { profileFor } from '../profiles/index.ts';
import { pipelineFor } from '../rules/pipeline.ts';
import { connectLambda, openCluster, openSource } from '../run/connect.ts';
import { hasShelf } from '../shelf/view.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Setup, Side } from './permissions.ts';

export const PATIENCE_MS = 10_000;

export interface Reached {
  cluster: Source;
  discovery: Discovery;
  hasShelf?: boolean;
}

/** Connects and reads discovery, which any signed-in user may. The caller closes the cluster. */
async function reach(sync: SyncConfig, side: Side, target?: Source): Promise<Reached> {
  const limits = sync.limits[side];
  const cluster = await (side === 'source'
    ? openSource(sync.source, { limits, target })
    : openCluster(sync.target, { side, limits }));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    const discovery = await cluster.discover({ signal });
    const mayChain = side === 'source' && profileFor(sync).isPromotable;
    return { cluster, discovery, hasShelf: mayChain && (await hasShelf(cluster, signal)) };
  } catch (error) {
    cluster.close();
    if (error instanceof SyncError) throw error;
    const object = `the ${side} ${cluster.endpoint}`;
    if (hasCode(error, 401, 403)) {
      const cause = `it refused the credentials (${error.status.code})`;
      throw new SyncError({ object, cause, remedy: cluster.ifRefused ?? 'renew them, and check them with kubectl' });
    }
    const cause = signal.aborted ? `it did not answer within ${PATIENCE_MS / 1000} s` : messageOf(error);
    throw new SyncError({ object, cause, remedy: 'check that it is running, and can be reached from here' });
  }
}

export type Attempt = Reached | { error: unknown };

/** Both sides, each with its own failure. A file borrows the target's discovery, so only a cluster goes in parallel. */
export async function reachBoth(sync: SyncConfig): Promise<Record<Side, Attempt>> {
  const attempt = (side: Side, target?: Source): Promise<Attempt> =>
    reach(sync, side, target).catch((error: unknown) => ({ error }));
  const target = attempt('target');
  const lender = isCluster(sync.source) ? undefined : await target;
  return {
    source: await attempt('source', lender && 'cluster' in lender ? lender.cluster : undefined),
    target: await target,
  };
}

export function closeBoth(sides: Record<Side, Attempt>): void {
  for (const side of Object.values(sides)) if ('cluster' in side) side.cluster.close();
}

/**
 * What the sync would copy, worked out with no permission but discovery. A side that is out of reach is taken to be
 * like the other. Undefined where both are.
 */
export async function planSetup(
  sync: SyncConfig,
  sides: Record<Side, Attempt>,
  saved: Checkpoint | undefined,
): Promise<Setup | undefined> {
  const [first, second] = [sides.source, sides.target].flatMap((side) => ('discovery' in side ? [side.discovery] : []));
  if (!first) return undefined;
  const [source, target] = [first, second ?? first];
  const profile = profileFor(sync);
  const states = Object.entries(saved?.resources ?? {});
  const plan = await planResources({
    sync,
    profile,
    source,
    target,
    // Reading the definition itself takes the very permission that is being worked out.
    hasDefinition: async (id) => isCustom({ group: id.split('.').slice(1).join('.') }),
    known: new Set(states.map(([id]) => id)),
  });
  const resolve = (name: string) => resolveName(sync.name, { source, target }, name);
  const protectedNames = (sync.guard?.protect ?? []).filter((name) => name.split('.').length <= 2);
  for (const name of [...Object.keys(sync.keepFields), ...protectedNames]) resolve(name);
  checkStandbyNames({ sync, profile }, { source, target });
  const isChained = 'hasShelf' in sides.source && sides.source.hasShelf;
  // Plugins have no say in what is listed.
  const pipeline = await pipelineFor({ ...sync, plugins: [] }, connectLambda)(resolve);
  return {
    sync,
    profile,
    pipeline,
    plan,
    source,
    target,
    isChained,
    earlier: states.map(([id, { copiedAs }]) => copiedAs ?? id),
  };
}
