import { Damage } from '../record/chain.ts';
import { REVISION_MS } from '../record/coverage.ts';
import type { Header, RecordedEvent, Span } from '../record/format.ts';
import { SpanLog } from '../record/span-log.ts';
import type { Archive } from './archive.ts';

export interface Visit {
  line: RecordedEvent;
  /** In milliseconds, and never before an earlier event's. */
  at: number;
  /** It shows what was there already, and tells of no change. */
  inSnapshot: boolean;
  header: Header | undefined;
}

export interface Period extends Pick<Span, 'lacks' | 'assumed'> {
  from: number;
  until: number;
  resumes?: number;
}

export interface Reading {
  /** The spans that were met, oldest first. */
  periods: Period[];
  /** In force at `until`, or else the first. */
  header: Header | undefined;
  /** Of the last event that was read. */
  lastAt: number;
  hasEndMark: boolean;
  endsInBatch: boolean;
  lacksHeader: boolean;
}

/** Visits the events up to `until`, from the last snapshot before `since`. It reads on until it knows whether `until` is vouched for. */
export async function read(
  archive: Archive,
  { since, until }: { since: number; until: number },
  visit: (event: Visit) => void,
): Promise<Reading> {
  const log = new SpanLog();
  let at = Number.NEGATIVE_INFINITY;
  let header: Header | undefined;
  const reaches = (spans: Span[]): boolean => spans.some((span) => Date.parse(span.until) >= until);
  try {
    for await (const line of archive.linesFor(since)) {
      if (!('event' in line)) {
        log.note(line);
        continue;
      }
      const isFirst = at === Number.NEGATIVE_INFINITY;
      const inSnapshot = log.enter(line);
      at = Math.max(at, Date.parse(line.time));
      if (at <= until || isFirst) header = log.header;
      if (at <= until) visit({ line, at, inSnapshot, header });
      else if (at > until + REVISION_MS && !log.endsInBatch && !inSnapshot && reaches(log.spans)) break;
    }
  } catch (error) {
    // Damage to later lines takes nothing from a time that is already vouched for.
    if (!(error instanceof Damage && reaches(log.spans))) throw error;
  }
  if (at === Number.NEGATIVE_INFINITY) throw archive.isEmpty();
  const periods = log.spans
    .map((span) => ({
      ...span,
      from: Math.max(Date.parse(span.from), archive.keptFrom),
      until: Date.parse(span.until),
      resumes: span.resumes === undefined ? undefined : Date.parse(span.resumes),
    }))
    .filter(({ from, until }) => from <= until);
  const { hasEndMark, endsInBatch, lacksHeader } = log;
  return { periods, header, lastAt: at, hasEndMark, endsInBatch, lacksHeader };
}

export function periodAt(periods: Period[], time: number): Period | undefined {
  return periods.findLast(({ from, until }) => from <= time && time <= until);
}

/** The last time up to `time` that is vouched for. */
export function lastVouched(periods: Period[], time: number): number | undefined {
  const period = periods.findLast(({ from }) => from <= time);
  return period && Math.min(period.until, time);
}
