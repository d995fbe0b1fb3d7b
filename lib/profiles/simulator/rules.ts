import { cloneJson } from '../../base/json.ts';
import type { SyncConfig } from '../../config/types.ts';
import type { Resource } from '../../kube/objects.ts';
import { completeRule, IRREPLACEABLE } from '../common/completion.ts';
import { namesImmutableField } from '../common/immutable.ts';
import { namespaceNeeds } from '../common/namespaces.ts';
import { PRIORITY_CLASSES, RUNTIME_CLASSES } from '../common/pod-classes.ts';
import { RESOURCE_CLAIMS } from '../common/pods.ts';
import { claimSpec, STORAGE_CLASSES } from '../common/volumes.ts';
import { ownRule } from '../mirror/rules.ts';
import type { Foresight } from '../timing.ts';
import type { KindRule } from '../types.ts';
import { budgetRule } from './budgets.ts';
import { leaveCloudAlone } from './cloud.ts';
import { deviceClaimRule } from './device-claims.ts';
import { gangRules, NATIVE_GANG_RESOURCES } from './gangs.ts';
import { namespaceRule } from './namespaces.ts';
import { nodeRule } from './nodes.ts';
import { noteOwner } from './owners.ts';
import { podRule } from './pods.ts';
import { simulatedServiceRule } from './services.ts';
import { spreadingRules } from './spreading.ts';
import { attachmentRule, volumeClaimRule, volumeRule } from './volumes.ts';

type Entry = KindRule | ((sync: SyncConfig, resource: Resource, foresight?: Foresight) => KindRule);

/** An object that only describes something, so that making it anew loses nothing. */
const description: KindRule = { recreatesFor: namesImmutableField };

const schedulerInputs = new Map<string, Entry>(
  Object.entries({
    namespaces: namespaceRule,
    // Admission asks only that it exists, and a controller manager makes its own in kube-system.
    serviceaccounts: { rank: -1, isShared: () => true },
    [PRIORITY_CLASSES]: { ...description, rank: -1 },
    [RUNTIME_CLASSES]: { ...description, rank: -1 },
    nodes: nodeRule,
    pods: podRule,
    services: simulatedServiceRule,
    ...spreadingRules,
    ...gangRules,
    'poddisruptionbudgets.policy': budgetRule,
    [STORAGE_CLASSES]: { ...description, rank: -1 },
    persistentvolumes: volumeRule,
    persistentvolumeclaims: volumeClaimRule,
    'csinodes.storage.k8s.io': description,
    'csidrivers.storage.k8s.io': description,
    'csistoragecapacities.storage.k8s.io': description,
    'volumeattachments.storage.k8s.io': attachmentRule,
    'deviceclasses.resource.k8s.io': description,
    'devicetaintrules.resource.k8s.io': description,
    'resourceslices.resource.k8s.io': description,
    'resourceclaimtemplates.resource.k8s.io': description,
    [RESOURCE_CLAIMS]: deviceClaimRule,
  } satisfies Record<string, Entry>),
);

/** What the source deletes along with a job, and the job's copy needs for as long as it waits or runs. */
const KEPT_FOR_JOBS: Record<string, KindRule['canBeKept']> = {
  namespaces: {},
  serviceaccounts: {},
  persistentvolumeclaims: {
    with: (claim) => [{ resource: 'persistentvolumes', name: claimSpec(claim).volumeName ?? '' }],
  },
  persistentvolumes: {},
  [RESOURCE_CLAIMS]: {},
  ...Object.fromEntries(NATIVE_GANG_RESOURCES.map((id) => [id, {}])),
};

/** A kind that is copied only when named, such as a scheduler plugin's custom resource, is treated as in a mirror. */
function namedKindRule(resource: Resource): KindRule {
  const rule = ownRule(resource);
  return {
    ...rule,
    ...(!IRREPLACEABLE.has(resource.id) && description),
    shape(copy, source) {
      // Without the subresource, `status` is one more field that the object's author wrote.
      if (source.status !== undefined && !resource.subresources.includes('status')) {
        copy.status = cloneJson(source.status);
      }
      rule.shape?.(copy, source);
    },
  };
}

export function isSchedulerInput({ id }: Resource): boolean {
  return schedulerInputs.has(id);
}

export function simulatorRule(sync: SyncConfig, resource: Resource, foresight?: Foresight): KindRule {
  const entry = schedulerInputs.get(resource.id) ?? namedKindRule(resource);
  const rule = typeof entry === 'function' ? entry(sync, resource, foresight) : entry;
  const shape: KindRule['shape'] = (copy, source) => {
    rule.shape?.(copy, source);
    leaveCloudAlone(resource.id, copy);
    noteOwner(copy, source);
  };
  const needs: KindRule['needs'] =
    resource.namespaced && resource.id !== 'pods'
      ? (source) => [...namespaceNeeds(source), ...(rule.needs?.(source) ?? [])]
      : rule.needs;
  return completeRule(
    resource,
    { ...rule, shape, needs, canBeKept: KEPT_FOR_JOBS[resource.id] },
    { withOwners: false },
  );
}
