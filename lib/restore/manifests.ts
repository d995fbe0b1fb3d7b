import { parseJson, stringifyJson } from '../base/json.ts';
import { PREFIX } from '../copy/stamp.ts';
import { type KubeObject, keyOf, type ObjectName, type Resource } from '../kube/objects.ts';
import { DEFINITIONS, LAST_APPLIED, NAMESPACES, SECRETS } from '../kube/well-known.ts';
import { plainCopy } from '../plan/place.ts';
import { isClusterMade } from '../profiles/common/cluster-made.ts';
import { controllerOf, roomForNotes } from '../profiles/common/metadata.ts';
import { finalizersByPeople } from '../profiles/standby/authors.ts';
import { isTiedToWorkload, leftToTarget, operatorOf } from '../profiles/standby/controller-made.ts';
import { isOfRelease } from '../profiles/standby/helm.ts';
import { isFinished, withoutHolds } from '../profiles/standby/holds.ts';
import { FIRST, LAST_GROUPS, MANIFEST_RULES } from '../profiles/standby/manifests.ts';
import { refusal } from '../profiles/standby/resources.ts';
import { RULES } from '../profiles/standby/rules.ts';
import { SYSTEM_NAMESPACES } from '../profiles/standby/system-namespaces.ts';
import { workloadRules } from '../profiles/standby/workloads.ts';
import type { KindRule } from '../profiles/types.ts';
import type { Choice } from './choice.ts';

export interface Found {
  resource: Resource;
  object: KubeObject;
  /** Its finalizers are already only those that people wrote. */
  hasOwnFinalizers?: boolean;
  /** How it may differ from what the source had, or what applying it cannot bring back. */
  caveat?: string;
}

export interface Manifest extends Found {
  /** The paths of what the object has gained since, which applying `object` would leave. */
  gained?: string[];
  /** What to apply in the place of `object`, in this order, to remove those too. */
  documents?: KubeObject[];
  /** It has gained something that only `kubectl replace` removes. */
  needsReplace?: true;
}

export interface LeftOut extends Found {
  reason: string;
  /** People wrote it, so they will miss it. */
  isNotable?: boolean;
}

const rules: Record<string, KindRule | undefined> = { ...RULES, ...workloadRules(false) };

export const labelOf = ({ resource, object }: Found): string => `${resource.id} ${keyOf(object.metadata)}`;

function whyNotWritten({ resource, object }: Found, isNamed: boolean): string | undefined {
  const { metadata } = object;
  if (refusal(resource)) return 'the cluster itself makes them';
  if (isClusterMade(resource, metadata) && !MANIFEST_RULES[resource.id]?.isImplied)
    return 'every cluster makes its own';
  // People do edit the platform's objects, such as the ConfigMap coredns, and can have one back by its name.
  const isOfPlatform = isNamed && SYSTEM_NAMESPACES.includes(metadata.namespace ?? '');
  const judged = isOfPlatform ? { ...object, metadata: { ...metadata, namespace: 'default' } } : object;
  const included = { systemNamespaces: SYSTEM_NAMESPACES, ofOperators: isNamed };
  return leftToTarget(resource.id, judged, included) ?? rules[resource.id]?.skip?.(object);
}

/** An object as its author would write it for `kubectl apply`, or why it is not one to apply. `isNamed`: it was asked for by name. */
function manifestOf(found: Found, isNamed: boolean): Manifest | LeftOut {
  const { resource, object } = found;
  const [rule = {}, own = {}] = [rules[resource.id], MANIFEST_RULES[resource.id]];
  const reason = whyNotWritten(found, isNamed);
  if (reason && resource.id === SECRETS && operatorOf(resource.id, object)) {
    return { ...found, reason: `${reason}, which may give it new values. Name it to export it`, isNotable: true };
  }
  if (reason) return { ...found, reason };
  if (object.metadata.deletionTimestamp) return { ...found, reason: 'it was being deleted', isNotable: true };

  const source = withoutHolds(resource.id, object);
  const manifest = plainCopy(source);
  rule.shape?.(manifest, source);
  if (isFinished(manifest)) return { ...found, reason: 'it had finished, and would run again', isNotable: true };
  own.keep?.(manifest, source);
  manifest.metadata.finalizers = found.hasOwnFinalizers ? source.metadata.finalizers : finalizersByPeople(source);
  const written = tidied(manifest);
  if (own.isImplied?.(source) && isBare(written)) return { ...found, reason: 'every cluster makes its own' };
  return { resource, object: written, caveat: own.caveat?.(written, source) ?? found.caveat };
}

/** Undefined for one that is left out. */
export function printedOf(found: Found, isNamed: boolean): KubeObject | undefined {
  const manifest = manifestOf(found, isNamed);
  return 'reason' in manifest ? undefined : manifest.object;
}

/** kubectl writes its own record of an apply, and an old one inside it would make the next apply remove the wrong fields. */
function tidied({ apiVersion, kind, metadata, ...rest }: KubeObject): KubeObject {
  const notes = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key !== LAST_APPLIED && !key.startsWith(PREFIX),
  );
  const { name, namespace, labels = {}, finalizers } = metadata;
  const kept = {
    name,
    namespace,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    annotations: notes.length > 0 ? Object.fromEntries(notes) : undefined,
    finalizers: finalizers?.length ? finalizers : undefined,
  };
  // Through JSON, which drops the fields that are undefined.
  return parseJson(stringifyJson({ apiVersion, kind, metadata: kept, ...rest })) as KubeObject;
}

