import { readStamp, STAMP, type Stamp, SYNC_LABEL } from '../copy/stamp.ts';
import { ApiError, hasCode } from '../kube/api.ts';
import { groupOf, type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { distinctResources } from '../kube/well-known.ts';
import type { Profile } from '../profiles/types.ts';
import type { Channels } from './channel.ts';
import type { CopyTools } from './copy.ts';
import { causeOf } from './failures.ts';
import { Park } from './parking.ts';
import type { Job, WorkQueue } from './work.ts';

export interface ContentsTools extends CopyTools {
  profile: Profile;
  channels: Channels;
  queue: WorkQueue;
}

interface Content {
  resource: Resource;
  /** Metadata only. */
  object: KubeObject;
  stamp: Stamp | undefined;
}

const EVICTIONS_AT_ONCE = 64;
const MOST_GENERATIONS = 16;

const keepFor = (cause: string): Park => new Park({ reason: 'waiting', cause: `it is not deleted, because ${cause}` });
const nameOf = ({ resource, object }: Content): string => `${resource.id} ${keyOf(object.metadata)}`;

/** Deletes the copies in a Namespace, or of a definition. It parks the job while anything else would go with it. */
export async function clearContents(tools: ContentsTools, job: Job, container: KubeObject): Promise<void> {
  const contents = await listContents(tools, job, container);
  const evict = async (content: Content): Promise<Content | undefined> => {
    const { object, stamp } = content;
    if (!stamp) return undefined;
    const channel = tools.channels.get(stamp.origin.resource);
    if (!channel) return content;
    const key = channel.keyAt(object.metadata, stamp.origin.key);
    await tools.queue.runFirst(job, channel, key, { lane: 'bulk', verify: 'copy', evict: true });
    const known = channel.inventory.peek(key);
    return known?.uid === object.metadata.uid && !known?.terminating ? content : undefined;
  };
  for (let start = 0; start < contents.length; start += EVICTIONS_AT_ONCE) {
    const staying = (await Promise.all(contents.slice(start, start + EVICTIONS_AT_ONCE).map(evict))).find(Boolean);
    if (staying) throw keepFor(`it still holds ${nameOf(staying)}`);
  }
  // Evicting takes time, in which someone may have put something there.
  if (contents.some(({ stamp }) => stamp)) await listContents(tools, job, container);
}

/** Everything that deleting `container` would delete. A foreign object among it parks the job. */
export async function listContents(tools: ContentsTools, job: Job, container: KubeObject): Promise<Content[]> {
  const { target, ownership } = tools;
  const { signal } = target;
  const { name } = container.metadata;
  const isNamespace = job.group.rule.contains === 'namespace';
  const discovery = await target.cluster.discover({ signal });
  for (const [group, cause] of discovery.unavailable) {
    if (isNamespace || name.endsWith(`.${group}`)) throw keepFor(`its contents in ${group} cannot be listed: ${cause}`);
  }
  const served = [...distinctResources(discovery.resources).values()];
  const inside = served.filter(({ id, namespaced }) => (isNamespace ? namespaced : id === name));
  const contents: Content[] = [];
  const list = async (resource: Resource): Promise<void> => {
    const options = { namespace: isNamespace ? name : undefined, metadataOnly: true, signal };
    try {
      for await (const object of listObjects(target.cluster, resource, options))
        contents.push({ resource, object, stamp: ownership.stampOf(resource, object.metadata) });
    } catch (error) {
      // A definition that was deleted meanwhile has no objects.
      if (hasCode(error, 404)) return;
      throw error instanceof ApiError ? keepFor(`its ${resource.id} cannot be listed: ${causeOf(error)}`) : error;
    }
  };
  await Promise.all(inside.filter(({ verbs }) => verbs.includes('list') && verbs.includes('delete')).map(list));
  // They would outlive it, and promotion would have nowhere to create them.
  for (const channel of tools.channels.all().filter((each) => each.usesShelf)) {
    const { target: resource } = channel;
    if (isNamespace ? !resource.namespaced : channel.id !== name) continue;
    for await (const object of listObjects(target.shelf, resource, { signal })) {
      const stamp = ownership.stampOf(resource, object.metadata);
      if (!isNamespace || object.metadata.namespace === name) contents.push({ resource, object, stamp });
    }
  }
  const foreign = foreignAmong(tools, contents, inside);
  if (foreign) throw keepFor(`it holds ${nameOf(foreign)}, which this sync did not create`);
  return contents;
}

/** An object that is not a copy, not made by the cluster for itself, and not descended from either. */
function foreignAmong(
  { profile, ownership: { sync } }: ContentsTools,
  contents: Content[],
  listed: Resource[],
): Content | undefined {
  const byUid = new Map(contents.map((content) => [content.object.metadata.uid, content]));
  const listedKinds = new Set(listed.map(({ group, kind }) => `${group} ${kind}`));
  const isForeign = ({ resource, object: { metadata }, stamp }: Content, depth: number): boolean => {
    if (stamp || profile.isClusterMade(resource, metadata)) return false;
    // It is another sync's copy, whatever its label says.
    if (readStamp(sync, resource.id, metadata)) return true;
    const owners = metadata.ownerReferences ?? [];
    // Endpoints have no owner, but carry their Service's labels. A person's clone of a copy has the stamp as well.
    if (owners.length === 0) return metadata.labels?.[SYNC_LABEL] !== sync || STAMP in (metadata.annotations ?? {});
    return owners.some(({ uid, apiVersion, kind }) => {
      const owner = byUid.get(uid);
      if (owner) return depth > MOST_GENERATIONS || isForeign(owner, depth + 1);
      // An owner that would be here and is not has been deleted, so this object is garbage already.
      return !listedKinds.has(`${groupOf(apiVersion)} ${kind}`);
    });
  };
  return contents.find((content) => isForeign(content, 0));
}
