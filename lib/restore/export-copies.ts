import { invertMap } from '../base/collections.ts';
import { SyncError } from '../base/errors.ts';
import { cloneJson, equalJson, getField } from '../base/json.ts';
import type { TransformConfig } from '../config/selection-schema.ts';
import type { SyncConfig } from '../config/types.ts';
import { readStamp, type Stamp, SYNC_LABEL } from '../copy/stamp.ts';
import { survey } from '../failover/survey.ts';
import { type Cluster, FIELD_MANAGER } from '../kube/api.ts';
import { type KubeObject, nameOf, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { resolveResourceName } from '../kube/resource-names.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import { managersOf } from '../profiles/common/managers.ts';
import { asPromoted } from '../profiles/standby/promoted.ts';
import { STAGED } from '../profiles/standby/staged.ts';
import { mapNamespaceReferences } from '../rules/shape/namespace-references.ts';
import { podTemplatesOf } from '../rules/shape/pod-templates.ts';
import { imageMover, storageClassRenamer } from '../rules/shape/ready-transforms.ts';
import { ON_SHELF, shelvedOwnersOf } from '../shelf/owners.ts';
import { DAMAGED_ENTRY, listShelf } from '../shelf/shelf.ts';
import type { Choice } from './choice.ts';
import { wereTransformed } from './export-recording.ts';
import { Kinds } from './kinds.ts';
import { type Export, exportOf, type Found, labelOf } from './manifests.ts';

interface Copy extends Found {
  stamp: Stamp;
}

/** What a standby holds, as it was in the source. It reads only the target, and throws unless it has read all that is chosen. */
export async function exportCopies(
  target: Cluster,
  sync: SyncConfig,
  choice: Choice,
  { transformed, hasConfig }: { transformed?: boolean; hasConfig: boolean },
): Promise<Export> {
  const refuse = (cause: string, remedy: string): SyncError =>
    new SyncError({ object: `sync ${sync.name}`, cause, remedy });
  if (sync.profile !== 'standby')
    throw refuse(
      `its profile is ${sync.profile}, and only a standby's copies can be exported`,
      'export from a recording',
    );
  const redacted = (): SyncError =>
    refuse('its copies are redacted, so applying them would blank real values', 'export from a recording that is not');
  if (sync.redact) throw redacted();

  const { copies, namespaces } = await readCopies(target, sync, choice, refuse);
  if (copies.some(({ stamp }) => stamp.maker && stamp.maker.profile !== 'standby')) {
    throw refuse(
      "its copies were made by another profile, and only a standby's can be exported",
      'export from a recording',
    );
  }
  const meant = choice.meant();
  const found = copies
    .filter(({ resource }) => meant.has(resource.id))
    .map((copy) => asInSource(copy, { ...invertMap(sync.namespaceMap), ...namespaces }))
    .filter(({ resource, object }) => choice.matches(resource, object));
  const exported = exportOf(found, choice);
  const stamps = new Map(found.map((copy) => [labelOf(copy), copy.stamp]));
  const printed = exported.manifests.map((manifest) => ({
    ...manifest,
    stamp: stamps.get(labelOf(manifest)) as Stamp,
  }));
  if (printed.some(({ stamp }) => stamp.altered === 'redacted')) throw redacted();
  const altered = printed.filter((copy) => (copy.stamp.maker ? copy.stamp.altered : mayBeAltered(sync, copy)));
  if (altered.length > 0 && !transformed) throw wereTransformed(`sync ${sync.name}`, altered.map(labelOf));
  if (!hasConfig && printed.some(({ stamp }) => !stamp.maker)) {
    exported.notes.push(
      'the first release made some of these, and only the config tells if it redacted or transformed them',
    );
  }
  return exported;
}

/** `namespaces` has the source's name for each namespace of the target, as the stamps tell it. */
async function readCopies(
  target: Cluster,
  sync: SyncConfig,
  choice: Choice,
  refuse: (cause: string, remedy: string) => SyncError,
): Promise<{ copies: Copy[]; namespaces: Record<string, string> }> {
  const surveyed = await survey({ target, sync });
  const [kinds, { served }] = [new Kinds(), surveyed];
  const resourceOf = (id: string): Resource => served.get(id) ?? kinds.named(id);
  for (const { resource, key, cause } of surveyed.failures) {
    // A failure with a key is of an entry on the shelf, and is judged below.
    if (key || (served.has(resource) && !choice.isTouchedBy(resourceOf(resource)))) continue;
    throw refuse(`${resource} cannot be read: ${cause}`, 'mend that, or name a kind that can be read');
  }

  const copies = new Map<string, Copy>();
  const namespaces = invertMap(Object.fromEntries(surveyed.renamed));
  const take = (resource: Resource, object: KubeObject, stamp: Stamp): void => {
    const origin = nameOf(stamp.origin.key);
    const [here, there] =
      resource.id === NAMESPACES ? [object.metadata.name, origin.name] : [object.metadata.namespace, origin.namespace];
    if (here && there) namespaces[here] = there;
    if (stamp.standIn || !choice.names(resource, origin)) return;
    // After a change of the namespace map, a copy may still be in its old place too.
    const label = `${resource.id} ${stamp.origin.key}`;
    const isInPlace = !there || here === (getField(sync.namespaceMap, there) ?? there);
    if (isInPlace || !copies.has(label)) copies.set(label, { resource, object, stamp });
  };
  for (const id of new Set(surveyed.copies.flatMap(({ resource, state }) => (state === 'live' ? resource.id : [])))) {
    const resource = served.get(id);
    if (!resource || !(choice.mayInclude(resource) || id === NAMESPACES)) continue;
    for await (const object of listObjects(target, resource, { labelSelector: `${SYNC_LABEL}=${sync.name}` })) {
      const stamp = readStamp(sync.name, id, object.metadata);
      if (stamp) take(resource, object, stamp);
    }
  }
  for (const { resource: id, object, stamp } of await listShelf(target, sync.name)) {
    if (object) take(served.get(id) ?? { ...kinds.of(object), id }, object, stamp);
    else if (choice.isTouchedBy(resourceOf(id), stamp.origin.key)) {
      throw refuse(`${id} ${stamp.origin.key}: ${DAMAGED_ENTRY}`, 'choose other objects, or export from a recording');
    }
  }
  return { copies: [...copies.values()], namespaces };
}

function asInSource({ resource, object: copy, stamp }: Copy, namespaces: Record<string, string>): Copy {
  const object = asPromoted(resource.id, copy);
  const { metadata } = object;
  // What others wrote on the copy is the target's. An adopted object's earlier managers may own the source's values.
  for (const field of stamp.adopted ? [] : (['labels', 'annotations'] as const)) {
    for (const key of Object.keys(metadata[field] ?? {})) {
      const owners = managersOf(copy, 'metadata', field, key);
      if (owners.length > 0 && owners.every(({ manager }) => manager !== FIELD_MANAGER)) delete metadata[field]?.[key];
    }
  }
  // Of the finalizers, only those that were noted from the source count, and a delete in the target is not the source's.
  metadata.finalizers = asPromoted(resource.id, {
    ...copy,
    metadata: { ...copy.metadata, finalizers: [], deletionTimestamp: undefined },
  }).metadata.finalizers;
  Object.assign(metadata, nameOf(stamp.origin.key), { deletionTimestamp: undefined });
  mapNamespaceReferences(resource, object, (name) => (getField(namespaces, name) as string | undefined) ?? name);
  const shelvedOwners = shelvedOwnersOf(copy).map((owner) => ({ ...owner, uid: ON_SHELF }));
  metadata.ownerReferences = [...(metadata.ownerReferences ?? []), ...shelvedOwners];
  const isStaged = copy.metadata.annotations?.[STAGED] === 'left-out';
  const caveat = isStaged ? 'it has the template that its Pods ran, and not the one that was staged' : undefined;
  return { resource, object, stamp, hasOwnFinalizers: true, caveat };
}

/** The first release's copies do not say what changed them, so every step that could have counts. */
function mayBeAltered({ transforms, plugins }: SyncConfig, { resource, object }: Found): boolean {
  const covers = ({ match }: Pick<TransformConfig, 'match'>): boolean =>
    match?.resources?.some((name) => resolveResourceName(name, [resource]).length > 0) ?? true;
  const hasEffect = ({ imageRegistry, schedulerName, storageClass }: TransformConfig): boolean => {
    if (schedulerName) return [...podTemplatesOf(object)].length > 0;
    const undo =
      (imageRegistry && imageMover(invertMap(imageRegistry))) ??
      (storageClass && storageClassRenamer(invertMap(storageClass)));
    if (!undo) return true;
    // It has one of the map's new values. Whether the source had that too, or an old one, nothing tells.
    const undone = cloneJson(object);
    undo(undone);
    return !equalJson(undone, object);
  };
  return transforms.some((transform) => covers(transform) && hasEffect(transform)) || plugins.some(covers);
}
