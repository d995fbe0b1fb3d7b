import { iso } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import { equalJson } from '../base/json.ts';
import { NAMESPACES, SECRETS } from '../kube/well-known.ts';
import { effectsOf } from '../record/applied.ts';
import { Damage } from '../record/chain.ts';
import { type Header, isAnonymized, NO_END_MARK } from '../record/format.ts';
import type { Archive } from './archive.ts';
import type { Choice } from './choice.ts';
import { Kinds } from './kinds.ts';
import { wayBack } from './leftovers.ts';
import { type Export, exportOf, type Found, labelOf, type Manifest, printedOf } from './manifests.ts';
import { lastVouched, type Period, periodAt, type Reading, read } from './reading.ts';

const END = Number.POSITIVE_INFINITY;

export interface ExportOptions {
  /** Absent: the last time that the recording vouches for. */
  at?: number;
  /** Export objects that a transform or plugin changed, as they were recorded. */
  transformed?: boolean;
}

type Held = Found & { isAltered: boolean };

interface State extends Reading {
  /** By label. */
  objects: Map<string, Held>;
  /** What would be printed has changed since the time from which it was read. */
  hasChanged: boolean;
  dying: Set<string>;
  kinds: Kinds;
  hasSecrets: boolean;
}

/** What existed at one time. It throws unless the recording vouches for all of that. */
export async function exportRecording(
  archive: Archive,
  choice: Choice,
  options: ExportOptions,
): Promise<Export & { at: number }> {
  let state = await stateAt(archive, choice, options.at ?? END);
  const latest = options.at === undefined ? state : undefined;
  const at = options.at ?? endOf(archive, state);
  if (latest && latest.lastAt > at) state = await stateAt(archive, choice, at);
  const period = await vouchingPeriod(archive, state, choice, at);

  const meant = choice.meant();
  const found = [...state.objects.values()].filter(({ resource }) => meant.has(resource.id));
  const exported = exportOf(found, choice, state.dying);
  const { manifests, notes } = exported;
  const altered = manifests.map(labelOf).filter((label) => state.objects.get(label)?.isAltered);
  if (altered.length > 0 && !options.transformed) throw wereTransformed(archive.name, altered);

  if (period.assumed)
    notes.push(
      'this recording does not say when its recorder was down. If it was at this time, these objects are older',
    );
  if (latest && !latest.hasEndMark && !period.assumed) {
    notes.push(`${archive.name}: ${NO_END_MARK}`);
  }
  if (!state.hasSecrets && choice.isTouchedBy(state.kinds.named(SECRETS))) {
    notes.push('the recording holds no Secrets. They are recorded only when `resources` names them');
  }
  try {
    const present = latest?.objects ?? (await presentOf(archive, manifests));
    for (const manifest of manifests) {
      const { notes: more, ...way } = wayBack(manifest, present.get(labelOf(manifest)));
      Object.assign(manifest, way);
      notes.push(...more);
    }
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    notes.push("the recording's last part is damaged, so a field that these objects have gained since may stay");
  }
  return { ...exported, at };
}

/** The printed objects as they are at the recording's end, whatever their labels are by then. */
async function presentOf(archive: Archive, manifests: Manifest[]): Promise<Map<string, Found>> {
  const [wanted, kinds, objects] = [new Set(manifests.map(labelOf)), new Kinds(), new Map<string, Found>()];
  if (wanted.size === 0) return objects;
  await read(archive, { since: END, until: END }, ({ line: { event, resource: object } }) => {
    const found = { resource: kinds.of(object), object };
    if (event === 'Delete') objects.delete(labelOf(found));
    else if (wanted.has(labelOf(found))) objects.set(labelOf(found), found);
  });
  return objects;
}

