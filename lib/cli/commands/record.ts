import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { systemClock } from '../../base/clock.ts';
import { SyncError } from '../../base/errors.ts';
import { parseDuration } from '../../config/duration.ts';
import type { SyncConfig } from '../../config/types.ts';
import { anonymizeKey } from '../../record/anonymize/key.ts';
import { FileJournal } from '../../record/file-journal.ts';
import { isS3, recordingPlace } from '../../record/format.ts';
import type { Journal } from '../../record/ledger.ts';
import { type RecorderEvent, type RecorderResult, record as runRecorder } from '../../record/recorder.ts';
import { SegmentJournal } from '../../record/segment-journal.ts';
import { connectLambda, openSegments, openSource } from '../../run/connect.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, print, printJson } from '../output.ts';
import { Ticker } from '../screen.ts';
import { interruption } from '../terminal.ts';

interface RecordFlags extends SharedFlags {
  anonymize?: boolean;
  once?: boolean;
  duration?: string;
  keep?: string;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Writes a snapshot of the selected, redacted source, and then its changes, until it is stopped. ' +
      'The file is gzipped if its name ends in .gz. A FOLDER/ or s3://BUCKET/PREFIX takes segments and snapshots. ' +
      'The same command resumes it.',
    examples: [
      ['Record production for an hour', 'record prod.jsonl.gz --source prod.yaml --duration 1h'],
      ['Keep the last 30 days in a folder', 'record history/ --keep 30d'],
      ['Make a trace that can be shared', 'record trace.jsonl.gz --anonymize'],
    ],
    footer: `With --anonymize, the key comes from KUBE_SYNCER_ANONYMIZE_KEY, or else is made and kept in FILE.key.

Exit codes:
  0  recorded
  1  a resource or an object could not be recorded, or it was stopped before it had caught up
  2  a usage or config error, or the source or the file cannot be used`,
  })
    .option('--anonymize', 'keep only what a scheduler reads, with keyed hashes for names, labels and images')
    .option('--duration <time>', 'stop this long after the snapshot is in, such as 30m')
    .option('--keep <time>', 'remove the segments that no time within this long needs, such as 30d')
    .option('--once', 'record the snapshot, or what has changed since the last run, then exit')
    .action(record);
}

function durationOf(flag: string, text: string | undefined): number | undefined {
  const duration = text === undefined ? undefined : parseDuration(text);
  if (text === undefined || duration) return duration;
  throw new SyncError({
    object: `${flag} ${text}`,
    cause: 'it is not a duration',
    remedy: 'write one such as 90s or 1h30m',
  });
}

async function openJournal(
  place: string,
  { record: configured }: SyncConfig,
  keep: number | undefined,
  onWarning: (text: string) => void,
): Promise<Journal> {
  const isFolder = place.endsWith('/') || (await stat(place).catch(() => undefined))?.isDirectory();
  if (isS3(place) || isFolder) {
    // The config's retention is for the config's recording, and must not thin out another.
    const normal = (location: string): string => (isS3(location) ? location.replace(/\/+$/, '') : resolve(location));
    const own = configured && normal(recordingPlace(configured)) === normal(place) ? configured : {};
    const store = await openSegments(place, undefined, own.kmsKey);
    return new SegmentJournal(store, { keep: keep ?? own.keep, snapshotEvery: own.snapshotEvery, onWarning });
  }
  if (!keep) return new FileJournal(place, onWarning);
  const remedy = 'record to a FOLDER/ or to s3://BUCKET/PREFIX';
  throw new SyncError({ object: '--keep', cause: 'nothing can be removed from a single file', remedy });
}

async function record(file: string, flags: RecordFlags): Promise<void> {
  const [duration, keep] = [durationOf('--duration', flags.duration), durationOf('--keep', flags.keep)];
  const { sync } = await loadSync(flags, { sides: ['source'] });
  const ticker = new Ticker(flags);
  const note = (text: string): void => ticker.say(`note: ${text}`);
  const stop = new AbortController();
  interruption({ endless: !flags.once && !duration }).addEventListener('abort', () => stop.abort());

  const onEvent = (event: RecorderEvent): void => {
    if (event.type === 'started') {
      ticker.say(`${event.resumed ? 'Resuming' : 'Recording to'} ${file}`);
      ticker.start(() => `${count(event.stored(), 'event')} recorded`);
    } else if (event.type === 'caught-up') {
      const but = event.isWhole ? '' : ', but for what is failing';
      if (!flags.once) ticker.say(`Caught up with the source${but}; following its changes`);
      if (duration) void systemClock.sleep(duration, stop.signal).then(() => stop.abort());
    } else ticker.say(`${event.type === 'note' ? 'note' : 'error'}: ${event.text}`);
  };

  const journal = await openJournal(file, sync, keep, note);
  const source = await openSource(sync.source, { limits: sync.limits.source });
  let result: RecorderResult = { events: 0, problems: [] };
  try {
    const key = flags.anonymize ? await anonymizeKey(file, note) : undefined;
    result = await runRecorder({
      sync,
      source,
      journal,
      connectLambda,
      signal: stop.signal,
      once: flags.once,
      isLast: true,
      anonymizeKey: key,
      onEvent,
    });
  } catch (error) {
    if (error !== stop.signal.reason) throw error;
  } finally {
    stop.abort();
    ticker.stop();
    source.close();
    await journal.close();
  }
  if (flags.json) printJson({ recording: file, ...result });
  else
    print(
      `Recorded ${count(result.events, 'event')} to ${file}`,
      ...result.problems.map((text) => `Not recorded: ${text}`),
    );
  if (result.problems.length > 0) exitWith(EXIT.notInStep);
}
