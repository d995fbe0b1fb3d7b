import type { SyncConfig } from '../config/types.ts';
import { resolveResourceName } from '../kube/resource-names.ts';
import { SECRETS } from '../kube/well-known.ts';
import { Catalog } from '../sources/catalog.ts';

export interface Shortfall {
  resource?: string;
  cause: string;
  remedy: string;
}

/** What `export` could not restore from the recording that a sync keeps. It needs only the config. */
export function recordingShortfalls(sync: SyncConfig): Shortfall[] {
  if (!sync.record) {
    const cause = 'it keeps no recording, so a bad change that has been copied cannot be undone';
    return [{ cause, remedy: 'add "record" and "redact: false" to the sync' }];
  }
  const { resources } = new Catalog().discovery([]);
  const namesSecrets = sync.resources.some(
    (name) => !name.startsWith('*.') && resolveResourceName(name, resources).some(({ id }) => id === SECRETS),
  );
  const shortfalls: (Shortfall | false)[] = [
    sync.redact !== false && {
      cause: 'its recording is redacted, so nothing can be restored from it',
      remedy: 'set "redact: false"',
    },
    !namesSecrets && {
      resource: SECRETS,
      cause: "its recording cannot restore Secrets, which also hold Helm's releases",
      remedy: 'name them, as in "resources: [default, secrets]"',
    },
    sync.transforms.length + sync.plugins.length > 0 && {
      cause:
        'its recording holds objects as the transforms and plugins leave them, so those that they change cannot be restored as they were',
      remedy: 'run "kube-syncer record" with a config that has none',
    },
    sync.mode === 'catch-up' && {
      cause: 'its recording can restore only the moments at which a window ran',
      remedy: 'set "mode: continuous"',
    },
  ];
  return shortfalls.filter((shortfall) => shortfall !== false);
}
