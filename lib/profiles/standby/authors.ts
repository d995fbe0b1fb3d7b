import { z } from 'zod';
import { isJsonObject, tryParseJson } from '../../base/json.ts';
import { childOf } from '../../base/pointer.ts';
import { type FieldSet, presentIn, without } from '../../copy/field-sets.ts';
import { FINALIZERS, MANAGERS, PROMOTED_LABEL, readAnyStamp } from '../../copy/stamp.ts';
import { FIELD_MANAGER } from '../../kube/api.ts';
import type { KubeObject, ManagedFieldsEntry } from '../../kube/objects.ts';
import { annotate, roomForNotes } from '../common/metadata.ts';

// Until promotion every field of a copy is the sync's, which is how it knows what to remove. So who wrote what in the
// source is noted on the copy, and given back at promotion.

/** With a ConfigMap's megabyte and the same again in managedFields, this stays within what etcd takes. */
const MOST_NOTE_BYTES = 128 * 1024;

const managersSchema = z.array(
  z.object({
    manager: z.string().optional(),
    operation: z.enum(['Apply', 'Update']),
    apiVersion: z.string(),
    subresource: z.string().optional(),
    fieldsV1: z.custom<FieldSet>(isJsonObject).optional(),
  }),
);

const SET_BY_KUBERNETES = /^(orphan|foregroundDeletion|([\w.-]+\.)?kubernetes\.io\/.*)$/;

const isOfStatus = ({ subresource }: ManagedFieldsEntry): boolean => subresource === 'status';
const identityOf = ({ manager, operation, subresource, apiVersion }: ManagedFieldsEntry): string =>
  [manager, operation, subresource, operation === 'Update' && apiVersion].join(' ');

/** Notes on `copy` the managers and the finalizers of its source object. */
export function noteAuthors(resource: string, copy: KubeObject, source: KubeObject): void {
  // A source that is itself a standby has the first source's authors in its notes.
  const handedOn = readAnyStamp(resource, source.metadata) && source.metadata.annotations;
  const finalizers = handedOn ? handedOn[FINALIZERS] : finalizersByPeople(source).join();
  if (finalizers && FINALIZERS.length + finalizers.length <= roomForNotes(copy)) annotate(copy, FINALIZERS, finalizers);

  const managers = handedOn ? readManagers(handedOn[MANAGERS]) : managersOf(source);
  const room = Math.min(roomForNotes(copy) - MANAGERS.length, MOST_NOTE_BYTES);
  const fits = (text: string): boolean => Buffer.byteLength(text) <= room;
  let note = JSON.stringify(managers);
  if (!fits(note)) note = JSON.stringify(withoutLargest(managers));
  if (managers.length > 0 && fits(note)) annotate(copy, MANAGERS, note);
}

/** In an order of their own, because the server's changes with the time of each write. */
function managersOf({ metadata }: KubeObject): ManagedFieldsEntry[] {
  const entries = (metadata.managedFields ?? []).filter((it) => !isOfStatus(it) && it.manager !== FIELD_MANAGER);
  return entries
    .flatMap(({ manager, operation, apiVersion, subresource, fieldsV1: all }) => {
      const { 'f:status': _status, ...fieldsV1 } = all ?? {};
      return Object.keys(fieldsV1).length > 0 ? [{ manager, operation, apiVersion, subresource, fieldsV1 }] : [];
    })
    .sort((a, b) => (identityOf(a) < identityOf(b) ? -1 : 1));
}

function withoutLargest(managers: ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const sizes = managers.map(({ fieldsV1 }) => JSON.stringify(fieldsV1)?.length ?? Number.POSITIVE_INFINITY);
  const largest = sizes.indexOf(Math.max(...sizes));
  return managers.map((entry, index) => (index === largest ? { ...entry, fieldsV1: undefined } : entry));
}

