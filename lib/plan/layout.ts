import type { SyncConfig } from '../config/types.ts';
import type { Discovery, Source } from '../kube/api.ts';
import type { Resource } from '../kube/objects.ts';
import { isBuiltInGroup, remedyForUnknown, resolveResourceName } from '../kube/resource-names.ts';
import { coreResource, DEFINITIONS, distinctResources } from '../kube/well-known.ts';
import type { KindRule, Profile } from '../profiles/types.ts';
import { hasShelf } from '../shelf/view.ts';
import type { ResourceState } from '../state/records.ts';
import { definitionCheck, type PlannedResource, planResources, resourceError } from './resources.ts';

/** What one channel copies, and to where. */
export interface ChannelSpec extends Partial<PlannedResource> {
  id: string;
  /** Absent where the source is not read: the copies are then only removed, and stand-ins made. */
  source?: Resource;
  target: Resource;
  rule: KindRule;
  /** A source that forbids it is noted, and is no failure. */
  optional?: boolean;
  keepFields?: string[];
  /** The source is a standby too, and may have objects of this resource on its shelf. */
  readsShelf?: boolean;
  /** The target no longer serves the resource, so only shelved copies are left. */
  isUnserved?: boolean;
}

/** Names the cursor of the watch on a source's shelf. No namespace can have this name. */
export const SHELF_SCOPE = '(shelf)';

/** The channels that a window should have, by the clusters' discovery at one moment. */
export interface Layout {
  specs: Map<string, ChannelSpec>;
  /** Resources without a channel whose state is kept, with the cause. */
  unreachable: Map<string, string>;
  /** Custom resources whose definitions the target does not serve yet. */
  awaiting: string[];
  notes: string[];
  source: Discovery;
  target: Discovery;
}

interface Options {
  sync: SyncConfig;
  profile: Profile;
  /** Without a source, the channels only remove what earlier windows copied. */
  source?: Source;
  target: Source;
  /** Nothing is really written, so the target will never come to serve a copied definition. */
  isRehearsal?: boolean;
}

export async function discoverLayout(
  options: Options,
  saved: Record<string, ResourceState>,
  signal: AbortSignal,
): Promise<Layout> {
  const { sync, profile, isRehearsal } = options;
  const nothing: Discovery = { resources: [], unavailable: new Map() };
  const [source, target] = await Promise.all([
    options.source?.discover({ signal }) ?? nothing,
    options.target.discover({ signal }),
  ]);
  const layout: Layout = { specs: new Map(), unreachable: new Map(), awaiting: [], notes: [], source, target };
  const hasDefinition = options.source && definitionCheck(options.source, source, signal);

  if (options.source) {
    const known = new Set(Object.keys(saved));
    const plan = await planResources({ sync, profile, source, target, hasDefinition, known });
    const keepFields = keptFields(options, layout);
    checkStandbyNames(options, layout);
    const mayChain = [...plan.planned, ...plan.awaiting].some(({ rule }) => rule.shelf);
    const isChained = mayChain && (await hasShelf(options.source, signal));
    const specOf = (each: PlannedResource): [string, ChannelSpec] => {
      // A source that will no longer say must not seem to have lost what is on its shelf.
      const readsShelf = each.rule.shelf && (isChained ?? saved[each.id]?.cursors[SHELF_SCOPE] !== undefined);
      return [each.id, { ...each, keepFields: keepFields.get(each.id), readsShelf }];
    };
    // A diff shows the objects that would follow their definitions.
    layout.specs = new Map([...plan.planned, ...(isRehearsal ? plan.awaiting : [])].map(specOf));
    layout.awaiting = isRehearsal ? [] : plan.awaiting.map(({ id }) => id);
    layout.unreachable = plan.unreachable;
    layout.notes = plan.notes;
  }

  const inSource = distinctResources(source.resources);
  const inTarget = distinctResources(target.resources);
  for (const [id, state] of Object.entries(saved)) {
    if (layout.specs.has(id) || layout.unreachable.has(id) || layout.awaiting.includes(id)) continue;
    const served = inTarget.get(state.copiedAs ?? id);
    const group = id.split('.').slice(1).join('.');
    const isUnserved = !served && state.shelved && !target.unavailable.has(group);
    const copies = isUnserved ? knownByIdAlone(id, group) : served;
    const down = (copies ? source : target).unavailable.get(group);
    if (down) layout.unreachable.set(id, `the ${copies ? 'source' : 'target'}'s API for it is down: ${down}`);
    if (down || !copies) continue;
    // An API server that is starting shows only part of its resources, so absence from discovery proves nothing.
    const isInDoubt = options.source && !state.inactive && !inSource.has(id) && isAskedFor(options, copies);
    if (isInDoubt && !(await isDefinitionDeleted(id, isUnserved && !isBuiltInGroup(group)))) {
      layout.unreachable.set(id, 'the source no longer serves it. Its copies stay until it is left out of "resources"');
    } else {
      layout.specs.set(id, { ...withoutSource(options, id, copies), isUnserved });
    }
  }
  return layout;

  async function isDefinitionDeleted(id: string, isGoneInTarget = false): Promise<boolean> {
    const inTargetToo = inTarget.has(DEFINITIONS) ? definitionCheck(options.target, target, signal) : undefined;
    return (await hasDefinition?.(id)) === false && (isGoneInTarget || (await inTargetToo?.(id)) === true);
  }
}

