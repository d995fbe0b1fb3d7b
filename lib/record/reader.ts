import { stat } from 'node:fs/promises';
import { messageOf, SyncError } from '../base/errors.ts';
import { unreadablePath } from '../base/files.ts';
import { isJsonObject, tryParseJson } from '../base/json.ts';
import { faultOf } from '../sources/check-object.ts';
import { BEGINNING, Damage, inSequence, type Start, startsIn } from './chain.ts';
import { SegmentFolder } from './folder-segments.ts';
import {
  filePart,
  type Moment,
  type Part,
  parseTime,
  RECORDING_FORMAT,
  type RecordedEvent,
  type SegmentStore,
} from './format.ts';
import { type Line, readLines } from './lines.ts';

export interface Recording {
  name: string;
  parts: Part[];
  /** When it began, where `parts` start at a later snapshot. */
  beganAt?: number;
  /** What it holds that `parts` cannot. */
  caveat?: string;
  close(): void;
}

export interface ReadOptions {
  onWarning?: (text: string) => void;
  /** Called for each line, with its share of the stored bytes. */
  onBytes?: (count: number) => void;
  /** Other parts follow these, so not even the last may be cut. */
  isWhole?: boolean;
}

/** The segments at a location, or the one file that it names. */
export async function locate(location: string | SegmentStore): Promise<SegmentStore | Part> {
  if (typeof location !== 'string') return location;
  const stats = await stat(location).catch((error: unknown) => Promise.reject(unreadablePath(location, error)));
  return stats.isDirectory() ? new SegmentFolder(location) : filePart(location, stats.size);
}

/** A file, a folder of segments, or a store that holds either. Segments are taken from the last snapshot before `from`. */
export async function openRecording(location: string | SegmentStore, from?: Moment): Promise<Recording> {
  const store = await locate(location);
  if ('open' in store) return { name: store.name, parts: [store], close() {} };
  try {
    const starts = await startsIn(store);
    const beganAt = from && starts.at(-1) !== BEGINNING ? await timeOfStart(store, starts[0]) : undefined;
    const at = from && beganAt !== undefined ? ('at' in from ? from.at : beganAt + from.after) : undefined;
    const start =
      at === undefined
        ? (starts.findLast(({ afresh }) => afresh) ?? starts[0])
        : starts.findLast(({ time }) => time <= at);
    if (!start) {
      const cause = `retention has removed all before ${new Date(starts[0].time).toISOString()}`;
      throw new SyncError({ object: store.name, cause, remedy: 'start at that time or later' });
    }
    const { segment, part } = start;
    const end = starts.find((each) => each.afresh && each.time > start.time);
    const breaksAt = end ?? (at === undefined && start !== starts[0] ? start : undefined);
    const caveat =
      breaksAt &&
      `it started afresh at ${new Date(breaksAt.time).toISOString()} after damage, and only the part ${end ? 'before' : 'after'} that is played`;
    const segments = inSequence(store.name, await store.segments(segment, end?.segment), segment + 1);
    const first = part ?? (segments.length > 0 ? undefined : await store.file());
    const parts = first ? [first, ...segments] : segments;
    return { name: store.name, parts, beganAt, caveat, close: () => store.close() };
  } catch (error) {
    store.close();
    throw error;
  }
}

/** The beginning's is that of the first event. */
export async function timeOfStart(store: SegmentStore, { segment, time }: Start): Promise<number> {
  const first = segment > 0 ? [] : inSequence(store.name, await store.segments(0, 1), 1, 1);
  for await (const event of readEvents(first)) return Date.parse(event.time);
  return time;
}

