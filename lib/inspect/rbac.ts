import type { RbacV1Subject, V1PolicyRule } from '@kubernetes/client-node';
import { groupBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import type { KubeObject } from '../kube/objects.ts';
import { IGNORE } from '../kube/well-known.ts';
import { withStore } from '../run/connect.ts';
import { SHELF_NAMESPACE } from '../shelf/entry.ts';
import { shelfNamespace } from '../shelf/view.ts';
import { readCheckpoint } from '../state/sync-state.ts';
import { neededPermissions, type Permission, type Side } from './permissions.ts';
import { closeBoth, planSetup, reachBoth } from './survey.ts';

const RBAC = 'rbac.authorization.k8s.io';
const VERB_ORDER = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'bind', 'escalate'];

export type Subject = RbacV1Subject;

function sortedGroups<T>(items: T[], keyOf: (item: T) => string): [T, ...T[]][] {
  return [...groupBy(items, keyOf)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
}

/** As few rules as grant exactly these permissions, in an order that does not depend on discovery's. */
function rulesFor(permissions: Permission[]): V1PolicyRule[] {
  const resources = sortedGroups(permissions, (it) => `${it.group} ${it.resource} ${it.name}`).map((same) => ({
    ...same[0],
    verbs: same.map(({ verb }) => verb).sort((a, b) => VERB_ORDER.indexOf(a) - VERB_ORDER.indexOf(b)),
  }));
  return sortedGroups(resources, ({ group, verbs, name }) => `${group} ${verbs} ${name}`).map((same) => ({
    apiGroups: [same[0].group],
    resources: same.map(({ resource }) => resource),
    ...(same[0].name && { resourceNames: [same[0].name] }),
    verbs: same[0].verbs,
  }));
}

/** A role and its binding for the cluster, and for each namespace that has permissions of its own. */
export function rbacObjects(sync: string, side: Side, permissions: Permission[], subjects: Subject[]): KubeObject[] {
  return sortedGroups(permissions, ({ namespace }) => namespace ?? '').flatMap((same) => {
    const { namespace } = same[0];
    const kind = namespace ? 'Role' : 'ClusterRole';
    const name = `kube-syncer:${sync}:${side}`;
    const head = (kind: string): KubeObject => ({
      apiVersion: `${RBAC}/v1`,
      kind,
      // A standby would otherwise copy the source's grants into the target, along with everybody else's.
      metadata: { name, ...(namespace && { namespace }), annotations: { [IGNORE]: 'true' } },
    });
    return [
      // The Role is applied before the sync first runs.
      ...(side === 'target' && namespace === SHELF_NAMESPACE ? [shelfNamespace()] : []),
      { ...head(kind), rules: rulesFor(same) },
      { ...head(`${kind}Binding`), roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  });
}

/** The roles that a sync needs in one cluster, and their bindings if there are subjects. It reads both discoveries. */
export async function rbacFor(
  sync: SyncConfig,
  side: Side,
  { subjects, state, onNote }: { subjects: Subject[]; state: string; onNote: (text: string) => void },
): Promise<KubeObject[]> {
  const [sides, saved] = await Promise.all([
    reachBoth(sync),
    // RBAC usually comes before the first deployment, when there is no table yet.
    withStore(state, sync, (store) => readCheckpoint(store, sync.name)).catch(() => undefined),
  ]);
  closeBoth(sides);
  const setup = await planSetup(sync, sides, saved);
  if (!setup) throw (sides[side] as { error: unknown }).error;
  for (const [name, attempt] of Object.entries(sides)) {
    if (!('error' in attempt)) continue;
    // RBAC is needed before the Pod exists, so there is nothing to mend.
    const why = 'inCluster' in sync[name as Side] ? 'only its Pod can reach it' : messageOf(attempt.error);
    onNote(`the ${name} is taken to serve the same kinds as the other cluster: ${why}`);
  }
  const objects = rbacObjects(sync.name, side, neededPermissions(setup, side, state), subjects);
  return subjects.length > 0 ? objects : objects.filter(({ kind }) => !kind.endsWith('Binding'));
}

export function person(kind: 'User' | 'Group', name: string): Subject {
  return { kind, apiGroup: RBAC, name };
}
