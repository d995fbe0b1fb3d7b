import { groupBy } from '../base/collections.ts';
import { formatDuration } from '../config/duration.ts';
import { nameOf } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import type { ResourceStatus, SyncStatus } from '../state/status.ts';
import { commandLine, type SharedFlags, shellWord } from './flags.ts';
import { count, formatTable } from './output.ts';

const MOST_LISTED = 20;

export interface ViewOptions extends SharedFlags {
  /** List every parked and held object that the state names. */
  all?: boolean;
}

/** `removing`: a removal is under way, or was left unfinished. It is what has paused the sync. */
export type ShownStatus = SyncStatus & { removing?: true };

/** What takes a paused sync further. */
export function afterPause(sync: string, removing: boolean | undefined, flags: SharedFlags): string {
  if (!removing) return `To go on, run: ${commandLine('resume', flags, sync)}`;
  return `It is being removed. If that has stopped, finish it with: ${commandLine('remove', flags, sync)}`;
}

export function formatStaleness(seconds: number | null): string {
  return seconds === null ? '-' : formatDuration(seconds * 1000);
}

/** Whether the copies match, and if not, what stands in the way. */
export function verdict(status: SyncStatus): string {
  if (status.inStep) return 'in step';
  const inPhase = (phase: ResourceStatus['phase']): number =>
    status.resources.filter((each) => each.phase === phase).length;
  const reasons = [
    inPhase('failing') && `${count(inPhase('failing'), 'resource')} failing`,
    inPhase('listing') && `${count(inPhase('listing'), 'resource')} still listing`,
    status.parkedCount && `${status.parkedCount} parked`,
    status.heldCount && `${count(status.heldCount, 'delete')} held`,
  ].filter(Boolean);
  return reasons.length > 0 ? `not in step (${reasons.join(', ')})` : 'not in step';
}

export function headline(status: SyncStatus): string {
  const age = status.stalenessSeconds === null ? '' : `, as of ${formatStaleness(status.stalenessSeconds)} ago`;
  return `${status.sync}: ${status.phase}, ${verdict(status)}${age}`;
}

export function needsAttention(resource: ResourceStatus): boolean {
  return resource.phase === 'failing' || resource.parkedCount > 0 || resource.heldCount > 0;
}

function resourceTable({ resources }: SyncStatus): string[] {
  if (resources.length === 0) return [];
  const rows = resources
    .toSorted(mostUrgentFirst)
    .map((it) => [it.resource, it.phase, formatStaleness(it.stalenessSeconds), it.parkedCount, it.heldCount]);
  return formatTable(['RESOURCE', 'PHASE', 'STALENESS', 'PARKED', 'HELD'], rows);
}

function objectList(status: SyncStatus, list: 'parked' | 'held', { all }: ViewOptions): string[] {
  const total = list === 'parked' ? status.parkedCount : status.heldCount;
  if (total === 0) return [];
  const known = status.resources.flatMap((each) =>
    each[list].map((object) => ({ ...object, resource: each.resource })),
  );
  const shown = all ? known : known.slice(0, MOST_LISTED);
  const hint =
    shown.length < known.length ? '; "kube-syncer status --all" lists more' : ', which did not fit in the state';
  return [
    `${list === 'parked' ? 'Parked' : 'Held deletes'} (${total}):`,
    ...shown.map(({ resource, key, cause, since }) => {
      const age = formatDuration(Math.max(Date.now() - Date.parse(since), 0));
      return `  ${resource} ${key} (for ${age}): ${cause}`;
    }),
    ...(total > shown.length ? [`  and ${total - shown.length} more${hint}`] : []),
  ];
}

/** One command for each namespace with held deletes, as narrow as it can be, since an apply writes all that it is given. */
function undoing(status: ShownStatus, command: (words: string) => string): string[] {
  if (!status.canUndoDeletes || status.removing) return [];
  const held = status.resources.flatMap(({ resource, held }) => held.map(({ key }) => ({ resource, ...nameOf(key) })));
  const groups = groupBy(
    held,
    ({ resource, namespace, name }) => namespace ?? (resource === NAMESPACES ? name : `${resource}/${name}`),
  );
  const choices = [...groups].map(([place, [{ resource, namespace, name }, ...others]]) => {
    if (place.includes('/')) return shellWord(place);
    return namespace && others.length === 0 ? `${shellWord(`${resource}/${name}`)} -n ${place}` : `-n ${place}`;
  });
  const isListed = choices.length <= MOST_LISTED && held.length === status.heldCount;
  return [
    'To undo them in the source instead, run this where kubectl points at the source:',
    ...(isListed ? choices : ['']).map(
      (choice) => `  ${command(`export --copies ${choice}`.trim())} | kubectl apply -f -`,
    ),
  ];
}

/** All that keeps a sync from being in step, each with its cause and what to run. */
export function obstacles(status: ShownStatus, options: ViewOptions): string[] {
  const command = (words: string): string => commandLine(words, options, status.sync);
  const failing = status.resources.filter(({ error }) => error);
  return [
    ...(status.cause ? [`Cause: ${status.cause}`] : []),
    ...(status.phase === 'paused' ? [afterPause(status.sync, status.removing, options)] : []),
    ...(failing.length > 0 ? [`Failing (${failing.length}):`] : []),
    ...failing.map(({ resource, error }) => `  ${resource}: ${error}`),
    ...objectList(status, 'parked', options),
    ...objectList(status, 'held', options),
    ...(status.heldDigest && status.phase !== 'promoted'
      ? [
          `To release exactly these deletes, run: ${command(`approve ${status.heldDigest}`)}`,
          ...undoing(status, command),
        ]
      : []),
  ];
}

/** A standby can be in step with all that it is told to copy, and still be unable to take over. */
export function readinessSummary({ sync, readiness }: SyncStatus, options: ViewOptions): string[] {
  if (!readiness) return [];
  const { ready, checkedAt, problemCount, problems } = readiness;
  const age = `checked ${formatDuration(Math.max(Date.now() - Date.parse(checkedAt), 0))} ago`;
  if (ready) return [`Readiness: ready to take over, ${age}`];
  return [
    `Readiness: ${ready === null ? 'unknown, last' : `not ready to take over (${count(problemCount, 'problem')}),`} ${age}`,
    ...problems.map((problem) => `  ${problem}`),
    `To check now, with remedies, run: ${commandLine('readiness', options, sync)}`,
  ];
}

/** What needs a decision comes before the table, so that a short terminal still shows it. */
export function statusLines(status: ShownStatus, options: ViewOptions): string[] {
  const notes = status.notes.map((note) => `Note: ${note}`);
  const table = resourceTable(status);
  return [
    headline(status),
    ...obstacles(status, options),
    ...readinessSummary(status, options),
    ...notes,
    ...(table.length > 0 ? ['', ...table] : []),
  ];
}

export function mostUrgentFirst(a: ResourceStatus, b: ResourceStatus): number {
  return Number(needsAttention(b)) - Number(needsAttention(a)) || a.resource.localeCompare(b.resource);
}
