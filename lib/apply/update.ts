import type { Clock } from '../base/clock.ts';
import { Refusal } from '../base/errors.ts';
import { cloneJson, equalJson, isJsonObject, type JsonObject } from '../base/json.ts';
import { type FieldChange, fieldChanges } from '../copy/changes.ts';
import { inGenerationsOf, isOutdated } from '../copy/generations.ts';
import { LINGERING_SECONDS } from '../copy/lingering.ts';
import { keepField, mergeOnto, statusHasDrifted } from '../copy/merge.ts';
import { STAMP, UNFINISHED } from '../copy/stamp.ts';
import { hasCode } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Profile } from '../profiles/types.ts';
import { forShelf, isOnShelf } from '../shelf/view.ts';
import { countBreak } from './broken-holds.ts';
import type { Channel } from './channel.ts';
import { type CopyTools, observe, readLive, reportingLostFields, stamped } from './copy.ts';
import { Raced } from './failures.ts';
import { type ObstacleTools, pastObstacles } from './obstacles.ts';
import type { JobEvent } from './outcome.ts';
import type { NewStamp } from './ownership.ts';
import type { Job } from './work.ts';

export interface UpdateTools extends ObstacleTools, FightTools {
  emit(event: JobEvent): void;
  note(text: string): void;
  /** Given where outcomes are to show the fields that changed. */
  describeChanges?(from: KubeObject, to: KubeObject, isSecret: boolean): FieldChange[];
}

/** `change`: the source changed. `repair`: it did not, so only drift is undone. `follow-up`: just created. */
export type UpdateKind = 'change' | 'repair' | 'follow-up';

/** Names a step that writes to the object itself. */
const BODY = 'spec';

export function hasStatusToWrite(channel: Channel, copy: KubeObject): boolean {
  return isJsonObject(copy.status) && Object.keys(copy.status).length > 0 && hasStatusSubresource(channel);
}

function hasStatusSubresource(channel: Channel): boolean {
  return channel.target.subresources.includes('status');
}

/**
 * Brings `start` to `copy` in as few writes as it takes. Only the last carries the finished stamp, so a list of
 * metadata alone shows a copy that a crash left half written. Undefined where nothing changed.
 */
export async function updateCopy(
  tools: UpdateTools,
  job: Job,
  copy: KubeObject,
  start: KubeObject,
  stamp: NewStamp,
  kind: UpdateKind,
): Promise<{ changes?: FieldChange[] } | undefined> {
  const channel = job.group;
  const stepsTaken: string[] = [];
  let live = start;
  const put = async (body: KubeObject, subresource?: string): Promise<void> => {
    const options = { ...reportingLostFields(tools, channel), subresource };
    const reply = await pastObstacles(tools, job, copy, () => tools.target.replace(channel.target, body, options));
    live = observe(tools, job, reply).object;
  };

  for (const { subresource, method, body: bodyFor } of channel.rule.steps ?? []) {
    const body = bodyFor(withKeptFields(channel, copy, live), live);
    if (!body) continue;
    stepsTaken.push(subresource ?? (method === 'linger' ? 'metadata.deletionTimestamp' : BODY));
    if (method === 'replace') {
      await put(subresource ? body : stamped(tools, job, body, { ...stamp, hash: UNFINISHED }), subresource);
    } else if (method === 'linger') {
      const { uid, resourceVersion } = live.metadata;
      const options = { preconditions: { uid, resourceVersion }, gracePeriodSeconds: LINGERING_SECONDS };
      const last = await tools.target.delete(channel.target, live.metadata, options);
      if (last) live = observe(tools, job, last).object;
    } else {
      await tools.target.create(channel.target, body, { subresource });
      const again = await readLive(tools, job);
      if (!again || again.object.metadata.uid !== live.metadata.uid) throw new Raced('the copy was replaced');
      live = again.object;
    }
  }

  // The stamp is part of the merge, so that a label which someone removed counts as drift.
  const finished = kind === 'repair' ? stampOfRepair(tools, job, live, stamp) : stamp;
  const wanted = stamped(tools, job, copy, finished);
  // A repair keeps the fields that we own, so it would also keep an interim value that a step has just written.
  const next = nextBody(tools, channel, wanted, live, stepsTaken.includes(BODY) ? 'change' : kind);
  const status = nextStatus(channel, copy, live, kind);
  const differs = !equalJson(withoutStamp(next), withoutStamp(live));
  const broken = kind === 'repair' && differs && !isOnShelf(live.metadata) && channel.rule.brokenHold?.(live);
  if (broken) await countBreak(tools, job, broken);
  else if (kind === 'repair' && (differs || status)) {
    const fields = fieldChanges(live, { ...next, status: status ?? live.status }, true).slice(0, 3);
    const paths = fields.map(({ path }) => path).join(', ');
    countRepair(tools, job, `changing ${paths}`, 'If the target should own that, name it in keepFields');
  }

  if (differs) await put(stamped(tools, job, next, status ? { ...finished, hash: UNFINISHED } : finished));
  const putStatus = (value: JsonObject): Promise<void> => {
    const send = (each: JsonObject): Promise<void> =>
      put(stamped(tools, job, { ...withoutManagedFields(live), status: each }, finished), 'status');
    return send(value).catch((error: unknown) => {
      const { withoutStatus } = channel.rule;
      if (withoutStatus && hasCode(error, 403)) {
        const remedy = 'To fix it, apply what "kube-syncer rbac --side target" prints';
        return tools.note(`${withoutStatus}, because the target forbids writing its status. ${remedy}`);
      }
      const other = hasCode(error, 422) && channel.rule.afterStatusRefusal?.(value);
      if (!other) throw error;
      return send(other).catch((again: unknown) => Promise.reject(hasCode(again, 422) ? error : again));
    });
  };
  // The write above may have begun a new generation.
  if (status)
    await putStatus((differs && copy.metadata.generation && wantedStatus(channel, copy, live, kind)) || status);
  // Most kinds ignore metadata in a write to their status.
  if (live.metadata.annotations?.[STAMP] !== wanted.metadata.annotations?.[STAMP]) {
    await put(stamped(tools, job, withoutManagedFields(live), finished));
  }
  // A generation can also begin with no change of status: by a repair, or by anyone's annotation on a Deployment.
  const latest = copy.metadata.generation && wantedStatus(channel, copy, live, kind);
  if (latest && isOutdated(live.status, latest)) await putStatus(latest);

  if (live.metadata.resourceVersion === start.metadata.resourceVersion && stepsTaken.length === 0) return undefined;
  const changes = tools.describeChanges?.(start, live, channel.rule.isSecret === true);
  if (!changes) return {};
  const unseen = changes.length > 0 ? [] : stepsTaken.map((subresource) => ({ path: subresource, to: '(written)' }));
  return { changes: [...changes, ...unseen] };
}

