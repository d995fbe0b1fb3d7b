import { canonicalBytes } from '../base/canonical.ts';
import { equalJson } from '../base/json.ts';
import type { SyncConfig } from '../config/types.ts';
import { STAMP, type Stamp, shortHash } from '../copy/stamp.ts';
import type { Source } from '../kube/api.ts';
import { apiVersionOf, type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { IGNORE } from '../kube/well-known.ts';
import { judge } from '../plan/judge.ts';
import { plainCopy } from '../plan/place.ts';
import type { Pipeline } from '../rules/types.ts';
import { SHELF_NAMESPACE } from '../shelf/entry.ts';
import { type BesideTools, shapeBeside } from './beside.ts';
import type { Channel } from './channel.ts';
import type { Needed } from './needed.ts';
import type { Ownership } from './ownership.ts';
import { Park } from './parking.ts';

export const HASH_LENGTH = 16;
const EACH_A_COPY = `it and the target's object are each a copy of the other. Take the annotation ${STAMP} off the original`;

/** What the copy of one source object should be. */
export interface Desired {
  /** After the user's transforms. */
  source: KubeObject;
  /** Named as in the target, without a stamp. */
  copy: KubeObject;
  /** Of `copy` before it is resolved against the target. Resolving may add a suffix. */
  hash: string;
  altered: Stamp['altered'];
  /** It is not selected itself: another object depends on it. */
  pulled: boolean;
  /** The clusters that the source object has been copied through. */
  via: string[];
}

export interface Excluded {
  /** By the selection, as opposed to the profile. */
  leftOut: boolean;
  /** The source has it, and other settings would have it copied. */
  unwanted?: KubeObject;
  /** It would come along if a copied object needed it. */
  isUnneeded?: boolean;
}

export interface DesireTools extends BesideTools {
  sync: Pick<SyncConfig, 'redact'>;
  source: Source | undefined;
  pipeline: Pipeline;
  needed: Needed;
  ownership: Ownership;
  note(text: string): void;
}

/** Takes a source object, if there is one, through selection and shaping. */
export async function desire(
  tools: DesireTools,
  channel: Channel,
  object: KubeObject | undefined,
  hasCopy: () => Promise<boolean>,
): Promise<Desired | Excluded> {
  if (!object || !channel.planned) return { leftOut: false };
  const { sync, profile, source: cluster, pipeline, needed, ownership, note } = tools;
  const { rule, source: resource } = channel.planned;
  const key = keyOf(object.metadata);
  const judged = await judge(pipeline, channel.planned, object);
  if (judged.is === 'skipped') return { leftOut: false };
  if (rule.contains === 'namespace' && object.metadata.annotations?.[IGNORE] === 'true' && key !== SHELF_NAMESPACE)
    note(
      `${IGNORE} on the Namespace ${key} does not cover what is in it. Name it in select.excludeNamespaces for that`,
    );
  if (judged.is === 'left-out') return { leftOut: true, unwanted: object };
  const via = ownership.routeOf(resource, object.metadata);
  if (!via) {
    // Either could be the original, so neither is deleted.
    if (await hasCopy()) throw new Park({ reason: 'conflict', cause: EACH_A_COPY });
    note('objects that were copied from the target are not copied back to it. To fail back, promote them first');
    return { leftOut: false };
  }
  const pulled = judged.is === 'if-needed';
  if (pulled && !(await needed.has(channel.id, key, hasCopy)))
    return { leftOut: judged.unselected, unwanted: object, isUnneeded: needed.mayInclude(channel.id) };

  const running = rule.asRunning && cluster ? await rule.asRunning(object, cluster) : object;
  const written = rule.asWritten?.(running) ?? running;
  const source = await pipeline.transform(resource, written);
  // `export --copies` must tell such a copy from the source's object, and has only the target to go by.
  const isAltered = profile.isPromotable && source !== written && !equalJson(source, written);
  const altered = isAltered ? (sync.redact ? 'redacted' : 'transformed') : undefined;
  needed.addFor(channel, source);
  const copy = plainCopy(source);
  rule.shape?.(copy, source);
  if (rule.beside?.concerns(source)) await shapeBeside(tools, channel, copy, source);
  pipeline.mapReferences(resource, copy);
  place(channel, key, copy);
  const hash = shortHash(canonicalBytes(altered ? [copy, altered] : copy), HASH_LENGTH);
  return { source, copy, hash, altered, pulled, via };
}

/** Gives a body the kind and name that the copy of `key` has in the target. */
export function place(channel: Channel, key: Key, copy: KubeObject): KubeObject {
  copy.apiVersion = apiVersionOf(channel.target);
  copy.kind = channel.target.kind;
  Object.assign(copy.metadata, channel.placeOf(key));
  return copy;
}
