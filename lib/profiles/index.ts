import type { SyncConfig } from '../config/types.ts';
import { SECRETS } from '../kube/well-known.ts';
import { mirrorProfile } from './mirror/profile.ts';
import { simulatorProfile } from './simulator/profile.ts';
import { standbyProfile } from './standby/profile.ts';
import type { Foresight } from './timing.ts';
import type { Profile } from './types.ts';

const profiles = { simulator: simulatorProfile, mirror: mirrorProfile, standby: standbyProfile };

/** Fields that redaction changes and an update cannot. Only a simulator's copies are worth recreating for that. */
const REDACTED_AT_CREATION: Record<string, string[]> = {
  persistentvolumes: ['/spec/csi/volumeAttributes', '/spec/flexVolume/options'],
  'storageclasses.storage.k8s.io': ['/parameters'],
  'volumeattributesclasses.storage.k8s.io': ['/parameters'],
  'volumeattachments.storage.k8s.io': ['/spec/source/inlineVolumeSpec'],
  'resourceclaims.resource.k8s.io': ['/spec/devices/config'],
  'resourceclaimtemplates.resource.k8s.io': ['/spec/spec/devices/config'],
};

export function profileFor(sync: SyncConfig, foresight?: Foresight): Profile {
  const profile = profiles[sync.profile](sync, foresight);
  const fixed = sync.redact && sync.profile !== 'simulator' ? REDACTED_AT_CREATION : {};
  return {
    ...profile,
    rule(resource) {
      const rule = profile.rule(resource);
      const keep = fixed[resource.id]?.concat(rule.keep ?? []) ?? rule.keep;
      return { ...rule, keep, isSecret: resource.id === SECRETS };
    },
  };
}

/** Tells a user who has not chosen either way that `env` values, where credentials often are, go to the target. */
export function noteEnvironment({ redact, profile }: SyncConfig, copied: Array<{ id: string }>): string[] {
  // A standby needs them to take over, and redaction would empty its Secrets too.
  if (profile === 'standby') return [];
  if (redact !== undefined || !copied.some(({ id }) => id === 'pods' || id === 'deployments.apps')) return [];
  return ['the values of environment variables are copied. Set "redact: true" to leave them out'];
}
