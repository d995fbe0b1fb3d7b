import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { SyncError } from '../base/errors.ts';
import { type Mark, type Part, RECORDING_FORMAT, type SegmentStore, segmentName, segmentNumber } from './format.ts';

// A recording by segments is one unbroken series of changes. A snapshot stands beside it and sums up the segments so
// far, so a reader takes one snapshot and the segments after it, and never meets an object twice.

const SNAPSHOTS = 'snapshots';
const SNAPSHOT_NAME = /^(\d{10})-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z(\.afresh)?\.jsonl\.gz$/;

/** What has happened since the last segment without an event to carry it: the cursors, and the mark. */
export const HEARTBEAT = 'cursors.json.gz';

/** For a name in a folder. Retention may leave a quiet recording no segment, but then it has a heartbeat. */
export function isOfRecording(name: string): boolean {
  return segmentNumber(name) !== undefined || name === HEARTBEAT;
}

/** Where reading can start. */
export interface Start {
  /** The last segment that it sums up. 0 is the recording's very beginning. */
  segment: number;
  /** Of that segment's last event. */
  time: number;
  /** The earlier segments were damaged, so the later ones begin with a first list and build on nothing. */
  afresh?: boolean;
  /** The snapshot. The beginning and a fresh start have none. */
  part?: Part;
}

export const BEGINNING: Start = { segment: 0, time: Number.NEGATIVE_INFINITY };

export function snapshotName({ segment, time, afresh }: Start): string {
  const when = new Date(time).toISOString().replace(/[-:]/g, '');
  return `${SNAPSHOTS}/${segmentName(segment).replace('.', `-${when}${afresh ? '.afresh' : ''}.`)}`;
}

/** Oldest first. */
export async function snapshotsIn(store: SegmentStore): Promise<Start[]> {
  const starts = [...(await store.list(SNAPSHOTS))].flatMap(([name, part]): Start[] => {
    const [, segment, year, month, day, hour, minute, second, afresh] = SNAPSHOT_NAME.exec(name) ?? [];
    const time = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}Z`);
    return Number.isNaN(time) ? [] : [{ segment: Number(segment), time, ...(afresh ? { afresh: true } : { part }) }];
  });
  return starts.sort((a, b) => a.segment - b.segment || a.time - b.time);
}

/** Oldest first. The beginning is among them until retention has removed the first segment. */
export async function startsIn(store: SegmentStore): Promise<[Start, ...Start[]]> {
  const [oldest, ...later] = await snapshotsIn(store);
  if (!oldest) return [BEGINNING];
  return (await store.has(1)) ? [BEGINNING, oldest, ...later] : [oldest, ...later];
}

/** Stored lines are missing or cannot be read, so nothing can be built on them. */
export class Damage extends SyncError {}

export function missingSegment(location: string, number: number): Damage {
  return new Damage({
    object: location,
    cause: `segment ${segmentName(number)} is missing, and the later ones build on it`,
    remedy: 'restore it, or record to a new place',
  });
}

export function inSequence(
  location: string,
  segments: Map<number, Part>,
  first: number,
  count = segments.size,
): Part[] {
  return Array.from({ length: count }, (_, index) => {
    const part = segments.get(first + index);
    if (part) return part;
    throw missingSegment(location, first + index);
  });
}

/** A small object beside the segments. It holds only while `segment` is the one that it was written after. */
export interface Note<T> {
  segment: number;
  value: T;
  mark?: Mark;
}

export async function writeNote(store: SegmentStore, name: string, note: Note<unknown>): Promise<void> {
  await store.write(name, await promisify(gzip)(JSON.stringify({ format: RECORDING_FORMAT, ...note })));
}

/** Undefined where it is missing or damaged, which costs only work or certainty. */
export async function readNote<T>(store: SegmentStore, name: string): Promise<Note<T> | undefined> {
  const bytes = await store.read(name);
  try {
    const saved = bytes && JSON.parse((await promisify(gunzip)(bytes)).toString());
    return saved?.format === RECORDING_FORMAT ? saved : undefined;
  } catch {
    return undefined;
  }
}
