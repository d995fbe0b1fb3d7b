import type { Key } from '../kube/objects.ts';
import { isHeld } from './lease.ts';
import type { Checkpoint, Control, Parked, ResourceState } from './records.ts';
import { shownKey } from './stray-key.ts';

export interface ParkedObject {
  key: Key;
  reason: 'refused' | 'conflict' | 'waiting' | 'held';
  cause: string;
  /** ISO 8601. */
  since: string;
}

export interface ResourceStatus {
  resource: string;
  phase: 'listing' | 'watching' | 'idle' | 'failing';
  /** How far behind the source the copies may be. Null before the first list is in. */
  stalenessSeconds: number | null;
  error?: string;
  parkedCount: number;
  heldCount: number;
  /** As many as fit in the checkpoint. */
  parked: ParkedObject[];
  held: ParkedObject[];
}

/** What a standby's last check of itself found. */
export interface ReadinessStatus {
  /** Null where the check is too old to say. */
  ready: boolean | null;
  /** ISO 8601. */
  checkedAt: string;
  problemCount: number;
  /** The first few. */
  problems: string[];
}

export interface SyncStatus {
  sync: string;
  phase: 'running' | 'idle' | 'paused' | 'stopped' | 'promoted';
  /** Every list is in, and nothing is parked, held, failing or stopped. */
  inStep: boolean;
  /** The worst resource's. */
  stalenessSeconds: number | null;
  /** Why it is stopped, why the last window failed, or why the copies are useless. */
  cause?: string;
  parkedCount: number;
  heldCount: number;
  /** What `approve` takes to release the held deletes. */
  heldDigest?: string;
  /** The copies whose deletes are held are a standby's, so `export --copies` can undo those deletes. */
  canUndoDeletes?: true;
  readiness?: ReadinessStatus;
  notes: string[];
  resources: ResourceStatus[];
}

export function statusOf(
  name: string,
  checkpoint: Checkpoint,
  control: Control,
  now: number,
  isRunning = isHeld(checkpoint.lease, now),
): SyncStatus {
  const states = Object.entries(checkpoint.resources)
    .filter(([, state]) => !state.inactive || state.parked || state.error)
    // Not `localeCompare`, whose first call loads the collation tables and delays every start.
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const resources = states.map(([id, state]) => resourceStatus(id, state, now, isRunning));
  const total = (count: (resource: ResourceStatus) => number): number =>
    resources.reduce((sum, r) => sum + count(r), 0);
  const parkedCount = total((resource) => resource.parkedCount);
  const heldCount = total((resource) => resource.heldCount);
  const active = resources.filter((_, index) => !states[index]?.[1].inactive);
  const staleness = active.map(({ stalenessSeconds }) => stalenessSeconds ?? Number.NaN);
  const worst = staleness.length > 0 ? Math.max(...staleness) : Number.NaN;
  const phase = phaseOf(checkpoint, control, isRunning);
  const cause = checkpoint.stopped?.cause ?? checkpoint.error ?? checkpoint.diagnosis;
  const isSettled = ([, state]: [string, ResourceState]): boolean =>
    Boolean(state.listed && !state.error && (!state.list || state.list.audit));
  const isActive = phase === 'running' || phase === 'idle';
  return {
    sync: name,
    phase,
    inStep:
      isActive &&
      !cause &&
      checkpoint.sourceId !== undefined &&
      states.every(isSettled) &&
      parkedCount + heldCount === 0,
    stalenessSeconds: Number.isNaN(worst) ? null : worst,
    cause,
    parkedCount,
    heldCount,
    heldDigest: checkpoint.heldDigest,
    ...(heldCount > 0 && checkpoint.profile === 'standby' && { canUndoDeletes: true }),
    readiness: phase === 'promoted' ? undefined : readinessOf(checkpoint, now),
    notes: checkpoint.notes ?? [],
    resources,
  };
}

function readinessOf({ readiness }: Checkpoint, now: number): ReadinessStatus | undefined {
  if (!readiness) return undefined;
  const { at, expiresAt, problems, first } = readiness;
  const ready = problems > 0 ? false : now <= expiresAt || null;
  return { ready, checkedAt: new Date(at).toISOString(), problemCount: problems, problems: first };
}

function phaseOf({ stopped }: Checkpoint, control: Control, isRunning: boolean): SyncStatus['phase'] {
  if (control.promotedAt || stopped?.reason === 'promoted') return 'promoted';
  if (stopped) return 'stopped';
  if (control.paused) return 'paused';
  return isRunning ? 'running' : 'idle';
}

function resourceStatus(resource: string, state: ResourceState, now: number, isRunning: boolean): ResourceStatus {
  const shown = ({ key, reason, cause, since }: Parked): ParkedObject => ({
    key: shownKey(key),
    reason,
    cause,
    since: new Date(since).toISOString(),
  });
  const all = (state.parked ?? []).map(shown);
  const held = all.filter(({ reason }) => reason === 'held');
  const parked = all.filter(({ reason }) => reason !== 'held');
  // Keys that did not fit leave a list owed to the next window; this one is not listing for them.
  const isListing = !state.listed || (state.list && !state.unlistedParked && !state.unlistedHeld);
  const runningPhase = isListing ? 'listing' : 'watching';
  return {
    resource,
    phase: state.error ? 'failing' : isRunning ? runningPhase : 'idle',
    stalenessSeconds: state.currentAt ? Math.max(0, Math.round((now - state.currentAt) / 100) / 10) : null,
    error: state.error,
    parkedCount: parked.length + (state.unlistedParked ?? 0),
    heldCount: held.length + (state.unlistedHeld ?? 0),
    parked,
    held,
  };
}