/** Streams the events of a recording. A cut last line is a warning; any other bad one is an error. */
export async function* readEvents(parts: Part[], options: ReadOptions = {}): AsyncGenerator<RecordedEvent> {
  let isFirst = true;
  for (const part of parts) {
    let cut: Line | undefined;
    let [lastLine, breaksOff] = [0, false];
    const bad = (line: Line, cause: string): SyncError =>
      new Damage({ object: `${part.name}, line ${line.number}`, cause, remedy: 'mend the line or take it out' });
    for await (const batch of readLines(bytesOf(part), part.name)) {
      const { lines, bytes } = batch;
      [lastLine, breaksOff] = [lines.at(-1)?.number ?? lastLine, batch.breaksOff];
      for (const line of lines) {
        if (cut) throw bad(cut, NOT_JSON);
        if (isFirst && line.text.startsWith('[')) throw isList(`${part.name}, line ${line.number}`);
        if (isFirst && SNAPSHOT_START.test(line.text)) throw looksLikeSnapshot(`${part.name}, line ${line.number}`);
        isFirst = false;
        options.onBytes?.(bytes / lines.length);
        const value = tryParseJson(line.text);
        // An editor or a pipe may have put a newline after the cut, so only the next line, if any, decides.
        if (value === undefined && mayBeCut(line)) {
          cut = line;
          continue;
        }
        const fault = value === undefined ? NOT_JSON : faultOfEvent(value);
        if (fault) throw bad(line, fault);
        yield value as RecordedEvent;
      }
    }
    const mayEnd = part === parts.at(-1) && !options.isWhole;
    // The recorder never stores an empty segment, so a segment without lines has been cut.
    if (!cut && !breaksOff && (lastLine > 0 || (parts.length === 1 && mayEnd))) continue;
    const cause = lastLine > 0 ? `it is cut short at line ${lastLine}` : 'it is cut short before its first event';
    if (!mayEnd) {
      const remedy = 'copy it again, since the later segments build on it';
      throw new Damage({ object: part.name, cause, remedy });
    }
    options.onWarning?.(
      cut ? `${part.name}, line ${cut.number}: the last line is cut short, and is left out` : `${part.name}: ${cause}`,
    );
  }
}

const NOT_JSON = 'it is not valid JSON. A recording holds one JSON event on each line';

/** The first line of indented JSON, or of YAML. */
const SNAPSHOT_START = /^(\{$|---|(apiVersion|kind|items):)/;

function looksLikeSnapshot(object: string): SyncError {
  return new SyncError({
    object,
    cause: NOT_JSON,
    remedy: 'if this is a snapshot, such as kubectl prints, read it with `source: { file: PATH }`',
  });
}

/** Early releases of kube-scheduler-simulator wrote their events so. */
function isList(object: string): SyncError {
  const cause = 'it is a JSON list. A recording holds one JSON event on each line';
  return new SyncError({ object, cause, remedy: "convert it with jq -c '.[]'" });
}

function mayBeCut({ text }: Line): boolean {
  if (!text.startsWith('{')) return false;
  const bare = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*("|\\?$)/g, '');
  return bare.split('{').length > bare.split('}').length;
}

async function* bytesOf(part: Part): AsyncIterable<Uint8Array> {
  try {
    yield* part.open();
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new SyncError({ object: part.name, cause: `it cannot be read (${messageOf(error)})` });
  }
}

function faultOfEvent(value: unknown): string | undefined {
  if (!isJsonObject(value)) return 'it is not an event of the form {"time", "event", "resource"}';
  const { time, event, resource, kubeSyncer } = value;
  if (event === undefined && (value.kind || value.pods)) {
    return 'it is a snapshot, not an event. Snapshots are read with `source: { file: PATH }`';
  }
  if (event !== 'Add' && event !== 'Update' && event !== 'Delete') return 'its "event" is not Add, Update or Delete';
  if (parseTime(time) === undefined) {
    return 'its "time" is not a time with a zone, such as 2026-01-31T12:00:00Z';
  }
  const { header, mark, needs = [] } = isJsonObject(kubeSyncer) ? kubeSyncer : {};
  if (!Array.isArray(needs)) return 'its "kubeSyncer.needs" is not a list';
  if (mark !== undefined && !isMark(mark)) return 'its "kubeSyncer.mark" is damaged';
  if (isJsonObject(header) && typeof header.format === 'number' && header.format > RECORDING_FORMAT) {
    return 'it was recorded by a later release of kube-syncer, in a format that this one does not know';
  }
  if (header && !(isJsonObject(header) && header.format === RECORDING_FORMAT && Array.isArray(header.applied))) {
    return 'its "kubeSyncer.header" is damaged: it needs a "format" number and an "applied" list';
  }
  const fault = faultOf(resource);
  return fault && `its "resource" ${fault}`;
}

function isMark(mark: unknown): boolean {
  const isSpan = (span: unknown): boolean =>
    isJsonObject(span) &&
    [span.from, span.until].every((time) => parseTime(time) !== undefined) &&
    Array.isArray(span.lacks ?? []);
  return isJsonObject(mark) && Array.isArray(mark.spans) && mark.spans.every(isSpan);
}
