import { gunzipSync, gzipSync } from 'node:zlib';
import { isJsonObject, parseJson, stringifyJson } from '../base/json.ts';
import { ORIGIN, PREFIX, STAMP, SYNC_LABEL, tagOf } from '../copy/stamp.ts';
import { type KubeObject, keyOf, nameOf, type ObjectMeta, type Ref } from '../kube/objects.ts';
import { coreResource } from '../kube/well-known.ts';

// A shelved object is kept in a Secret, its entry, where no controller acts on it. These names are a stored format.

/**
 * Entries have a namespace to themselves. Beside their objects they would count against quotas, and whoever may write
 * Secrets there could have promotion create any object.
 */
export const SHELF_NAMESPACE = 'kube-syncer-shelf';
export const SHELF_SECRETS = coreResource('Secret', { namespaced: true });
/** The label of an entry. Its value is the tag of the object's resource. */
export const SHELF_LABEL = `${PREFIX}shelf`;
/** `RESOURCE KEY` of the object that an entry stands for, named as in the target. */
export const SHELVED = `${PREFIX}shelved`;
/** The label of a Secret that holds a further part of a large object. Its value is the entry's name. */
export const PART_OF = `${PREFIX}shelf-part-of`;
/** On the entry of a large object: the names of its further parts, in order. */
const PARTS = `${PREFIX}shelf-parts`;

const TYPE = `${PREFIX}shelf`;
const DATA_KEY = 'object.json.gz';
/** A Secret holds 1 MiB, and an object may be half as large again. */
const PART_BYTES = 1_000_000;
const MOST_BYTES = 16 * 1024 * 1024;

/** Readable as far as it fits, and short enough to be a label's value. */
export function entryName(ref: Ref): string {
  const id = `${ref.resource} ${keyOf(ref)}`;
  const words = `${ref.resource.split('.')[0]} ${keyOf(ref)}`.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return `${words.slice(0, 46).replace(/-$/, '')}-${tagOf(id)}${tagOf(`${id}\n`)}`;
}

/** The object that a Secret stands for, if it is an entry. */
export function shelvedRef({ namespace, name, annotations }: ObjectMeta): Ref | undefined {
  const note = namespace === SHELF_NAMESPACE ? annotations?.[SHELVED] : undefined;
  const space = note?.indexOf(' ') ?? -1;
  if (!note || space < 0) return undefined;
  const ref = { resource: note.slice(0, space), ...nameOf(note.slice(space + 1)) };
  return entryName(ref) === name ? ref : undefined;
}

export function partNames({ annotations }: ObjectMeta): string[] {
  return annotations?.[PARTS]?.split(',') ?? [];
}

/** The sync's label and the stamp are on the Secret, so that a list of metadata shows them as it does for any copy. */
function marksOf({ labels = {}, annotations = {} }: ObjectMeta): Pick<ObjectMeta, 'labels' | 'annotations'> {
  const only = (map: Record<string, string>, ...keys: string[]) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => keys.includes(key)));
  return { labels: only(labels, SYNC_LABEL), annotations: only(annotations, STAMP, ORIGIN) };
}

/** The Secrets that hold `object`. The parts must be written first, and their names change with the content. */
export function pack(resource: string, object: KubeObject): { entry: KubeObject; parts: KubeObject[] } {
  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, managedFields, ...metadata } = object.metadata;
  const { [SYNC_LABEL]: _sync, ...labels } = metadata.labels ?? {};
  const { [STAMP]: _stamp, [ORIGIN]: _origin, [SHELVED]: _shelved, ...annotations } = metadata.annotations ?? {};
  const bytes = gzipSync(stringifyJson({ ...object, metadata: { ...metadata, labels, annotations } }));
  const name = entryName({ resource, ...metadata });
  const secret = (at: number, meta: ObjectMeta): KubeObject => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: SHELF_NAMESPACE, ...meta },
    type: TYPE,
    data: { [DATA_KEY]: bytes.toString('base64', at, at + PART_BYTES) },
  });
  const marks = marksOf(object.metadata);
  const parts: KubeObject[] = [];
  for (let at = PART_BYTES; at < bytes.length; at += PART_BYTES) {
    const partName = `${name}-${tagOf(bytes)}-${parts.length + 1}`;
    parts.push(secret(at, { name: partName, labels: { ...marks.labels, [PART_OF]: name } }));
  }
  const entry = secret(0, {
    name,
    uid,
    resourceVersion,
    labels: { ...marks.labels, [SHELF_LABEL]: tagOf(resource) },
    annotations: {
      ...marks.annotations,
      [SHELVED]: `${resource} ${keyOf(metadata)}`,
      ...(parts.length > 0 && { [PARTS]: parts.map((part) => part.metadata.name).join() }),
    },
  });
  return { entry, parts };
}

/** What an entry's metadata alone tells of its object: the name, the sync's label and the stamp. */
export function shelvedMetadata(entry: ObjectMeta, { namespace, name }: Ref): ObjectMeta {
  return { ...(namespace && { namespace }), name, ...marksOf(entry) };
}

/** The object in an entry, with the sync's label and the stamp. Undefined where the entry or a part is damaged. */
export function unpack(entry: KubeObject, parts: Array<KubeObject | undefined>): KubeObject | undefined {
  const ref = shelvedRef(entry.metadata);
  const bytes = [entry, ...parts].map((secret) =>
    Buffer.from((secret?.data as Record<string, string> | undefined)?.[DATA_KEY] ?? '', 'base64'),
  );
  let parsed: unknown;
  try {
    parsed = parseJson(gunzipSync(Buffer.concat(bytes), { maxOutputLength: MOST_BYTES }).toString());
  } catch {
    return undefined;
  }
  if (!ref || !isJsonObject(parsed) || !isJsonObject(parsed.metadata)) return undefined;
  const object = parsed as KubeObject;
  if (keyOf(object.metadata) !== keyOf(ref)) return undefined;
  const marks = marksOf(entry.metadata);
  object.metadata.labels = { ...object.metadata.labels, ...marks.labels };
  object.metadata.annotations = { ...object.metadata.annotations, ...marks.annotations };
  return object;
}
