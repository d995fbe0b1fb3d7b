import { causeOf } from '../apply/failures.ts';
import type { SyncConfig } from '../config/types.ts';
import { type Cluster, hasCode, type ListOptions, type Source } from '../kube/api.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { listPagesLazily } from '../kube/pager.ts';
import type { Checkpoint } from '../state/records.ts';
import { type Finding, type Findings, SEVERAL } from './findings.ts';

/** What every part of a check works with. */
export interface Inquiry {
  sync: SyncConfig;
  target: Cluster;
  /** What the target serves, by id. */
  served: Map<string, Resource>;
  /** Absent where the sync has no state, or it cannot be read. */
  checkpoint: Checkpoint | undefined;
  /** A worker is running the sync. */
  isRunning: boolean;
  findings: Findings;
  /** How many dry runs may be under way at once. */
  atOnce: number;
  /** Called for each object that is remembered, with its body if that is kept too. It throws when there is too much. */
  remember(body?: KubeObject): void;
  signal: AbortSignal;
}

/** Pages of Secrets and definitions can be large, and the check shares a worker's memory with the sync. */
const PAGE_SIZE = 200;

export const LISTS_AT_ONCE = 4;

/** Ends a check that has reached one of its bounds. */
export class OverLimit extends Error {}

export async function* objectsOf(
  cluster: Source,
  resource: Resource,
  options: ListOptions,
): AsyncGenerator<KubeObject> {
  for await (const { items } of listPagesLazily(cluster, resource, { limit: PAGE_SIZE, ...options })) yield* items;
}

export function rbacRemedy({ name }: SyncConfig, side: 'source' | 'target'): string {
  return `apply what "kube-syncer rbac --sync ${name} --side ${side} --user NAME" prints`;
}

/** Reads a resource by `work`. Where that fails, it reports the resource as not judged, and returns false. */
export async function unlessUnreadable(
  { sync, findings, signal }: Inquiry,
  what: { side: 'source' | 'target'; resource: string; ifForbidden?: Finding['severity'] },
  work: () => Promise<void>,
): Promise<boolean> {
  const { side, resource, ifForbidden = 'problem' } = what;
  try {
    await work();
    return true;
  } catch (error) {
    if (signal.aborted || error instanceof OverLimit) throw error;
    const isForbidden = hasCode(error, 403);
    findings.add({
      severity: isForbidden ? ifForbidden : 'problem',
      resource,
      key: SEVERAL,
      cause: `not judged, because the ${side} ${isForbidden ? 'forbids listing them' : `failed: ${causeOf(error)}`}`,
      remedy: isForbidden ? rbacRemedy(sync, side) : `check the ${side}, and ask again`,
    });
    return false;
  }
}
