import type { SyncConfig } from '../../config/types.ts';
import { SYNC_LABEL } from '../../copy/stamp.ts';
import type { Cluster } from '../../kube/api.ts';
import type { Resource } from '../../kube/objects.ts';
import { isClusterMade, refusesAddresses } from '../common/cluster-made.ts';
import type { Foresight } from '../timing.ts';
import type { Profile } from '../types.ts';
import { runsControllers } from './controllers.ts';
import { isSchedulerInput, simulatorRule } from './rules.ts';

async function noteControllers(target: Cluster, resources: Resource[]): Promise<string[]> {
  const accounts = resources.find(({ id }) => id === 'serviceaccounts');
  if (!accounts || resources.some(({ group }) => group === 'kwok.x-k8s.io')) return [];
  if (!(await runsControllers({ readTarget: (ref) => target.get(accounts, ref) }))) return [];
  return [
    'The target runs a controller manager. Unless kwok keeps the Nodes alive, start it with ' +
      '--controllers=*,-nodelifecycle, or it will taint them as unreachable.',
  ];
}

/** A target's controller makes them for our Services, with our label and no owner reference. */
const isServiceEndpoints = ({ id }: Resource, labels?: Record<string, string>): boolean =>
  id === 'endpoints' && labels?.[SYNC_LABEL] !== undefined;

export function simulatorProfile(sync: SyncConfig, foresight?: Foresight): Profile {
  return {
    name: 'simulator',
    isDefault: isSchedulerInput,
    refuses: refusesAddresses,
    rule: (resource) => simulatorRule(sync, resource, foresight),
    isClusterMade: (resource, metadata) =>
      isClusterMade(resource, metadata) || isServiceEndpoints(resource, metadata.labels),
    repairsDrift: false,
    finishesDeletes: true,
    remapsOwners: false,
    stopsOnDiscontinuity: false,
    copiesPods: true,
    notesLackingKinds: true,
    checkTarget: noteControllers,
  };
}
