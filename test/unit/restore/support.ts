import { parseSync } from '../../../lib/config/schema.ts';
import { appliedSteps } from '../../../lib/record/applied.ts';
import { Archive } from '../../../lib/restore/archive.ts';
import { Choice } from '../../../lib/restore/choice.ts';
import { exportRecording } from '../../../lib/restore/export-recording.ts';
import { historyOf } from '../../../lib/restore/history.ts';

export const syncWith = (keys = {}) =>
  parseSync({
    name: 'a',
    source: { file: 'a' },
    target: { kubeconfig: 'b' },
    profile: 'standby',
    redact: false,
    ...keys,
  });

export const HEADER = { format: 1, settings: 's', applied: appliedSteps(syncWith()), notesNeeds: true, marks: true };

export const iso = (time: number) => new Date(time).toISOString();

const opened = (location) => Archive.open(location, () => {});

export async function exported(location, options = {}, criteria = {}) {
  return exportRecording(await opened(location), new Choice({ kinds: [], ...criteria }), options);
}

/** The `value` of each ConfigMap at a time. */
export async function valuesAt(location, at?: number) {
  const { manifests } = await exported(location, { at }, { kinds: ['cm'] });
  return Object.fromEntries(manifests.map(({ object }) => [object.metadata.name, object.data.value]));
}

export async function changesIn(location, options = {}, criteria = {}) {
  const range = { since: Number.NEGATIVE_INFINITY, until: Number.POSITIVE_INFINITY, ...options };
  return historyOf(await opened(location), new Choice({ kinds: [], ...criteria }), range);
}
