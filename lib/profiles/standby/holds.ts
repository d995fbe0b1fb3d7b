import { Refusal } from '../../base/errors.ts';
import { cloneJson } from '../../base/json.ts';
import { fieldChanges } from '../../copy/changes.ts';
import { PREFIX, readStamp, SYNC_LABEL } from '../../copy/stamp.ts';
import { FIELD_MANAGER } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { shelvedOwnersOf } from '../../shelf/owners.ts';
import { annotate, takeAnnotation } from '../common/metadata.ts';
import type { Hold } from '../types.ts';
import { DNS_HOLDS } from './dns.ts';
import { isStopped, restartContainers } from './stopped-pods.ts';

// What keeps a copy from running until promotion. Each hold notes on the copy what it replaced, so that promotion
// needs nothing but the target. These names are a stored format.

export const REPLICAS = `${PREFIX}replicas`;
const MIN_REPLICAS = `${PREFIX}min-replicas`;
const PAUSED = `${PREFIX}paused`;
export const SUSPEND = `${PREFIX}suspend`;
const TTL = `${PREFIX}ttl`;
const DELETES_CLAIMS = `${PREFIX}deletes-claims`;
/** On a Job or Pod that ran to its end in the source. It stays after promotion, and so does the hold. */
export const FINISHED = `${PREFIX}finished`;
/** Names both the node label that no Node has, and the scheduling gate. */
const STANDBY = `${PREFIX}standby`;

const RETENTION_CASES = ['whenDeleted', 'whenScaled'] as const;

interface HeldSpec {
  replicas?: number;
  minReplicas?: number;
  paused?: boolean;
  suspend?: boolean;
  ttlSecondsAfterFinished?: number;
  persistentVolumeClaimRetentionPolicy?: Partial<Record<(typeof RETENTION_CASES)[number], string>>;
  template?: { spec?: { nodeSelector?: Record<string, string> } };
  schedulingGates?: { name: string }[];
}

const specOf = (object: KubeObject): HeldSpec => (object.spec ?? {}) as HeldSpec;

function takeCount(live: KubeObject, key: string): number | undefined {
  const note = takeAnnotation(live, key);
  if (note === undefined) return undefined;
  if (!/^\d{1,10}$/.test(note)) throw new Refusal(`its annotation ${key} is not a count; correct it in the target`);
  return Number(note);
}

