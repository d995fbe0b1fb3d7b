import { SyncError } from '../base/errors.ts';
import { isLiteral } from '../base/glob.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Scope } from '../kube/api.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { IGNORE, NAMESPACES } from '../kube/well-known.ts';
import { bindName, type Named, placeOf, type Resolve } from './resource-names.ts';
import { WORKLOADS } from './sample.ts';
import { admitsNamespace, literalNamespaces, type SelectorName, type Settings } from './selectors.ts';
import { bindSelectors, type Check } from './steps.ts';

const optOut: Check = {
  rule: IGNORE,
  decide: ({ metadata }) =>
    metadata.annotations?.[IGNORE] !== 'true' || { selected: false, reason: 'the annotation opts it out' },
  ifNeeded: () => false,
};

/** What `select` means for one resource. */
export interface ResourceSelection {
  settings: Settings;
  /** They run before the plugins. */
  selectors: Check[];
  /** It runs after them. */
  sample: Check[];
}

/** The part of the top-level `select` that reaches a resource. */
function inherited(top: Settings, { id, namespaced }: Pick<Resource, 'id' | 'namespaced'>): Settings {
  if (namespaced) return WORKLOADS.has(id) ? top : { ...top, sample: undefined };
  const { namespaces, excludeNamespaces, seed } = top;
  return id === NAMESPACES ? { namespaces, excludeNamespaces, seed } : { seed };
}

export async function bindSelection(
  sync: SyncConfig,
  resolve: Resolve,
): Promise<(resource: Resource) => ResourceSelection> {
  const { resources = {}, ...top } = sync.select;
  const blocks = [top, ...Object.values(resources).map((own) => ({ ...top, ...own }))];

  const bind = async (resource: Pick<Resource, 'id' | 'namespaced'>, own: Settings = {}, ownPlace = '') => {
    const settings = { ...inherited(top, resource), ...own };
    const comesAlong = (name: SelectorName, { metadata }: KubeObject): boolean => {
      // Otherwise a claim that a Pod owns would bring the Pod back into the sample.
      if (name === 'sample') return !WORKLOADS.has(resource.id);
      if (name !== 'namespaces') return true;
      return resource.id === NAMESPACES && blocks.some((block) => admitsNamespace(block, metadata.name));
    };
    const selection: ResourceSelection = { settings, selectors: [optOut], sample: [] };
    for (const { name, decide } of await bindSelectors(settings, sync)) {
      const key = name === 'namespaces' && !settings.namespaces ? 'excludeNamespaces' : name;
      const rule = `${own[key] === undefined ? 'select' : ownPlace}.${key}`;
      const check: Check = { rule, decide, ifNeeded: (object) => comesAlong(name, object) };
      (name === 'sample' ? selection.sample : selection.selectors).push(check);
    }
    return selection;
  };

  const named = new Map<string, ResourceSelection>();
  const later: { covers: Named['covers']; namespaced: ResourceSelection; clusterScoped: ResourceSelection }[] = [];
  for (const [name, own] of Object.entries(resources)) {
    const path = ['select', 'resources', name];
    const place = `select.resources.${name}`;
    const refuse = (cause: string, remedy: string) => new SyncError({ object: placeOf(sync, path), cause, remedy });
    const { resources: served, covers } = bindName(name, resolve, sync, path);
    for (const resource of served) {
      if (named.has(resource.id)) throw refuse(`${resource.id} has another entry too`, 'merge the two');
      if (!resource.namespaced && resource.id !== NAMESPACES && (own.namespaces || own.excludeNamespaces)) {
        throw refuse(`${resource.id} are in no namespace`, 'select them with labels or where');
      }
      named.set(resource.id, await bind(resource, own, place));
    }
    later.push({
      covers,
      namespaced: await bind({ id: '', namespaced: true }, own, place),
      clusterScoped: await bind({ id: '', namespaced: false }, { ...own, namespaces: undefined }, place),
    });
  }
  const [workload, namespace, namespaced, clusterScoped] = await Promise.all([
    bind({ id: 'pods', namespaced: true }),
    bind({ id: NAMESPACES, namespaced: false }),
    bind({ id: '', namespaced: true }),
    bind({ id: '', namespaced: false }),
  ]);
  return (resource) => {
    const own = named.get(resource.id);
    if (own) return own;
    const late = later.find(({ covers }) => covers(resource));
    if (late) return resource.namespaced ? late.namespaced : late.clusterScoped;
    if (resource.namespaced) return WORKLOADS.has(resource.id) ? workload : namespaced;
    return resource.id === NAMESPACES ? namespace : clusterScoped;
  };
}

export function isNamespaceScoped({ select: { resources = {}, ...top } }: SyncConfig): boolean {
  return [{}, ...Object.values(resources)].every((own) => literalNamespaces({ ...top, ...own }));
}

/** The part of a selection that the server can do. */
export function scopesOf(settings: Settings, resource: Resource, withDependencies: boolean): Scope[] {
  const labelSelector = settings.labels?.trim();
  const scope: Scope = labelSelector && !withDependencies ? { labelSelector } : {};
  if (!resource.namespaced) return [scope];
  const literal = literalNamespaces(settings);
  if (literal) return literal.map((namespace) => ({ ...scope, namespace }));
  const excluded = settings.excludeNamespaces?.filter(isLiteral) ?? [];
  if (excluded.length > 0) scope.fieldSelector = excluded.map((name) => `metadata.namespace!=${name}`).join(',');
  return [scope];
}
