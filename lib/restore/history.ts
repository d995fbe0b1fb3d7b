import { iso } from '../base/clock.ts';
import { equalJson } from '../base/json.ts';
import { type FieldChange, fieldChanges } from '../copy/changes.ts';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import { LAST_APPLIED, SECRETS } from '../kube/well-known.ts';
import type { RecordedEvent } from '../record/format.ts';
import type { Archive } from './archive.ts';
import { authorsOf } from './authors.ts';
import type { Choice } from './choice.ts';
import { Kinds } from './kinds.ts';
import { labelOf, printedOf } from './manifests.ts';
import { lastVouched, type Period, periodAt, read } from './reading.ts';

/**
 * `delete` is the moment at which a delete was asked for, and `gone` the later one at which finalizers let it happen.
 * An object that only came into the recording's selection, or left it, has `enter` or `leave`.
 */
export type Action = 'create' | 'update' | 'delete' | 'gone' | 'enter' | 'leave';

/** One entry of `history --json`. */
export interface Change {
  time: string;
  action: Action;
  resource: string;
  key: string;
  /** The field manager that made it, where that is known. Several are joined by commas. */
  manager?: string;
  fields?: FieldChange[];
  /** The last time before it that the recording vouches for, for `export --at`. */
  before?: string;
  /** It was made while the recorder was down or behind: after `before`, and `time` is only when it was seen. */
  late?: true;
}

export interface History {
  changes: Change[];
  /** The updates and deletes that `export` can undo. A controller's note of a new revision, for one, is not among them. */
  undoable: Change[];
  /** Whether any object of the choice was met, changed or not. */
  matches: boolean;
  /** The part of the time asked for that the recording vouches for, and the gaps in that. */
  from?: string;
  until?: string;
  gaps: { from: string; until: string }[];
  /** Where it vouches for none of that time: the last time before, and the first after, that it does. */
  nearest?: string[];
  /** What the recorder was failing on for some of that time. */
  lacks: string[];
  /** It was read to its end, and has the end mark. */
  ended: boolean;
}

export interface HistoryOptions {
  since: number;
  until: number;
  withStatus?: boolean;
}

/** Allows for a recorder's clock that is ahead of the cluster's. */
const SKEW_MS = 60_000;

export async function historyOf(archive: Archive, choice: Choice, options: HistoryOptions): Promise<History> {
  const [kinds, objects, met] = [new Kinds(), new Map<string, KubeObject>(), new Set<string>()];
  const [changes, undoable]: [Change[], Change[]] = [[], []];
  const born = new Map<Change, number>();
  // A snapshot already holds the events of its own millisecond.
  const range = { since: options.since - 1, until: options.until };
  const { periods, hasEndMark } = await read(archive, range, ({ line, at, inSnapshot }) => {
    const object = line.resource;
    const resource = kinds.of(object);
    if (!choice.names(resource, object.metadata)) return;
    met.add(resource.id);
    const label = labelOf({ resource, object });
    const before = objects.get(label);
    if (line.event === 'Delete') objects.delete(label);
    else objects.set(label, object);
    if (inSnapshot || at < options.since) return;
    const action = actionOf(line, before);
    const isUpdate = before && action === 'update';
    const fields = isUpdate ? changedFields(before, object, resource.id === SECRETS, options) : undefined;
    if (fields?.length === 0) return;
    const manager = (isUpdate || action === 'create') && authorsOf(before, object).join(', ');
    const key = keyOf(object.metadata);
    const change: Change = {
      time: iso(at),
      action,
      resource: resource.id,
      key,
      ...(manager && { manager }),
      ...(fields && { fields }),
    };
    changes.push(change);
    if (action === 'create') born.set(change, Date.parse(object.metadata.creationTimestamp ?? ''));
    const was = before && (isUpdate || action === 'delete') && printedOf({ resource, object: before }, true);
    if (was && !(isUpdate && equalJson(was, printedOf({ resource, object }, true) ?? was))) undoable.push(change);
  });

  const meant = choice.meant();
  const chosen = changes.filter(({ resource }) => meant.has(resource));
  for (const change of chosen) {
    const justBefore = Date.parse(change.time) - 1;
    const before = lastVouched(periods, justBefore);
    if (before !== undefined) change.before = iso(before);
    if (!periodAt(periods, justBefore) && justBefore < (periods.at(-1)?.until ?? 0)) change.late = true;
    // Judged by `before`, since an object that was made during a long gap is already old when it is seen.
    if ((born.get(change) ?? Number.NaN) < (before ?? justBefore) - SKEW_MS) {
      change.action = 'enter';
      delete change.manager;
    }
  }
  const matches = [...met].some((id) => meant.has(id));
  return {
    changes: chosen,
    undoable: undoable.filter(({ resource }) => meant.has(resource)),
    matches,
    ...extentOf(periods, chosen, options),
    ended: hasEndMark,
  };
}

function extentOf(
  all: Period[],
  changes: Change[],
  { since, until }: HistoryOptions,
): Pick<History, 'from' | 'until' | 'gaps' | 'nearest' | 'lacks'> {
  const periods = all.filter((period) => period.until >= since && period.from <= until);
  const [first, last] = [periods[0], periods.at(-1)];
  // A time between two windows is a gap only where one of these changes was made in it.
  const edges = new Set(changes.map(({ late, before }) => late && before));
  const gaps = all.slice(1).flatMap(({ from: end, resumes }, index) => {
    const start = (all[index] as Period).until;
    const isMoot = resumes === start && !edges.has(iso(start));
    return !isMoot && start < end && end > since && start < until ? { from: iso(start), until: iso(end) } : [];
  });
  const nearest = [lastVouched(all, since), all.find(({ from }) => from > until)?.from];
  return {
    ...(!first && { nearest: nearest.flatMap((time) => (time === undefined ? [] : iso(time))) }),
    ...(first && last && { from: iso(Math.max(first.from, since)), until: iso(Math.min(last.until, until)) }),
    gaps,
    lacks: [...new Set(periods.flatMap(({ lacks = [] }) => lacks))],
  };
}

function actionOf({ event, resource, kubeSyncer }: RecordedEvent, before: KubeObject | undefined): Action {
  const { deletionTimestamp } = resource.metadata;
  const wasDeleted = Boolean(before?.metadata.deletionTimestamp);
  if (event === 'Delete') return kubeSyncer?.unselected ? 'leave' : wasDeleted ? 'gone' : 'delete';
  if (!before) return 'create';
  return deletionTimestamp && !wasDeleted ? 'delete' : 'update';
}

function changedFields(
  from: KubeObject,
  to: KubeObject,
  isSecret: boolean,
  { withStatus }: HistoryOptions,
): FieldChange[] {
  const shown = ({ metadata, status, ...rest }: KubeObject): KubeObject => {
    // kubectl's record of an apply only repeats the fields.
    const { [LAST_APPLIED]: _, ...annotations } = metadata.annotations ?? {};
    return { ...rest, ...(withStatus && { status }), metadata: { ...metadata, annotations } };
  };
  const [before, after] = [from.metadata.finalizers, to.metadata.finalizers];
  const finalizers = String(before) === String(after) ? [] : [{ path: 'metadata.finalizers', from: before, to: after }];
  return [...fieldChanges(shown(from), shown(to), isSecret), ...finalizers];
}