function isBare({ apiVersion: _, kind: __, metadata: { name, namespace, ...metadata }, ...rest }: KubeObject): boolean {
  return Object.keys({ ...metadata, ...rest }).length === 0;
}

export interface Export {
  /** In the order in which to apply them. */
  manifests: Manifest[];
  leftOut: LeftOut[];
  notes: string[];
}

/** What is tied to a workload is left out with it, as when an operator makes both. */
function followingOwners(results: Array<Manifest | LeftOut>, found: Found[]): Array<Manifest | LeftOut> {
  const idOf = (kind: string, name: ObjectName): string => `${kind} ${keyOf(name)}`;
  const leftOut = new Set(results.flatMap((it) => ('reason' in it ? idOf(it.object.kind, it.object.metadata) : [])));
  return found.map((each, at) => {
    const { resource, object } = each;
    const owner = isTiedToWorkload(resource.id, object) && controllerOf(object);
    const goesToo = owner && leftOut.has(idOf(owner.kind, { namespace: object.metadata.namespace, name: owner.name }));
    return goesToo
      ? { ...each, reason: `it belongs to ${owner.kind} ${owner.name}` }
      : (results[at] as Manifest | LeftOut);
  });
}

/** `dying` has the namespaces that were being deleted: what was left in them is a part, and would pass for the whole. */
export function exportOf(found: Found[], choice: Choice, dying = new Set<string>()): Export {
  const { name, namespace, kinds, labels } = choice.criteria;
  const alone = found.map((each): Manifest | LeftOut =>
    dying.has(each.object.metadata.namespace ?? '')
      ? { ...each, reason: 'its namespace was being deleted' }
      : manifestOf(each, name !== undefined),
  );
  const results = followingOwners(alone, found);
  const manifests = results.filter((each): each is Manifest => !('reason' in each)).sort(inOrder);
  choice.checkOneNamespace(manifests.map(({ object }) => object.metadata));
  const leftOut = results.filter((each) => 'reason' in each);
  const defined = new Set(
    manifests.flatMap(({ resource, object }) => (resource.id === DEFINITIONS ? object.metadata.name : [])),
  );
  const notes = [
    ...leftOut.flatMap((each) => {
      const whole = each.resource.id === NAMESPACES ? ', with all that was in it' : '';
      return each.isNotable ? `${labelOf(each)} is left out${whole}: ${each.reason}` : [];
    }),
    ...manifests.flatMap((each) => (each.caveat ? `${labelOf(each)}: ${each.caveat}` : [])),
  ];
  if (manifests.some(({ resource }) => defined.has(resource.id))) {
    notes.push('kubectl looks up every kind before it applies any, so where a definition is missing, apply this twice');
  }
  notes.push(
    ...waysToApply(manifests),
    ...choice.unmatched(manifests).map((kind) => `nothing here is of the kind ${kind}`),
  );
  const halfGone = new Set(leftOut.map(({ object }) => object.metadata.namespace ?? '').filter((it) => dying.has(it)));
  for (const each of leftOut) if (each.resource.id === NAMESPACES) halfGone.delete(each.object.metadata.name);
  for (const each of halfGone) notes.push(`what was in ${each} is left out: that Namespace was being deleted`);
  const isWholeNamespace = namespace !== undefined && kinds.length === 0 && !labels && manifests.length > 0;
  if (isWholeNamespace && !found.some(({ resource }) => resource.id === NAMESPACES)) {
    notes.push(`the Namespace ${namespace} itself is not among these. If it is gone, create it first`);
  }
  return { manifests, leftOut, notes };
}

/** A plain apply keeps the whole manifest in an annotation. */
export const isTooLargeToApply = (object: KubeObject): boolean =>
  Buffer.byteLength(stringifyJson(object)) > roomForNotes(object);

function waysToApply(manifests: Manifest[]): string[] {
  const large = manifests.filter(({ object }) => isTooLargeToApply(object));
  const notes = large.map(
    (each) =>
      `${labelOf(each)} is too large for a plain apply. Use "kubectl apply --server-side --force-conflicts -f -"`,
  );
  if (manifests.some(({ object }) => isOfRelease(object))) {
    notes.push(
      'Helm 4 will not upgrade fields that kubectl owns. To leave them to Helm, or hand them back after a plain apply, use "kubectl apply --server-side --force-conflicts --field-manager=helm -f -"',
    );
  }
  return notes;
}

function inOrder(a: Found, b: Found): number {
  const rank = ({ id, group }: Resource): number => (LAST_GROUPS.includes(group) ? 100 : (rules[id]?.rank ?? 0));
  const place = ({ id }: Resource): number => (FIRST.includes(id) ? FIRST.indexOf(id) : FIRST.length);
  return (
    rank(a.resource) - rank(b.resource) || place(a.resource) - place(b.resource) || (labelOf(a) < labelOf(b) ? -1 : 1)
  );
}
