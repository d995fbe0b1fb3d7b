import type { Command } from 'commander';
import { messageOf, SyncError } from '../../base/errors.ts';
import { readHistory } from '../../compare/history.ts';
import { readLayout } from '../../compare/layout.ts';
import { leaveReceipt } from '../../compare/receipt.ts';
import { runTimeNotes } from '../../compare/run-times.ts';
import { formatDuration } from '../../config/duration.ts';
import type { SyncEvent } from '../../engine/types.ts';
import type { Cluster } from '../../kube/api.ts';
import { isS3 } from '../../record/format.ts';
import { openRecording } from '../../record/reader.ts';
import { replay as play, type ReplayProgress, type ReplayResult } from '../../replay/replay.ts';
import { connectLambda, openCluster, openSegments, openStore, withOpened } from '../../run/connect.ts';
import type { Store } from '../../state/store.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { MOMENT_HELP, parseMoment } from '../moment.ts';
import { count, EXIT, exitWith, print, printJson, warn } from '../output.ts';
import { describeCounts } from '../progress.ts';
import { Ticker } from '../screen.ts';
import { obstacles } from '../status-view.ts';
import { interruption } from '../terminal.ts';

interface ReplayFlags extends SharedFlags {
  speed: string;
  from?: string;
  until?: string;
  settle?: boolean;
  restart?: boolean;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Plays a file, or an object or prefix in S3, from "record" or from kube-scheduler-simulator, into the target. ' +
      'It never reads the source. The same command resumes it.',
    examples: [
      ['Play at the recorded pace', 'replay prod.jsonl.gz --target sim.yaml'],
      ['Play as fast as the scheduler decides', 'replay prod.jsonl.gz --speed max --settle'],
      [
        'Play one hour again, for another scheduler',
        'replay s3://traces/prod --from 2026-03-01T09:00:00Z --until 2026-03-01T10:00:00Z --restart',
      ],
    ],
    footer: `${MOMENT_HELP}

Exit codes:
  0  played, and the target is in step with it
  1  interrupted, or objects stay parked or held
  2  a usage or config error, a bad line, or the target cannot be used`,
  })
    .option('--speed <factor>', 'how many times faster than recorded, or max', '1')
    .option('--from <time>', 'begin with the state at this time')
    .option('--until <time>', 'stop at this time')
    .option('--settle', "let the target's scheduler finish before time moves on")
    .option('--restart', 'delete the copies that an earlier replay made in this target, and begin again')
    .action(replay);
}

async function replay(file: string, flags: ReplayFlags): Promise<void> {
  const pace = {
    speed: parseSpeed(flags.speed),
    from: parseMoment('--from', flags.from),
    until: parseMoment('--until', flags.until),
  };
  const { sync, state } = await loadSync(flags, { sides: ['target'] });
  const ticker = new Ticker(flags);
  const signal = interruption();
  const onEvent = (event: SyncEvent): void => {
    if (event.type === 'note') ticker.say(`note: ${event.text}`);
    if (event.type === 'error') ticker.say(`error: ${event.resource ? `${event.resource}: ` : ''}${event.cause}`);
  };
  const onStart = (progress: () => ReplayProgress, resumed: boolean): void => {
    if (resumed) ticker.say(`Resuming after ${describe(progress())}. To begin again, pass --restart`);
    ticker.start(() => `${Math.floor(progress().share * 100)}%: ${describe(progress())}`);
  };

  const playing = withOpened(async (own) => {
    const recording = own(await openRecording(isS3(file) ? await openSegments(file) : file, pace.from));
    const target = own(await openCluster(sync.target, { side: 'target', limits: sync.limits.target }));
    const store = own(await openStore(state, sync));
    const { settle, restart } = flags;
    const hooks = { onEvent, onStart };
    const result = await play({
      sync,
      recording,
      target,
      store,
      connectLambda,
      ...pace,
      settle,
      restart,
      signal,
      ...hooks,
    });
    if (result.complete && sync.profile === 'simulator') {
      await sumUp(store, sync.name, target, flags, ticker).catch((error) =>
        ticker.say(`note: "compare" will need this replay's state: ${messageOf(error)}`),
      );
    }
    return result;
  });
  try {
    report(file, await playing.finally(() => ticker.stop()), flags);
  } catch (error) {
    if (error !== signal.reason) throw error;
    warn('Interrupted before anything was played.');
    exitWith(EXIT.notInStep);
  }
}

async function sumUp(
  store: Store,
  sync: string,
  target: Cluster,
  { settle }: ReplayFlags,
  ticker: Ticker,
): Promise<void> {
  const history = await readHistory(store, sync, target);
  if (!history) return;
  await leaveReceipt(target, history);
  const notes = settle ? runTimeNotes(await readLayout(target, 'the target', history)) : [];
  for (const text of notes) ticker.say(`note: ${text}`);
}

function report(recording: string, result: ReplayResult, flags: ReplayFlags): void {
  const { complete, events, time, counts, status } = result;
  if (flags.json) printJson({ recording, complete, events, time: new Date(time).toISOString(), counts, status });
  else {
    const headline = `${complete ? 'Played' : 'Interrupted after'} ${describe(result)}: ${describeCounts(counts) || 'no writes'}`;
    // A replay's state is its own, so no operating command reaches its held deletes.
    print(headline, ...obstacles({ ...status, heldDigest: undefined }, { ...flags, all: true }));
    if (!complete) print('The same command resumes it.');
  }
  if (!complete || !status.inStep) exitWith(EXIT.notInStep);
}

function describe({ events, time, start }: ReplayProgress): string {
  return `${count(events, 'event')}, to ${new Date(time).toISOString()} (${formatDuration(time - start)} in)`;
}

function parseSpeed(text: string): number {
  const speed = text === 'max' ? Number.POSITIVE_INFINITY : Number(/^(\d*\.?\d+)x?$/.exec(text)?.[1]);
  if (speed > 0) return speed;
  throw new SyncError({
    object: `--speed ${text}`,
    cause: 'it is not a speed',
    remedy: 'write a number above 0, or max',
  });
}