export function isFinished({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[FINISHED] !== undefined;
}

export function isGated(pod: KubeObject): boolean {
  return specOf(pod).schedulingGates?.some(({ name }) => name === STANDBY) ?? false;
}

const zeroReplicas: Hold = {
  apply(copy) {
    annotate(copy, REPLICAS, String(specOf(copy).replicas ?? 1));
    specOf(copy).replicas = 0;
  },
  release(live) {
    const replicas = takeCount(live, REPLICAS);
    if (replicas === undefined) return undefined;
    specOf(live).replicas = replicas;
    return `replicas: ${replicas}`;
  },
};

/** An autoscaler leaves a workload at zero alone, unless zero is within its own range. */
const noScalingFromZero: Hold = {
  apply(copy) {
    if (specOf(copy).minReplicas !== 0) return;
    annotate(copy, MIN_REPLICAS, '0');
    specOf(copy).minReplicas = 1;
  },
  release(live) {
    const least = takeCount(live, MIN_REPLICAS);
    if (least === undefined) return undefined;
    specOf(live).minReplicas = least;
    return `minReplicas: ${least}`;
  },
};

/** A Deployment that is born paused gets no ReplicaSet, so promotion would start nothing. */
const unpaused: Hold = {
  apply(copy) {
    if (!specOf(copy).paused) return;
    annotate(copy, PAUSED, 'true');
    delete specOf(copy).paused;
  },
  release(live) {
    if (takeAnnotation(live, PAUSED) === undefined) return undefined;
    specOf(live).paused = true;
    return 'paused';
  },
};

const retainedClaims: Hold = {
  apply(copy) {
    const policy = specOf(copy).persistentVolumeClaimRetentionPolicy ?? {};
    const deleting = RETENTION_CASES.filter((when) => policy[when] === 'Delete');
    if (deleting.length > 0) annotate(copy, DELETES_CLAIMS, deleting.join());
    for (const when of deleting) policy[when] = 'Retain';
  },
  release(live) {
    const noted = takeAnnotation(live, DELETES_CLAIMS)?.split(',');
    const deleting = RETENTION_CASES.filter((when) => noted?.includes(when));
    const spec = specOf(live);
    for (const when of deleting) {
      spec.persistentVolumeClaimRetentionPolicy = { ...spec.persistentVolumeClaimRetentionPolicy, [when]: 'Delete' };
    }
    return deleting.map((when) => `${when}: Delete`).join(', ') || undefined;
  },
};

const suspended: Hold = {
  apply(copy) {
    annotate(copy, SUSPEND, String(specOf(copy).suspend ?? false));
    specOf(copy).suspend = true;
  },
  release(live) {
    if (takeAnnotation(live, SUSPEND) !== 'false' || isFinished(live)) return undefined;
    specOf(live).suspend = false;
    return 'resumed';
  },
};

/** The target would delete a finished Job's copy behind the guard's back. */
const neverExpiring: Hold = {
  apply(copy) {
    const ttl = specOf(copy).ttlSecondsAfterFinished;
    if (ttl === undefined || !isFinished(copy)) return;
    annotate(copy, TTL, String(ttl));
    delete specOf(copy).ttlSecondsAfterFinished;
  },
  release(live) {
    const ttl = takeCount(live, TTL);
    if (ttl === undefined) return undefined;
    specOf(live).ttlSecondsAfterFinished = ttl;
    return `ttlSecondsAfterFinished: ${ttl}`;
  },
};

const noMatchingNode: Hold = {
  apply(copy) {
    const pod = specOf(copy).template?.spec;
    if (pod) pod.nodeSelector = { ...pod.nodeSelector, [STANDBY]: 'held' };
  },
  release(live) {
    const pod = specOf(live).template?.spec;
    if (pod?.nodeSelector?.[STANDBY] === undefined) return undefined;
    delete pod.nodeSelector[STANDBY];
    if (Object.keys(pod.nodeSelector).length === 0) delete pod.nodeSelector;
    return 'started';
  },
};

const gated: Hold = {
  apply(copy) {
    const spec = specOf(copy);
    if (!isGated(copy) && !isStopped(copy)) spec.schedulingGates = [...(spec.schedulingGates ?? []), { name: STANDBY }];
  },
  release(live) {
    if (restartContainers(live)) return 'started';
    if (!isGated(live) || isFinished(live)) return undefined;
    const spec = specOf(live);
    spec.schedulingGates = spec.schedulingGates?.filter(({ name }) => name !== STANDBY);
    return 'started';
  },
};

/** The holds of each resource. Those in `AT_ZERO` are left off with `replicas: source`. */
export const HOLDS: ReadonlyMap<string, Hold[]> = new Map([
  ['deployments.apps', [zeroReplicas, unpaused]],
  ['statefulsets.apps', [zeroReplicas, retainedClaims]],
  ['replicasets.apps', [zeroReplicas]],
  ['replicationcontrollers', [zeroReplicas]],
  ['daemonsets.apps', [noMatchingNode]],
  ['horizontalpodautoscalers.autoscaling', [noScalingFromZero]],
  ['pods', [gated]],
  ['jobs.batch', [suspended, neverExpiring]],
  ['cronjobs.batch', [suspended]],
  ...DNS_HOLDS,
]);

export const AT_ZERO: Hold[] = [zeroReplicas, unpaused, noScalingFromZero];

/** What has undone one of `holds` on a live copy, if anything has. */
export function describeBreak(holds: Hold[], live: KubeObject): string | undefined {
  if (holds.length === 0) return undefined;
  const held = cloneJson(live);
  for (const hold of holds) hold.apply(held);
  const isNote = (path: string): boolean => path.startsWith(`metadata.annotations["${PREFIX}`);
  const [change] = fieldChanges(live, held, false).filter(({ path }) => !isNote(path));
  if (!change) return undefined;
  // A server lists managers by the time of their last write, and gives none for a write to `/scale`.
  const others = live.metadata.managedFields?.filter(
    (each) => each.manager !== FIELD_MANAGER && each.subresource !== 'status',
  );
  const breaker = others?.find(({ subresource }) => subresource === 'scale') ?? others?.at(-1);
  return `${breaker?.manager ?? 'something'} in the target changed ${change.path}`;
}

/**
 * A source object as it would be after promotion, where the source is itself a standby. Only a stamp proves that: a
 * Deployment hands its annotations down to its ReplicaSets.
 */
export function withoutHolds(resource: string, source: KubeObject): KubeObject {
  const sync = source.metadata.labels?.[SYNC_LABEL];
  if (!sync || !readStamp(sync, resource, source.metadata)) return source;
  const released = cloneJson(source);
  for (const hold of HOLDS.get(resource) ?? []) hold.release(released);
  // Without a UID, an owner is looked for by its name alone.
  const shelved = shelvedOwnersOf(source).map((owner) => ({ ...owner, uid: '' }));
  if (shelved.length > 0)
    released.metadata.ownerReferences = [...(released.metadata.ownerReferences ?? []), ...shelved];
  return released;
}
