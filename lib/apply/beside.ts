// A rule's `beside` adds to a copy what matters only while the target has objects of another resource.
import type { KubeObject } from '../kube/objects.ts';
import type { Profile } from '../profiles/types.ts';
import type { Channel, Channels } from './channel.ts';
import type { TargetWriter } from './target-writer.ts';

export interface BesideTools {
  profile: Profile;
  channels: Channels;
  target: Pick<TargetWriter, 'list'>;
}

/** Read once in a window, and only when asked for. */
const presence = new WeakMap<Channel, Promise<boolean>>();

/** Objects that every cluster makes for itself do not count. */
function targetHasAny({ target, profile }: BesideTools, channel: Channel): Promise<boolean> {
  const known = presence.get(channel);
  if (known) return known;
  const reading = target
    .list(channel.target)
    .then((objects) => objects.some(({ metadata }) => !profile.isClusterMade(channel.target, metadata)));
  presence.set(channel, reading);
  reading.catch(() => presence.get(channel) === reading && presence.delete(channel));
  return reading;
}

export async function shapeBeside(
  tools: BesideTools,
  { rule }: Channel,
  copy: KubeObject,
  source: KubeObject,
): Promise<void> {
  const other = rule.beside && tools.channels.get(rule.beside.resource);
  if (other && (await targetHasAny(tools, other))) rule.beside?.shape(copy, source);
}

/** Runs a create. If that makes the first object of its resource, the copies that are shaped beside it are listed again. */
export async function creatingBeside<T>(tools: BesideTools, channel: Channel, create: () => Promise<T>): Promise<T> {
  const concerned = tools.channels.all().filter(({ rule }) => rule.beside?.resource === channel.id);
  if (concerned.length === 0 || (await targetHasAny(tools, channel))) return create();
  const made = await create();
  presence.set(channel, Promise.resolve(true));
  for (const { lists } of concerned) lists.reshape();
  return made;
}
