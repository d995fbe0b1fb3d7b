import type { V1ResourceClaimConsumerReference } from '@kubernetes/client-node';
import { cloneJson, type JsonObject } from '../../base/json.ts';
import type { SyncConfig } from '../../config/types.ts';
import { isGoing } from '../../copy/lingering.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { allocatesOthers } from '../common/devices.ts';
import { immutable } from '../common/immutable.ts';
import { isFinished } from '../common/pod-types.ts';
import { RESOURCE_CLAIMS } from '../common/pods.ts';
import type { KindRule, RuleContext } from '../types.ts';
import { copyPodOwners, podOwners } from './owners.ts';
import { placementOf } from './placement.ts';

// An allocation ties a claim to a node. So a copy has the source's only while a Pod that uses it stands on the
// source's node; otherwise the target's scheduler allocates, and this rule releases, as a controller would.

type Consumer = V1ResourceClaimConsumerReference;

interface ClaimStatus extends JsonObject {
  allocation?: JsonObject;
  reservedFor?: Consumer[];
  /** Never sent: the UIDs in the copy's `reservedFor` that `resolve` found to be done with it. */
  released?: string[];
}

const statusOf = (claim: KubeObject | undefined): ClaimStatus => (claim?.status ?? {}) as ClaimStatus;
const isPod = ({ apiGroup, resource }: Consumer): boolean => !apiGroup && resource === 'pods';

async function activePod(
  claim: KubeObject,
  { name, uid }: Pick<Consumer, 'name' | 'uid'>,
  context: RuleContext,
): Promise<KubeObject | undefined> {
  const pod = await context.readTarget({ resource: 'pods', namespace: claim.metadata.namespace, name });
  return pod?.metadata.uid === uid && !isFinished(pod) && !isGoing(pod.metadata) ? pod : undefined;
}

/** The source's consumers that the target's scheduler did not place, with their copies' UIDs. */
async function unmovedConsumers(desired: KubeObject, context: RuleContext): Promise<Consumer[]> {
  const { namespace } = context.source.metadata;
  const unmoved: Consumer[] = [];
  for (const consumer of statusOf(context.source).reservedFor ?? []) {
    if (!isPod(consumer)) {
      unmoved.push(consumer);
      continue;
    }
    const uid = await context.uidInTarget({ resource: 'pods', namespace, name: consumer.name }, consumer.uid);
    if (!uid) continue;
    const pod = await activePod(desired, { ...consumer, uid }, context);
    if (pod && placementOf(pod) !== 'scheduler') unmoved.push({ ...consumer, uid });
  }
  return unmoved;
}

async function releasedConsumers(desired: KubeObject, context: RuleContext): Promise<string[]> {
  const { namespace, name } = desired.metadata;
  const live = await context.readTarget({ resource: RESOURCE_CLAIMS, namespace, name });
  const released: string[] = [];
  for (const consumer of statusOf(live).reservedFor ?? []) {
    const isInUse = isPod(consumer)
      ? await activePod(desired, consumer, context)
      : statusOf(context.source).reservedFor?.some(({ uid }) => uid === consumer.uid);
    if (!isInUse) released.push(consumer.uid);
  }
  return released;
}

/** A target's controller deletes the claim of a finished Pod, however often it is brought back. */
async function dropFinishedOwner(desired: KubeObject, context: RuleContext): Promise<void> {
  const [owner] = podOwners(desired);
  if (owner && !(await activePod(desired, owner, context))) delete desired.metadata.ownerReferences;
}

function wasAllocatedAhead(claim: KubeObject): boolean {
  return !statusOf(claim).reservedFor?.length && podOwners(claim).length === 0;
}

/** The reservations that the target's scheduler made and still needs, even one made since `resolve` looked. */
function reservedInTarget({ reservedFor = [], released = [] }: ClaimStatus, live: KubeObject): Consumer[] {
  const settled = new Set([...released, ...reservedFor.map(({ uid }) => uid)]);
  return statusOf(live).reservedFor?.filter(({ uid }) => !settled.has(uid)) ?? [];
}

function mergeStatus(desired: ClaimStatus, live: KubeObject): ClaimStatus {
  const present = statusOf(live);
  const reservedFor = [...(desired.reservedFor ?? []), ...reservedInTarget(desired, live)];
  if (!desired.allocation && reservedFor.length === 0) return {};
  const allocation = present.allocation ?? desired.allocation;
  return { ...present, allocation, reservedFor: reservedFor.length > 0 ? reservedFor : undefined };
}

function needsOtherDevices(desired: KubeObject, live: KubeObject): boolean {
  return allocatesOthers(desired, live) && reservedInTarget(statusOf(desired), live).length === 0;
}

export function deviceClaimRule(sync: SyncConfig): KindRule {
  return {
    // Before Pods, so that the baseline holds its devices by the time that unbound Pods are let in.
    rank: 1,
    // The garbage collector takes a generated claim when its Pod is preempted.
    restoresCopies: true,
    shape(copy, source) {
      copyPodOwners(copy, source);
      const { allocation, reservedFor } = statusOf(source);
      copy.status = cloneJson({ allocation, reservedFor });
    },
    async resolve(desired, context) {
      await dropFinishedOwner(desired, context);
      const reservedFor = await unmovedConsumers(desired, context);
      const isKept = reservedFor.length > 0 || (sync.placement !== 'reschedule' && wasAllocatedAhead(context.source));
      const allocation = isKept ? statusOf(desired).allocation : undefined;
      desired.status = { allocation, reservedFor, released: await releasedConsumers(desired, context) };
    },
    beforeCreate(body) {
      delete body.status;
    },
    needsFollowUp: (desired) => statusOf(desired).allocation !== undefined,
    isStale: (desired) => Boolean(statusOf(desired).released?.length),
    mustRecreate: needsOtherDevices,
    mergeStatus,
    recreatesFor: immutable('spec'),
  };
}
