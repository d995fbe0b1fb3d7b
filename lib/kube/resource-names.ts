import { SyncError } from '../base/errors.ts';
import { editDistance } from '../base/nearest.ts';
import type { Resource } from './objects.ts';
import { inPreferredVersion } from './well-known.ts';

/**
 * The resources that a name stands for: any name that kubectl takes, or `*.GROUP`. Each comes once, in the version
 * that the name gives or else the preferred one. An unknown name gives none; an ambiguous one throws.
 */
export function resolveResourceName(name: string, resources: Resource[]): Resource[] {
  const [head = '', ...rest] = name.toLowerCase().split('.');
  const qualifier = rest.length > 0 ? rest.join('.') : undefined;
  const exactly = ({ group, version }: Resource): boolean =>
    qualifier === group || qualifier === `${version}.${group}` || (!group && qualifier === version);
  if (head === '*') return inPreferredVersion(resources.filter(exactly));
  const inGroup = (resource: Resource): boolean => qualifier === undefined || exactly(resource);
  // kubectl takes `storageclasses.storage` too. Whole labels only, so that a missing group matches no other.
  const inGroupPrefix = ({ group }: Resource): boolean => qualifier !== undefined && group.startsWith(`${qualifier}.`);
  const byName = ({ plural, singular, kind }: Resource): boolean =>
    [plural, singular, kind.toLowerCase()].includes(head);
  const byShortName = ({ shortNames }: Resource): boolean => shortNames.includes(head);
  for (const within of [inGroup, inGroupPrefix]) {
    for (const called of [byName, byShortName]) {
      const matches = inPreferredVersion(resources.filter((resource) => within(resource) && called(resource)));
      if (matches.length > 0) return [choose(name, matches)];
    }
  }
  return [];
}

/** The id of the resource whose name is nearest, where one is near enough to be what was meant. */
export function suggestResourceName(name: string, resources: Resource[]): string | undefined {
  const typed = name.toLowerCase();
  let best: string | undefined;
  let least = Math.max(2, Math.floor(typed.length / 4)) + 1;
  for (const { id, plural, singular } of resources) {
    const distance = Math.min(...[id, plural, singular].map((known) => editDistance(typed, known)));
    if (distance < least) [best, least] = [id, distance];
  }
  return best;
}

/** The groups that Kubernetes itself serves under a dotted name, as opposed to add-ons such as metrics.k8s.io. */
const builtInGroup =
  /^(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io$/;

export const isBuiltInGroup = (group: string): boolean => !group.includes('.') || builtInGroup.test(group);

/** As in kubectl, the core group wins, then Kubernetes' other groups. Between add-ons kubectl guesses; we do not. */
function choose(name: string, matches: Resource[]): Resource {
  const rank = ({ group }: Resource): number => (!group ? 0 : isBuiltInGroup(group) ? 1 : 2);
  const best = Math.min(...matches.map(rank));
  const [winner, ...rivals] = matches.filter((resource) => rank(resource) === best);
  if (winner && rivals.length === 0) return winner;
  throw new SyncError({
    object: `resource "${name}"`,
    cause: 'more than one resource has this name',
    remedy: `write one of ${matches.map(({ id }) => id).join(', ')}`,
  });
}

/** What to do about a name that stands for no resource. */
export function remedyForUnknown(name: string, resources: Resource[]): string {
  const nearest = suggestResourceName(name, resources);
  return nearest ? `write ${nearest}, if that is what you meant` : 'see "kubectl api-resources" for the names';
}

/** Whether a definition is likely to stand behind it. Discovery does not say. */
export const isCustom = ({ group }: Pick<Resource, 'group'>): boolean => !isBuiltInGroup(group);
