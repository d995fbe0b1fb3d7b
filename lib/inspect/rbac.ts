import type { RbacV1Subject, V1PolicyRule } from '@kubernetes/client-node';
import { groupBy } from '../base/collections.ts';
import type { KubeObject } from '../kube/objects.ts';
import { IGNORE } from '../kube/well-known.ts';
import type { Permission, Side } from './permissions.ts';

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
      { ...head(kind), rules: rulesFor(same) },
      { ...head(`${kind}Binding`), roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  });
}

export function person(kind: 'User' | 'Group', name: string): Subject {
  return { kind, apiGroup: RBAC, name };
}
