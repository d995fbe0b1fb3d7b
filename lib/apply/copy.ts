import type { Stamp } from '../copy/stamp.ts';
import type { WriteOptions } from '../kube/api.ts';
import type { Key, KubeObject, ObjectMeta } from '../kube/objects.ts';
import { isStray } from '../state/stray-key.ts';
import type { Channel } from './channel.ts';
import type { JobEvent } from './outcome.ts';
import type { NewStamp, Ownership } from './ownership.ts';
import type { TargetWriter } from './target-writer.ts';
import type { Job } from './work.ts';

/** The object at a key's place in the target. It has a stamp only if it is this key's copy. */
export interface Live {
  object: KubeObject;
  stamp: Stamp | undefined;
}

/** What it takes to read a copy, and to tell it from other objects. */
export interface CopyTools {
  target: TargetWriter;
  ownership: Ownership;
}

type Owner = Pick<CopyTools, 'ownership'>;

const MOST_LOST_FIELDS = 20;

/** The key of `channel` whose copy this object is, if it is one. */
export function identify(tools: Owner, channel: Channel, metadata: ObjectMeta): [Key, Stamp] | undefined {
  const stamp = tools.ownership.stampOf(channel.target, metadata);
  return stamp?.origin.resource === channel.id ? [channel.keyAt(metadata, stamp.origin.key), stamp] : undefined;
}

/** Records the target's answer about a job's key. */
export function observe(tools: Owner, { group: channel, key }: Job, object: KubeObject): Live {
  const found = identify(tools, channel, object.metadata);
  const stamp = found?.[0] === key ? found[1] : undefined;
  channel.inventory.observe(key, object.metadata, stamp);
  return { object, stamp };
}

export async function readLive(tools: CopyTools, job: Job): Promise<Live | undefined> {
  const { group: channel, key } = job;
  const { target } = tools;
  const place = channel.placeOf(key);
  // The shelf comes first, because an object leaves it only once it is live.
  const shelved =
    channel.rule.shelf &&
    (await channel.fromShelf(() => target.shelf.get(channel.target, place, { signal: target.signal })));
  const object = shelved ?? (channel.spec.isUnserved ? undefined : await target.get(channel.target, place));
  if (object) return observe(tools, job, object);
  channel.inventory.observe(key, undefined);
  return undefined;
}

export function stamped(tools: Owner, { group: channel, key }: Job, body: KubeObject, stamp: NewStamp): KubeObject {
  if (isStray(key)) throw new Error(`a stray copy is only ever deleted: ${key}`);
  const metadata = { ...body.metadata };
  tools.ownership.stamp(channel.target, metadata, stamp, { resource: channel.id, key });
  return { ...body, metadata };
}

/** Options for a write that report, once, each field which the target drops. */
export function reportingLostFields(tools: { emit(event: JobEvent): void }, channel: Channel): WriteOptions {
  return {
    onWarning(text) {
      const field = /^unknown field "(.{1,200})"$/.exec(text)?.[1]?.replace(/\[\d+\]/g, '[*]');
      if (!field || channel.lostFields.has(field) || channel.lostFields.size >= MOST_LOST_FIELDS) return;
      channel.lostFields.add(field);
      tools.emit({ type: 'note', text: lostFieldNote(channel.id, field) });
    },
  };
}

export function lostFieldNote(resource: string, field: string): string {
  return `${resource}: the target does not know the field ${field}, so the copies lack it`;
}
