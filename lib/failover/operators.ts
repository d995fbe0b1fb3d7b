import type { RbacV1Subject, V1PolicyRule, V1RoleRef } from '@kubernetes/client-node';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import { isCustom } from '../kube/resource-names.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import { backendsOf, POLICIES } from '../profiles/standby/policies.ts';
import { serversOf } from './backends.ts';
import type { Copy } from './survey.ts';
import type { TargetView } from './target-view.ts';

// No table can know every operator, but each needs the right to watch its objects and to write to them.

const RBAC = 'rbac.authorization.k8s.io';
/** Operators add their kinds to these roles, for people. */
const ROLES_FOR_PEOPLE = ['admin', 'edit', 'view'];

/** The workloads that others need, each with the custom groups that it serves. A webhook's backend may have none. */
export async function findOperators(view: TargetView, copies: Copy[]): Promise<Map<Copy, string[]>> {
  if (!copies.some(({ pods }) => pods)) return new Map();
  const custom = copies.map(({ resource }) => resource).filter(isCustom);
  const servedBy = await groupsByAccount(view, [...new Set(custom.map(({ group }) => group))]);
  const operators = new Map<Copy, string[]>();
  for (const copy of copies) {
    const groups = copy.pods && servedBy.get(keyOf({ namespace: copy.name.namespace, name: copy.pods.account }));
    if (groups) operators.set(copy, groups);
  }

  const backends = copies.flatMap(({ resource, entry }) =>
    entry?.object ? backendsOf(resource.id, entry.object) : [],
  );
  for (const [id, rule] of POLICIES) {
    if (rule.backends) backends.push(...(await view.list(id)).flatMap((live) => backendsOf(id, live)));
  }
  for (const name of new Set(custom.map(({ id }) => id))) {
    const definition = await view.get(DEFINITIONS, { name });
    if (definition) backends.push(...backendsOf(DEFINITIONS, definition));
  }
  for (const { service: name } of backends) {
    const service = name && (await view.get('services', name));
    for (const copy of service ? serversOf(service, copies) : []) operators.set(copy, operators.get(copy) ?? []);
  }
  return operators;
}

/** For each ServiceAccount, by its key, those of `groups` that it could be the controller of. */
async function groupsByAccount(view: TargetView, groups: string[]): Promise<Map<string, string[]>> {
  const found = new Map<string, string[]>();
  if (groups.length === 0) return found;
  const list = async (...plurals: string[]): Promise<KubeObject[]> =>
    (await Promise.all(plurals.map((plural) => view.list(`${plural}.${RBAC}`)))).flat();
  const roles = new Map((await list('roles', 'clusterroles')).map((role) => [keyOf(role.metadata), role]));
  for (const { metadata, roleRef, subjects } of await list('rolebindings', 'clusterrolebindings')) {
    const { kind, name } = roleRef as V1RoleRef;
    if (kind === 'ClusterRole' && ROLES_FOR_PEOPLE.includes(name)) continue;
    const role = roles.get(keyOf({ namespace: kind === 'Role' ? metadata.namespace : undefined, name }));
    const served = groups.filter((group) => controls((role?.rules ?? []) as V1PolicyRule[], group));
    for (const subject of served.length > 0 ? ((subjects ?? []) as RbacV1Subject[]) : []) {
      if (subject.kind !== 'ServiceAccount') continue;
      const key = keyOf({ namespace: subject.namespace ?? metadata.namespace, name: subject.name });
      found.set(key, [...(found.get(key) ?? []), ...served]);
    }
  }
  return found;
}

function controls(rules: V1PolicyRule[], group: string): boolean {
  const verbs = rules.flatMap((rule) => (rule.apiGroups?.some((it) => it === group || it === '*') ? rule.verbs : []));
  const may = (...any: string[]): boolean => verbs.some((verb) => verb === '*' || any.includes(verb));
  return may('watch') && may('update', 'patch');
}