/** A repair leaves the stamp as it is: with the same hash, a newer version or another maker is no reason to write. */
function stampOfRepair(tools: CopyTools, job: Job, live: KubeObject, stamp: NewStamp): NewStamp {
  const { version, maker } = tools.ownership.stampOf(job.group.target, live.metadata) ?? stamp;
  return { ...stamp, version, maker };
}

/** `copy` with the live values of the fields that the user gives to the target, so that no step changes those. */
function withKeptFields(channel: Channel, copy: KubeObject, live: KubeObject): KubeObject {
  if (!channel.spec.keepFields?.length) return copy;
  const kept = cloneJson(copy);
  for (const path of channel.keptPaths) keepField(kept, live, path);
  return kept;
}

function nextBody(
  tools: UpdateTools,
  channel: Channel,
  wanted: KubeObject,
  live: KubeObject,
  kind: UpdateKind,
): KubeObject {
  if (isOnShelf(live.metadata)) {
    // Nothing in the target has a say in a shelved object, so there is nothing to merge or keep.
    const { labels, annotations, ownerReferences, generateName } = wanted.metadata;
    const { managedFields: _managedFields, ...metadata } = live.metadata;
    return forShelf(channel.id, {
      ...wanted,
      metadata: { ...metadata, labels, annotations, ownerReferences, generateName },
    });
  }
  const mode = { repairOnly: kind !== 'change', keepOthers: !tools.profile.repairsDrift };
  const statusIsPlain = !hasStatusSubresource(channel) && wanted.status !== undefined;
  const next = mergeOnto(wanted, live, mode);
  if (statusIsPlain) next.status = cloneJson(wanted.status);
  for (const path of channel.keptPaths) keepField(next, live, path);
  if (mode.repairOnly) for (const path of lostPaths(channel)) keepField(next, live, path);
  channel.rule.merge?.(next, live, wanted);
  return next;
}

function wantedStatus(channel: Channel, copy: KubeObject, live: KubeObject, kind: UpdateKind): JsonObject | undefined {
  if (!isJsonObject(copy.status) || !hasStatusSubresource(channel)) return undefined;
  const merged = channel.rule.mergeStatus?.(copy.status, live) ?? copy.status;
  const holder = { status: inGenerationsOf(live, merged, copy.metadata.generation) };
  for (const path of channel.keptPaths) keepField(holder, { status: live.status }, path);
  if (kind === 'repair') for (const path of lostPaths(channel)) keepField(holder, { status: live.status }, path);
  return holder.status;
}

function nextStatus(channel: Channel, copy: KubeObject, live: KubeObject, kind: UpdateKind): JsonObject | undefined {
  const status = wantedStatus(channel, copy, live, kind);
  if (!status) return undefined;
  const differs = kind === 'repair' ? statusHasDrifted(status, live) : !equalJson(status, live.status ?? {});
  return differs ? status : undefined;
}

function lostPaths(channel: Channel): string[][] {
  return [...channel.lostFields].map((field) => field.replaceAll('[*]', '.*').split('.'));
}

function withoutManagedFields(object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}

function withoutStamp(object: KubeObject): KubeObject {
  const bare = withoutManagedFields(object);
  bare.metadata.annotations = { ...bare.metadata.annotations, [STAMP]: '' };
  return bare;
}

export interface FightTools {
  clock: Clock;
  profile: Profile;
}

/** A key repaired this often within this time has another writer, and writing again would never end. */
const FIGHT_REPAIRS = 5;
const FIGHT_MS = 60_000;

/** Counts a repair that is about to be made, and parks the key instead if something keeps undoing them. */
export function countRepair({ clock, profile }: FightTools, { group, key }: Job, doing: string, remedy: string): void {
  // Elsewhere a copy is made again only after a result, such as a preemption, which may well repeat.
  if (!profile.repairsDrift) return;
  const now = clock.now();
  const recent = (group.repairs.get(key) ?? []).filter((time) => now - time < FIGHT_MS);
  if (recent.length < FIGHT_REPAIRS) {
    group.repairs.set(key, [...recent, now]);
    return;
  }
  // The fight counts as going on for as long as the drift is seen.
  group.repairs.set(key, Array(FIGHT_REPAIRS).fill(now));
  throw new Refusal(`something in the target keeps ${doing}, so that is no longer undone. ${remedy}`);
}
