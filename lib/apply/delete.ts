import { DELETED, FINALIZERS, MANAGERS, ORIGIN, PREFIX, STAMP } from '../copy/stamp.ts';
import { hasCode } from '../kube/api.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import type { Step } from '../profiles/types.ts';
import { holdsState } from '../state/configmap-store.ts';
import { type ContentsTools, clearContents, listContents } from './contents.ts';
import { observe } from './copy.ts';
import { recheckDependents } from './dependencies.ts';
import { Raced } from './failures.ts';
import type { Identities } from './identity.ts';
import { Park } from './parking.ts';
import type { Job } from './work.ts';

export interface DeleteTools extends ContentsTools {
  identities: Identities;
  requestDiscovery(): void;
}

/**
 * Deletes a job's copy, contents first. False where it is still terminating in a target that finishes deletes itself.
 * A copy that is already terminating is only finished, whatever it contains: someone else chose that.
 */
export async function deleteCopy(tools: DeleteTools, job: Job, live: KubeObject): Promise<boolean> {
  const { group: channel, key } = job;
  const { finishesDeletes } = tools.profile;
  const isTerminating = live.metadata.deletionTimestamp !== undefined;
  if (isTerminating && !finishesDeletes) return false;
  const mayHoldState = channel.rule.contains === 'namespace' && !isTerminating;
  if (mayHoldState && (await holdsState(tools.target.cluster, live.metadata.name, tools.target.signal))) {
    // A removal deletes the state last, so it would wait for this Namespace for ever. The next try finds no copy.
    await unstamp(tools, job, live);
    throw new Raced("it holds a sync's state, so it is given to the target");
  }
  if (channel.rule.contains && !isTerminating) await clearContents(tools, job, live);
  // A different cluster at the source's address would lack every object.
  await tools.identities.source.confirm();

  const uid = live.metadata.uid ?? '';
  if (channel.copyReflectors.size > 0 && finishesDeletes) channel.ownDeletes.add(uid);
  let remains: KubeObject | undefined;
  try {
    remains = await requestDelete(tools, channel.target, live, channel.rule.finalize);
    if (remains && finishesDeletes) {
      if (channel.rule.contains === 'namespace') await deleteLeftovers(tools, job, live);
      remains = await finish(tools, channel.target, remains, channel.rule.finalize);
    }
  } catch (error) {
    channel.ownDeletes.delete(uid);
    throw error;
  }
  if (remains) observe(tools, job, remains);
  else channel.inventory.observe(key, undefined);
  if (channel.rule.contains === 'resource') tools.requestDiscovery();
  recheckDependents(tools, job, live);
  return !remains;
}

export function stillTerminating(): Park {
  return new Park({ reason: 'waiting', cause: 'the object of that name in the target is still being deleted' });
}

/** Leaves an adopted object in the target as nobody's. */
export async function unstamp(tools: DeleteTools, job: Job, live: KubeObject): Promise<void> {
  const ours = (map: object | undefined): object =>
    Object.fromEntries(Object.keys(map ?? {}).flatMap((key) => (key.startsWith(PREFIX) ? [[key, null]] : [])));
  const { resourceVersion, labels, annotations } = live.metadata;
  // A held workload stays held, and only its annotations say what promotion would restore.
  const bookkeeping = Object.fromEntries([STAMP, ORIGIN, MANAGERS, FINALIZERS, DELETED].map((key) => [key, null]));
  const dropped = tools.profile.isPromotable ? bookkeeping : ours(annotations);
  const patch = { metadata: { resourceVersion, labels: ours(labels), annotations: dropped } };
  observe(tools, job, await tools.target.patch(job.group.target, live.metadata, patch));
}

/** Returns the object if it may still be there. */
async function requestDelete(
  tools: DeleteTools,
  resource: Resource,
  live: KubeObject,
  finalize?: Step,
): Promise<KubeObject | undefined> {
  const { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = live.metadata;
  // A terminating object with no finalizer is left by a delete that was cut off half-way, and needs another delete.
  if (deletionTimestamp && !deletionGracePeriodSeconds && (finalizers?.length || finalize)) return live;
  const gracePeriodSeconds = tools.profile.finishesDeletes ? 0 : undefined;
  const last = await unlessGone(
    tools.target.delete(resource, live.metadata, { preconditions: { uid, resourceVersion }, gracePeriodSeconds }),
  );
  if (!last?.metadata.deletionTimestamp) return undefined;
  const isKept = last.metadata.finalizers?.length || last.metadata.deletionGracePeriodSeconds || !resource.namespaced;
  return isKept ? last : undefined;
}

/** Does what the target's missing controllers would. Returns the object if it is there all the same. */
async function finish(
  tools: DeleteTools,
  resource: Resource,
  terminating: KubeObject,
  finalize?: Step,
): Promise<KubeObject | undefined> {
  const { target } = tools;
  const { uid, finalizers } = terminating.metadata;
  const read = async (): Promise<KubeObject | undefined> => {
    const object = await unlessGone(target.get(resource, terminating.metadata));
    return object?.metadata.uid === uid ? object : undefined;
  };
  // The UID cannot be changed, so naming it keeps the patch off a newer object of that name.
  const patch = { metadata: { uid, finalizers: null } };
  if (finalizers?.length) await unlessGone(target.patch(resource, terminating.metadata, patch));
  const left = await read();
  const body = left && finalize?.body(left, left);
  if (!body) return left;
  await unlessGone(target.replace(resource, body, { subresource: finalize?.subresource }));
  return read();
}

/** Finalizing a Namespace would orphan what is left in it. Being terminating, it takes nothing new. */
async function deleteLeftovers(tools: DeleteTools, job: Job, container: KubeObject): Promise<void> {
  for (const { resource, object } of await listContents(tools, job, container)) {
    const remains = await requestDelete(tools, resource, object);
    if (remains) await finish(tools, resource, remains);
  }
}

async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasCode(error, 404)) return undefined;
    throw hasCode(error, 409) ? new Raced(error.message) : error;
  }
}
