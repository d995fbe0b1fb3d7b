import { createReadStream } from 'node:fs';
import type { RecordConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';
import type { KubeObject } from '../kube/objects.ts';

// A recording is kube-scheduler-simulator's JSON Lines. Its player takes every line for an event and ignores keys that
// it does not know, so what is ours rides on the events, under one key.

export const RECORDING_FORMAT = 1;

/** On the first line, and again wherever the settings or the source changed. */
export interface Header {
  format: number;
  /** A digest of the source's identity and of all that decides what is recorded. */
  settings: string;
  /** Lets a replay know the recorded cluster, and keep out of it. */
  source?: string;
  /** Digests of the selection, transforms and plugins that the objects have been through. */
  applied: string[];
  anonymized?: true;
  /** Events carry `needs` and `pulled`. Absent in a recording that an earlier release began. */
  notesNeeds?: true;
  /** Batches end with a `mark`, and events carry `altered`. Absent in a recording that an earlier release began. */
  marks?: true;
}

/** A period in which the recording was the source as it was, to within a second. Both times are inside it. */
export interface Span {
  from: string;
  until: string;
  /** What the recorder was failing on: `RESOURCE`, or `RESOURCE KEY` for one object. */
  lacks?: string[];
  /** The end of the span before, where the watches went on from there: the changes in between are late, but all there. */
  resumes?: string;
  /** Its recorder wrote no marks, so it may have been down for any part of it. */
  assumed?: true;
}

/** What the recorder vouches for. A later mark has the last word on a span with the same `from`. */
export interface Mark {
  spans: Span[];
  /** `record` was stopped properly, and nothing is missing after this. */
  ended?: true;
  /** A window left it, whose cursors lead on from the last span without a list. The next window's span `resumes` that. */
  handsOver?: true;
}

export const NO_END_MARK = 'it has no end mark, so its recorder is still running or was killed, or it was cut';

export interface Extras {
  header?: Header;
  /** The event is part of the first list. */
  snapshot?: true;
  /** Every first list is in. */
  endsSnapshot?: true;
  /** Names of what the object refers to and the selection keeps out, such as its Node. A profile may ask. */
  leftOut?: KubeObject[];
  /** What the object pulls in, each as `KIND KEY`, so that a recorder which resumes knows what is still needed. */
  needs?: string[];
  /** It is recorded only because another object needs it. */
  pulled?: true;
  /** A transform or plugin changed it, so it is not as it was in the source. Absent in a redacted recording. */
  altered?: true;
  /** On a Delete: the object only left the selection, and may still exist. */
  unselected?: true;
  /** Ends a batch, with the cursors that moved: every change up to them is in this line or an earlier one. */
  cursors?: Record<string, string>;
  /** Ends a batch, and is the last key of its line, so that a file's can be brought up to date in place. */
  mark?: Mark;
}

export interface RecordedEvent {
  time: string;
  event: 'Add' | 'Update' | 'Delete';
  resource: KubeObject;
  kubeSyncer?: Extras;
}

/** A time, or an offset from the recording's start, in milliseconds. */
export type Moment = { at: number } | { after: number };

/** One file or segment. */
export interface Part {
  name: string;
  size: number;
  open(): AsyncIterable<Uint8Array>;
}

/** A burst of work should not have to wait for the disk. */
const READ_BYTES = 256 * 1024;

export function filePart(path: string, size: number): Part {
  return { name: path, size, open: () => createReadStream(path, { highWaterMark: READ_BYTES }) };
}

/** The objects of one recording, in a bucket or a folder. */
export interface SegmentStore {
  readonly name: string;
  /** How long events may wait for a segment, and how often a quiet recorder says that it is still there. */
  readonly flushMs: number;
  readonly heartbeatMs: number;
  /** The segments past `after` and up to `through`, by rising number. */
  segments(after?: number, through?: number): Promise<Map<number, Part>>;
  has(segment: number): Promise<boolean>;
  /** What a folder of the recording holds, by name. */
  list(folder: string): Promise<Map<string, Part>>;
  /** The object that the location itself names, such as an uploaded recording. */
  file(): Promise<Part | undefined>;
  /** Stores a segment unless another writer has that number, and says whether it did. */
  add(number: number, bytes: Uint8Array): Promise<boolean>;
  read(name: string): Promise<Uint8Array | undefined>;
  write(name: string, bytes: Uint8Array): Promise<void>;
  remove(name: string): Promise<void>;
  close(): void;
}

/** An earlier release marked such a recording only by naming no steps. */
export function isAnonymized({ anonymized, applied }: Header): boolean {
  return anonymized ?? applied.length === 0;
}

/** Salted with the settings, which cover an anonymiser's key, so that two shared traces cannot be linked by it. */
export function sourceDigest(settings: string, identity: string): string {
  return shortHash(`${settings} ${identity}`);
}

export function isS3(location: string): boolean {
  return location.startsWith('s3://');
}

export function recordingPlace({ s3, folder }: RecordConfig): string {
  return (s3 ?? folder) as string;
}

export function segmentName(number: number): string {
  return `${String(number).padStart(10, '0')}.jsonl.gz`;
}

export function segmentNumber(name: string): number | undefined {
  return /^\d{10}\.jsonl\.gz$/.test(name) ? Number.parseInt(name, 10) : undefined;
}

/** Milliseconds, for an RFC 3339 time. One without a zone would mean another moment on each machine. */
export function parseTime(text: unknown): number | undefined {
  if (typeof text !== 'string' || !/^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/i.test(text))
    return undefined;
  const time = Date.parse(text);
  return Number.isNaN(time) ? undefined : time;
}
