import type { SyncConfig } from '../../config/types.ts';
import type { Resource } from '../../kube/objects.ts';
import { isClusterMade } from '../common/cluster-made.ts';
import { completeRule, IRREPLACEABLE } from '../common/completion.ts';
import type { KindRule, Profile } from '../types.ts';
import { accountRule, wasMadeInCopiedNamespace } from './accounts.ts';
import { addAnchor, dropAnchor } from './anchor.ts';
import { noteAuthors } from './authors.ts';
import { leftToTarget, operatorOf } from './controller-made.ts';
import { DNS_HOLDS } from './dns.ts';
import { dropRemovedMetadata, holdInPlace, OLD_CLUSTER_RULES, whyNotPromoted } from './failback.ts';
import { AT_ZERO, describeBreak, HOLDS, withoutHolds } from './holds.ts';
import { DEFAULT_RESOURCES, refusal } from './resources.ts';
import { RULES } from './rules.ts';
import { isAmong, shelvingRule } from './shelving.ts';
import { noteReadyCondition } from './started.ts';
import { claimRule, wasMadeForCopiedSet } from './storage.ts';
import { namedSystemNamespaces } from './system-namespaces.ts';
import { workloadRules } from './workloads.ts';

/** An operator would make these again with other values, such as a password that its database does not know. */
const OWNED_IF_NEEDED = ['secrets', 'configmaps'];

/** A full cluster that has what people wrote in the source, and runs none of it until promotion. */
export function standbyProfile(sync: SyncConfig): Profile {
  const keepsRunning = sync.standby.replicas === 'source';
  const rules = new Map(Object.entries({ ...RULES, ...workloadRules(keepsRunning) }));
  const systemNamespaces = namedSystemNamespaces(sync);
  rules.set('serviceaccounts', {
    ...accountRule,
    wasMadeForCopy: (live, context) => wasMadeInCopiedNamespace(sync.name, live, context),
  });
  if (sync.standby.failback)
    for (const [id, amend] of Object.entries(OLD_CLUSTER_RULES)) rules.set(id, amend(rules.get(id) ?? {}));
  if (keepsRunning) {
    const wasMadeForCopy: KindRule['wasMadeForCopy'] = (live, context) => wasMadeForCopiedSet(sync.name, live, context);
    rules.set('persistentvolumeclaims', { ...claimRule, wasMadeForCopy });
  }

  function rule(resource: Resource): KindRule {
    const own = rules.get(resource.id) ?? shelvingRule(sync, resource);
    const lifted = [
      ...(keepsRunning ? AT_ZERO : []),
      ...((sync.standby.publishDns && DNS_HOLDS.get(resource.id)) || []),
    ];
    const holds = (HOLDS.get(resource.id) ?? []).filter((hold) => !lifted.includes(hold));
    const takesOwned = isAmong(sync.standby.owned, resource);
    const ofOperators = takesOwned || (!keepsRunning && OWNED_IF_NEEDED.includes(resource.id));
    const kept = Object.entries(sync.keepFields).flatMap(([name, paths]) => (isAmong([name], resource) ? paths : []));
    const held: KindRule = {
      ...own,
      onNewUid: 'update',
      skip: (source) =>
        leftToTarget(resource.id, source, { systemNamespaces, ofOperators }) ??
        whyNotPromoted(sync, resource.id, source) ??
        own.skip?.(source),
      onlyIfNeeded(source) {
        const operator = !takesOwned && operatorOf(resource.id, source);
        return operator ? `${operator} owns it, and standby.owned does not include ${resource.id}` : undefined;
      },
      brokenHold: (live) => describeBreak(holds, live),
      asWritten: (source) => withoutHolds(resource.id, source),
      shape(copy, source) {
        own.shape?.(copy, source);
        for (const hold of holds) hold.apply(copy);
        // The source may be a standby too.
        dropAnchor(copy);
        if (own.shelf) noteReadyCondition(copy, source);
        noteAuthors(resource.id, copy, source);
      },
      hold: holds.length > 0 ? (live) => holdInPlace(holds, live) : undefined,
      merge(next, live, desired) {
        if (sync.standby.failback) dropRemovedMetadata(next, live, desired, kept);
        own.merge?.(next, live, desired);
      },
      async resolve(desired, context) {
        await own.resolve?.(desired, context);
        await addAnchor(desired, context);
      },
    };
    // With an owner, the target's garbage collector could delete these behind the guard's back.
    return completeRule(resource, held, { withOwners: !IRREPLACEABLE.has(resource.id) });
  }

  return {
    name: 'standby',
    // Workloads that run would use production's credentials.
    isDefault: ({ id }) => DEFAULT_RESOURCES.has(id) && !(keepsRunning && id === 'secrets'),
    refuses: refusal,
    rule,
    isClusterMade,
    repairsDrift: true,
    finishesDeletes: false,
    remapsOwners: true,
    stopsOnDiscontinuity: true,
    isPromotable: true,
    holdsConfigDeletes: true,
    revision: 1,
  };
}
