import { hash } from 'node:crypto';
import { type Key, keyOf, type ObjectMeta } from '../kube/objects.ts';

export const PREFIX = 'kube-syncer/';
export const SYNC_LABEL = 'kube-syncer/sync';
export const STAMP = 'kube-syncer/stamp';
/** `RESOURCE KEY` of the source object, on a copy that has another kind or name. */
export const ORIGIN = 'kube-syncer/origin';
/** Takes the place of the sync's label and stamp at promotion. Its value is the sync's name. */
export const PROMOTED_LABEL = 'kube-syncer/promoted';
/** On a copy, or its entry on the shelf, that a whole promotion has left out on purpose. Its value is the reason. */
export const LEFT_OUT_LABEL = 'kube-syncer/left-out';
/** The source's managedFields as JSON, without times and the status. An entry without fields has all the rest. */
export const MANAGERS = 'kube-syncer/managers';
/** The finalizers that people wrote, with commas. On a standby's copy they would only block its delete. */
export const FINALIZERS = 'kube-syncer/finalizers';
/** On a standby's copy whose delete the guard holds, so that promotion knows without the state. */
export const DELETED = 'kube-syncer/deleted';
/** Between the two writes that promote an object. It names that object, since controllers hand annotations down. */
export const STARTED = 'kube-syncer/started';
/** Starts the name of an object that has no counterpart in the source. */
export const HELPER_PREFIX = 'kube-syncer-';
/** The hash on a copy whose writes are not all done. No object hashes to it. */
export const UNFINISHED = '-';

const STAMP_FORMAT = '1';

/** Describes the sync that last wrote a copy. A sync without state reads it to learn whether the copy is its own. */
export interface Maker {
  profile: string;
  /** The tag of the settings that chose the object. */
  selection: string;
  /** Where the source object was a copy too: the tags of the clusters before the source, the nearest first. */
  via: string[];
}

export interface Stamp {
  /** A short digest of the source cluster's identity. */
  sourceId: string;
  uid: string;
  version: string;
  hash: string;
  adopted: boolean;
  standIn: boolean;
  /** On a standby's copy that redaction, or a transform or plugin, has made differ from the source. */
  altered?: 'redacted' | 'transformed';
  /** The first release's stamps have none. */
  maker: Maker | undefined;
  /** The source object that this is a copy of. */
  origin: { resource: string; key: Key };
}

export function shortHash(text: string | Buffer, length = 16): string {
  return hash('sha256', text, 'base64url').slice(0, length);
}

/** A short name for something that a stamp refers to. */
export const tagOf = (text: string | Buffer): string => hash('sha256', text).slice(0, 8);

/**
 * The label of a Namespace that was promoted ahead of the rest, and of the objects that were promoted with it. The key
 * names the sync, because several may copy into one namespace.
 */
export const partLabel = (sync: string): string => `${PREFIX}part-${tagOf(sync)}`;

// Controllers hand annotations down to what they make. The digest fails there, as the kind or the name differs.
function digest(sync: string, resource: string, metadata: ObjectMeta, sourceId: string, origin: string): string {
  return shortHash([sync, sourceId, resource, keyOf(metadata), origin].join('\n'), 12);
}

/** Marks `metadata`, of an object of the target's `resource`, as this sync's. */
export function writeStamp(sync: string, resource: string, metadata: ObjectMeta, stamp: Stamp): void {
  const moved = stamp.origin.resource !== resource || stamp.origin.key !== keyOf(metadata);
  const origin = moved ? `${stamp.origin.resource} ${stamp.origin.key}` : '';
  // The maker follows the flags, in upper case, so that no reader takes one of its letters for a flag.
  const maker = stamp.maker ? ['', stamp.maker.profile, stamp.maker.selection, ...stamp.maker.via].join('.') : '';
  const flags = `${stamp.adopted ? 'a' : ''}${stamp.standIn ? 's' : ''}${stamp.altered?.[0] ?? ''}${maker.toUpperCase()}`;
  const fields = [stamp.sourceId, stamp.uid, stamp.version, stamp.hash, flags].map(encodeURIComponent);
  const text = [STAMP_FORMAT, ...fields, digest(sync, resource, metadata, stamp.sourceId, origin)].join(':');
  metadata.labels = { ...metadata.labels, [SYNC_LABEL]: sync };
  metadata.annotations = { ...metadata.annotations, [STAMP]: text };
  if (moved) metadata.annotations[ORIGIN] = origin;
  else delete metadata.annotations[ORIGIN];
}

/** The stamp that a sync of this name put on this very object. The caller checks that the source is its own. */
export function readStamp(sync: string, resource: string, metadata: ObjectMeta): Stamp | undefined {
  const fields = metadata.annotations?.[STAMP]?.split(':');
  if (fields?.length !== 7 || fields[0] !== STAMP_FORMAT) return undefined;
  const [, sourceId = '', uid = '', version = '', hash = '', flags = '', proof] = fields;
  const origin = metadata.annotations?.[ORIGIN] ?? '';
  if (proof !== digest(sync, resource, metadata, sourceId, origin)) return undefined;
  const space = origin.indexOf(' ');
  const [, profile, selection, ...via] = flags.toLowerCase().split('.');
  const altered = (['redacted', 'transformed'] as const).find((word) => flags.includes(word.charAt(0)));
  return {
    sourceId,
    uid: unescapeField(uid),
    version: unescapeField(version),
    hash,
    adopted: flags.includes('a'),
    standIn: flags.includes('s'),
    ...(altered && { altered }),
    maker: profile && selection ? { profile, selection, via } : undefined,
    origin: origin
      ? { resource: origin.slice(0, space), key: origin.slice(space + 1) }
      : { resource, key: keyOf(metadata) },
  };
}

/** The stamp of whichever sync made this object. */
export function readAnyStamp(resource: string, metadata: ObjectMeta): Stamp | undefined {
  const sync = metadata.labels?.[SYNC_LABEL];
  return sync === undefined ? undefined : readStamp(sync, resource, metadata);
}

function unescapeField(field: string): string {
  try {
    return decodeURIComponent(field);
  } catch {
    // Edited by hand: it then matches no source object, and the copy is written again.
    return field;
  }
}