async function stateAt(archive: Archive, choice: Choice, time: number, since = time): Promise<State> {
  const [objects, dying, kinds]: [State['objects'], Set<string>, Kinds] = [new Map(), new Set(), new Kinds()];
  let [hasSecrets, hasChanged] = [false, false];
  const printed = (held: Held | undefined): unknown => {
    const object = held && printedOf(held, choice.criteria.name !== undefined);
    return object ? [object, held.isAltered] : null;
  };
  const reading = await read(archive, { since, until: time }, ({ line, header, at, inSnapshot }) => {
    const isNews = since < time && at >= since && !inSnapshot;
    const { event, resource: object, kubeSyncer } = line;
    const resource = kinds.of(object);
    hasSecrets ||= resource.id === SECRETS;
    if (resource.id === NAMESPACES) {
      const { name, deletionTimestamp } = object.metadata;
      if (event !== 'Delete' && deletionTimestamp) dying.add(name);
      else dying.delete(name);
      if (isNews && dying.has(name)) hasChanged ||= (choice.criteria.namespace ?? name) === name;
    }
    if (!choice.names(resource, object.metadata)) return;
    const label = labelOf({ resource, object });
    // An earlier release did not say which objects its transforms changed.
    const isAltered = header?.marks ? kubeSyncer?.altered === true : effectsOf(header?.applied ?? []).isTransformed;
    const held = event !== 'Delete' && choice.matches(resource, object) ? { resource, object, isAltered } : undefined;
    if (isNews) hasChanged ||= !equalJson(printed(objects.get(label)), printed(held));
    if (held) objects.set(label, held);
    else objects.delete(label);
  });
  if (reading.lacksHeader) {
    const cause = 'its beginning is missing, so it has only a part of the objects, and may be redacted';
    throw new SyncError({
      object: archive.name,
      cause,
      remedy: 'name the whole file, or the folder of all its segments',
    });
  }
  // Whether a later part is redacted says nothing about the time that is asked for.
  if (time !== END) checkFaithful(archive.name, reading.header);
  return { ...reading, objects, dying, kinds, hasSecrets, hasChanged };
}

function checkFaithful(object: string, header: Header | undefined): void {
  if (header && isAnonymized(header)) {
    const cause = 'it is anonymised, so applying it would replace real names and values with hashes';
    throw new SyncError({
      object,
      cause,
      remedy: 'record without --anonymize, and with "redact: false" in the config',
    });
  }
  if (header && effectsOf(header.applied).isRedacted) {
    const cause = 'it is redacted, so applying it would blank real values';
    throw new SyncError({
      object,
      cause,
      remedy: 'record with "redact: false" in the config, or use "export --copies"',
    });
  }
}

export function wereTransformed(object: string, labels: string[]): SyncError {
  const more = labels.length > 3 ? ` and ${labels.length - 3} more` : '';
  return new SyncError({
    object,
    cause: `the sync's transforms or plugins may have changed ${labels.slice(0, 3).join(', ')}${more}, so that is not what the source had`,
    remedy: 'choose other objects, or pass --transformed and correct the output before you apply it',
  });
}

function endOf({ name: object }: Archive, { periods, header, endsInBatch }: State): number {
  checkFaithful(object, header);
  const end = periods.at(-1)?.until;
  if (end === undefined) throw neverWhole(object);
  if (!endsInBatch) return end;
  const cause = `it is cut short, so its end is unknown. The last time that it can vouch for is ${iso(end)}`;
  throw new SyncError({ object, cause, remedy: `copy it again, or pass --at ${iso(end)}` });
}

function neverWhole(object: string): SyncError {
  const cause = 'it can vouch for no time, since it ends before its recorder had caught up with the source';
  return new SyncError({ object, cause, remedy: 'let the recorder go on, or copy the recording again' });
}

async function vouchingPeriod(archive: Archive, state: State, choice: Choice, at: number): Promise<Period> {
  const object = archive.name;
  const lacking = ({ lacks = [] }: Period): string[] =>
    lacks.filter((lack) => {
      const [id = '', key] = lack.split(' ');
      return id.startsWith('*') || choice.isTouchedBy(state.kinds.named(id), key);
    });
  const whole = state.periods.filter((period) => lacking(period).length === 0);
  const period = periodAt(whole, at);
  if (period) return period;
  // Between two windows, as after any delay, only the times of the changes are unknown. Without a change, nothing is.
  const next = whole.find(({ from }) => from > at);
  const resumes = next?.resumes ?? END;
  const isHandover = next && archive.keptFrom <= resumes && resumes <= at;
  if (isHandover && !(await stateAt(archive, choice, next.from, resumes)).hasChanged) return next;
  const [first, last, partial] = [state.periods[0], state.periods.at(-1), periodAt(state.periods, at)];
  if (!first || !last) throw neverWhole(object);
  const why =
    (isHandover && 'the choice changed at about that time, while the recorder was down or behind') ||
    (partial && `the recorder could not record ${lacking(partial).join(', ')} then`) ||
    (at < first.from && 'that is before the recording starts') ||
    (at > last.until && 'that is after the recording ends') ||
    'the recorder was down or behind then';
  const nearest = [lastVouched(whole, at), next?.from].flatMap((time) => (time === undefined ? [] : iso(time)));
  const offer = ['', `. The nearest time that it can vouch for is `, `. The nearest times that it can vouch for are `];
  const remedies = [
    nearest.length > 0 && `pass --at ${nearest[0]}`,
    partial && 'name a kind or an object that it does have',
  ];
  throw new SyncError({
    object,
    cause: `it cannot vouch for ${iso(at)}: ${why}${offer[nearest.length]}${nearest.join(' and ')}`,
    remedy: remedies.filter(Boolean).join(', or '),
  });
}