/** Enough of a resource to find its entries on the shelf. */
function knownByIdAlone(id: string, group: string): Resource {
  const [plural = id] = id.split('.');
  return { ...coreResource(plural, { namespaced: true }), id, group, plural };
}

/** Throws where a name in `standby` is unknown, or `live` names what is never shelved. */
export function checkStandbyNames(
  { sync, profile }: Pick<Options, 'sync' | 'profile'>,
  layout: Pick<Layout, 'source' | 'target'>,
): void {
  const { live = [], owned = [] } = sync.standby;
  for (const name of owned) resolveName(sync.name, layout, name);
  for (const name of live) {
    // A full name may be of a resource that is not served at present.
    const named =
      name.split('.').length > 2 && sync.resources.includes(name)
        ? resolveResourceName(name, layout.source.resources)
        : resolveName(sync.name, layout, name);
    if (named.every((resource) => profile.rule(resource).shelf)) continue;
    const remedy = 'take it out of "standby.live". To run workloads, set "standby.replicas: source"';
    throw resourceError(sync.name, name, 'it is never shelved, so it cannot be made live', remedy);
  }
}

/** A channel that copies nothing. It removes what is left of earlier copies, and makes stand-ins. */
export function withoutSource({ profile }: Pick<Options, 'profile'>, id: string, target: Resource): ChannelSpec {
  return { id, target, rule: profile.rule(target) };
}

function isAskedFor({ sync, profile }: Options, resource: Resource): boolean {
  return sync.resources.some((name) =>
    name === 'default' ? profile.isDefault(resource) : resolveResourceName(name, [resource]).length > 0,
  );
}

/** Resolves a resource's name in the config against both clusters. An unknown one is an error. */
export function resolveName(
  sync: string,
  { source, target }: Pick<Layout, 'source' | 'target'>,
  name: string,
): Resource[] {
  const found = resolveResourceName(name, source.resources);
  if (found.length === 0) found.push(...resolveResourceName(name, target.resources));
  const isDown = [...source.unavailable.keys()].some((group) => name.endsWith(`.${group}`));
  if (found.length > 0 || name.startsWith('*.') || isDown) return found;
  const remedy = remedyForUnknown(name, [...source.resources, ...target.resources]);
  throw resourceError(sync, name, 'neither cluster serves such a resource', remedy);
}

function keptFields({ sync }: Options, layout: Layout): Map<string, string[]> {
  const kept = new Map<string, string[]>();
  for (const [name, pointers] of Object.entries(sync.keepFields)) {
    for (const { id } of resolveName(sync.name, layout, name)) kept.set(id, [...(kept.get(id) ?? []), ...pointers]);
  }
  return kept;
}