/** True for a person's tool, as opposed to a controller that adds to objects or reports their status. */
export function isAuthor({ manager, fieldsV1 = {} }: ManagedFieldsEntry, { metadata }: KubeObject): boolean {
  const all = metadata.managedFields ?? [];
  if (/^(kubectl|helm)/.test(manager ?? '') || all.length === 1) return true;
  if (all.some((entry) => entry.manager === manager && isOfStatus(entry))) return false;
  const wroteContent = Object.keys(fieldsV1).some((field) => field !== 'f:metadata' && field !== 'f:status');
  return wroteContent || childOf(fieldsV1['f:metadata'], 'f:labels') !== undefined;
}

/** A controller adds its finalizer again by itself, and where it does not run, nothing would ever take that off. */
export function finalizersByPeople(source: KubeObject): string[] {
  const { finalizers = [], managedFields } = source.metadata;
  const wrote = ({ fieldsV1 }: ManagedFieldsEntry, name: string): unknown =>
    ['f:metadata', 'f:finalizers', `v:${JSON.stringify(name)}`].reduce<unknown>(childOf, fieldsV1);
  return finalizers.filter(
    (name) =>
      !SET_BY_KUBERNETES.test(name) &&
      // A manifest in a file has no managers, and a person wrote all of it.
      (!managedFields?.length || managedFields.some((entry) => wrote(entry, name) && isAuthor(entry, source))),
  );
}

/** A note that is damaged counts as none: that must not keep a workload from starting. */
function readManagers(note: string | undefined): ManagedFieldsEntry[] {
  return managersSchema.safeParse(tryParseJson(note ?? '[]')).data ?? [];
}

/** Puts the noted finalizers back on a copy, and says whether it lacked any. */
export function restoreFinalizers({ metadata }: KubeObject): boolean {
  const present = metadata.finalizers ?? [];
  const lacking = metadata.annotations?.[FINALIZERS]?.split(',').filter((name) => !present.includes(name)) ?? [];
  // The server lets nobody add one to an object that is being deleted.
  if (lacking.length === 0 || metadata.deletionTimestamp) return false;
  metadata.finalizers = [...present, ...lacking];
  return true;
}

/**
 * The managedFields that `object` should have once it is promoted, given its `MANAGERS` note. What the source's
 * managers did not write, such as a field that a transform added, is nobody's, and so conflicts with no tool.
 */
export function restoredManagers(object: KubeObject, note: string | undefined): ManagedFieldsEntry[] {
  const present = object.metadata.managedFields ?? [];
  const noted = readManagers(note);
  const withFields = (entry: ManagedFieldsEntry, fields: FieldSet | undefined): ManagedFieldsEntry[] => {
    // Another version of the kind may have its fields elsewhere.
    const fieldsV1 = fields && entry.apiVersion === object.apiVersion ? presentIn(fields, object) : fields;
    return fieldsV1 ? [{ ...entry, fieldsType: 'FieldsV1', fieldsV1 }] : [];
  };
  const except = (fields: FieldSet | undefined, others: ManagedFieldsEntry[]): FieldSet | undefined =>
    others.reduce((rest, { fieldsV1 }) => rest && without(rest, fieldsV1), fields);

  // The mark also keeps the list from being empty, which a server takes for "leave them as they are".
  const fieldsV1 = { 'f:metadata': { 'f:labels': { [`f:${PROMOTED_LABEL}`]: {} } } };
  const { apiVersion } = object;
  const mark = { manager: FIELD_MANAGER, operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1 };
  const ours = present.find((entry) => entry.manager === FIELD_MANAGER && !isOfStatus(entry));
  const authors = noted.flatMap((entry) =>
    withFields(entry, entry.fieldsV1 ?? except(ours?.fieldsV1, [...noted, mark])),
  );
  const replaced = new Set(authors.map(identityOf));
  // An adopted object still has the managers of its earlier life.
  const targets = present
    .filter((entry) => entry.manager !== FIELD_MANAGER && !replaced.has(identityOf(entry)))
    .flatMap((entry) => (isOfStatus(entry) ? [entry] : withFields(entry, except(entry.fieldsV1, authors))));
  return [...authors, ...targets, mark];
}
