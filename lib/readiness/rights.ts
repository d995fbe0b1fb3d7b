import type { SyncConfig } from '../config/types.ts';
import type { Discovery } from '../kube/api.ts';
import type { Resource } from '../kube/objects.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import type { Plan } from '../plan/resources.ts';
import type { Profile } from '../profiles/types.ts';
import { uncopiedResources } from './uncopied.ts';
import { WORKLOAD_RESOURCES } from './workloads.ts';

export interface Rights {
  listsInSource: Resource[];
  listsInTarget: string[];
  /**
   * RBAC has no verb for a dry run, so this is the right to create Pods for real. It is asked for only by a sync that
   * creates workloads, and so can make any Pod already.
   */
  createsPods: boolean;
}

/** What a check asks of the clusters, beyond what the sync and its promotion do. */
export function rightsOf(setup: { sync: SyncConfig; profile: Profile; plan: Plan; source: Discovery }): Rights {
  const copied = [...setup.plan.planned, ...setup.plan.awaiting];
  const uncopied = uncopiedResources(setup, setup.source.resources, copied);
  const createsPods = copied.some(({ id }) => WORKLOAD_RESOURCES.includes(id));
  const referred = copied.flatMap(({ id, rule }) => [
    ...(rule.needsResources ?? []),
    ...(id === DEFINITIONS || id.startsWith('ingresses.') ? ['services'] : []),
  ]);
  const forPods = createsPods ? ['nodes', 'pods', 'resourcequotas'] : [];
  return {
    listsInSource: uncopied,
    listsInTarget: [...uncopied.map(({ id }) => id), ...referred, ...forPods],
    createsPods,
  };
}
