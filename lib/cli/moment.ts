import { SyncError } from '../base/errors.ts';
import { parseDuration } from '../config/duration.ts';
import { type Moment, parseTime } from '../record/format.ts';

export const MOMENT_HELP = `A time is a date and time with a zone, such as 2026-03-01T09:00:00Z, or "10m ago",
or an offset from the recording's start, such as 1h30m.`;

export function parseMoment(flag: string, text: string | undefined): Moment | undefined {
  if (text === undefined) return undefined;
  const [after, at] = [parseDuration(text), parseTime(text)];
  if (after !== undefined) return { after };
  if (at !== undefined) return { at };
  const ago = parseDuration(/^(\S+)\s+ago$/i.exec(text.trim())?.[1] ?? '');
  if (ago !== undefined) return { at: Math.max(Date.now() - ago, 0) };
  throw new SyncError({
    object: `${flag} ${text}`,
    cause: 'it is neither a time with a zone nor an offset',
    remedy: `write a time such as 2026-03-01T09:00:00Z or "10m ago", or an offset from the recording's start such as 1h30m`,
  });
}
