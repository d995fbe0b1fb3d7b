import { onAbort } from '../base/abort.ts';
import { type Clock, iso, systemClock } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import { formatDuration } from '../config/duration.ts';
import type { SyncConfig } from '../config/types.ts';
import { slotsFor } from '../engine/mode.ts';
import type { SyncEvent, WindowResult } from '../engine/types.ts';
import { syncWindow } from '../engine/window.ts';
import type { Cluster } from '../kube/api.ts';
import type { ConnectLambda } from '../plugins/protocol.ts';
import { profileFor } from '../profiles/index.ts';
import { firstArrivalOf, keepsRunTimes, runTimes } from '../profiles/simulator/run-times.ts';
import type { Foresight } from '../profiles/timing.ts';
import { findKey } from '../record/anonymize/key.ts';
import { withoutApplied } from '../record/applied.ts';
import { anotherReplay, Bookmark, type Place } from '../record/bookmark.ts';
import { type Header, isAnonymized, type Moment, sourceDigest } from '../record/format.ts';
import type { Recording } from '../record/reader.ts';
import { noteSourceNodes, replayStore } from '../record/replay-state.ts';
import { pipelineFor } from '../rules/pipeline.ts';
import { freshVersion } from '../sources/memory-source.ts';
import { isHeld } from '../state/lease.ts';
import type { Store } from '../state/store.ts';
import { readCheckpoint } from '../state/sync-state.ts';
import { Backlog } from './backlog.ts';
import { Feeder, type Played } from './feeder.ts';
import { isPipe, spooled } from './pipe.ts';
import { readRuns } from './recorded-runs.ts';
import { keepingLeftOut, RecordingSource } from './recording-source.ts';
import { holdsReplay, removeCopies } from './restart.ts';
import { checkResumable, fastForward, needsRestart } from './resume.ts';
import { Settler } from './settler.ts';
import { Timeline } from './timeline.ts';

export interface ReplayProgress {
  /** Events played so far, by this run and earlier ones. */
  events: number;
  /** The recording's clock, and its start. */
  time: number;
  start: number;
  /** Of the recording's bytes. */
  share: number;
}

export interface ReplayOptions {
  sync: SyncConfig;
  recording: Recording;
  target: Cluster;
  store: Store;
  connectLambda: ConnectLambda;
  speed: number;
  from?: Moment;
  until?: Moment;
  settle?: boolean;
  /** Delete what an earlier replay left in this target, and begin again. */
  restart?: boolean;
  signal?: AbortSignal;
  onEvent?(event: SyncEvent): void;
  /** Called once, with a way to ask how far it is. */
  onStart?(progress: () => ReplayProgress, resumed: boolean): void;
  clock?: Clock;
}

export interface ReplayResult extends ReplayProgress, Pick<WindowResult, 'counts' | 'status'> {
  /** It reached the recording's end, or `until`. */
  complete: boolean;
}

/** Plays a recording into a target through the engine, going on from where an earlier replay stopped. */
export async function replay(options: ReplayOptions): Promise<ReplayResult> {
  const note = (text: string): void => options.onEvent?.({ type: 'note', text });
  const onPipe = (): void => note('a pipe is played only once it has ended, since its jobs must be known beforehand');
  const mustSpool = keepsRunTimes(options.sync) && isPipe(options.recording);
  const recording = mustSpool ? await spooled(options.recording, onPipe, options.signal) : options.recording;
  let timeline: Timeline | undefined;
  try {
    timeline = await Timeline.open(recording, { onWarning: note });
    return await play({ ...options, recording }, timeline, note);
  } finally {
    await timeline?.close();
    if (mustSpool) recording.close();
  }
}

async function play(options: ReplayOptions, timeline: Timeline, note: (text: string) => void): Promise<ReplayResult> {
  const { recording, target, signal, clock = systemClock } = options;
  const header = timeline.first.kubeSyncer?.header;
  const key = header?.anonymized && (await findKey(recording.name));
  const sync = withoutApplied(options.sync, header?.applied ?? [], key);
  if (header && isAnonymized(header) && Object.keys(sync.select).length > 0) {
    note('the recording is anonymised, so the names and labels in `select` match nothing in it');
  }
  const onHeader = ({ applied }: Header, at: number): void => {
    const { transforms, plugins } = withoutApplied(sync, applied, key);
    if (transforms.length + plugins.length === sync.transforms.length + sync.plugins.length) return;
    throw new SyncError({
      object: recording.name,
      cause: `from ${iso(at)} on it was recorded with a transform or plugin of this config, which would be applied twice`,
      remedy: 'take that step out of the config for this replay, or stop earlier with --until',
    });
  };
  const from = options.from && timeline.timeOf(options.from);
  const until = options.until ? timeline.timeOf(options.until) : Number.POSITIVE_INFINITY;
  if (until < (from ?? timeline.first.at)) {
    throw new SyncError({ object: '--until', cause: `it is before the start, ${iso(from ?? timeline.first.at)}` });
  }

  const targetId = (await target.identity({ signal })) ?? target.endpoint;
  if (header && header.source === sourceDigest(header.settings, targetId)) {
    throw new SyncError({
      object: recording.name,
      cause: `the target ${target.endpoint} is the cluster that it was recorded from`,
      remedy: 'point the target at another cluster',
    });
  }
  const store = replayStore(options.store, targetId);
  if (isHeld((await readCheckpoint(store, sync.name))?.lease, clock.now())) throw anotherReplay(sync.name);
  const bookmark = new Bookmark(store, sync.name);
  const earlier = await bookmark.read();
  if (earlier && !options.restart)
    checkResumable(earlier, { recording: timeline.identity, from, until }, recording.name);
  const resumed = options.restart ? undefined : earlier;
  const place = resumed ?? { format: 1, recording: timeline.identity, from, base: freshVersion(), index: 0, time: 0 };

  const source = new RecordingSource(recording.name, place.base, target, onHeader);
  await source.borrowDiscovery({ signal });
  if (keepsRunTimes(sync))
    source.runs = await readRuns(recording, { start: place.from ?? timeline.first.at, until }, signal);
  const played = await fastForward(timeline, source, place, signal);
  if (!timeline.next && from !== undefined && played.time < from) {
    throw new SyncError({ object: '--from', cause: `it is after the recording's end, ${iso(played.time)}` });
  }
  source.time = played.time = Math.max(played.time, from ?? 0);
  played.now = Math.max(played.time, place.from ?? 0, resumed?.now ?? 0);
  const foresight: Foresight = {
    now: () => played.now,
    runOf: (uid) => source.runOf(uid),
    isHurried: options.speed > 1 && !options.settle,
    isOver: () => played.isOver,
  };

  const pipeline = keepingLeftOut(pipelineFor(sync, options.connectLambda));
  const window = { sync, source, target, store, clock, profile: profileFor(sync, foresight), pipeline };
  if (options.restart) {
    // Half removed, the target holds no replay that could be resumed.
    await bookmark.write({ ...place, recording: '' });
    await removeCopies({ ...window, signal });
  } else if (!earlier && (await holdsReplay({ ...window, signal }))) {
    throw needsRestart(recording.name, `the target holds a replay that the state in ${store.location} does not know`);
  }
  const save = ({ index, time, now }: Omit<Played, 'isOver'>, flags: Partial<Place>): Promise<void> =>
    bookmark.write({ ...place, index, time: Math.min(time, until), now, unfinished: true, ...flags });
  await save(played, {});
  if (resumed?.inexact) note('this replay was once killed, so "compare --fail-on" gives no pass until a --restart');
  const progress = (): ReplayProgress => ({
    events: played.index,
    time: played.time,
    start: timeline.start,
    share: timeline.share,
  });
  options.onStart?.(progress, resumed !== undefined);

  const { speed, settle: settles = false } = options;
  const { namespaceMap } = sync;
  const isUnnoted = keepsRunTimes(sync) ? runTimes(foresight).hasJustStarted : () => false;
  const over = new AbortController();
  const settler = new Settler({
    target,
    namespaceMap,
    clock,
    notesWaits: settles,
    isUnnoted,
    arrivalOf: (copy) => firstArrivalOf(copy, foresight),
    engineSignal: over.signal,
    onNote: note,
  });
  let isSettling = settles;
  const startSettler = async (): Promise<Settler> => {
    isSettling = true;
    if (resumed || !settles) await settler.resume(source, place.from ?? timeline.first.at, signal);
    return settler;
  };
  const backlog = new Backlog(() => slotsFor(sync, target));
  let feeding: Promise<boolean> | undefined;
  // An interrupt stops the feeder first, whose end stops the engine, so that a copy which is being made anew comes back.
  const stopFeeding = signal ? AbortSignal.any([signal, over.signal]) : over.signal;
  const unsubscribe = onAbort(signal, () => feeding ?? over.abort());
  const onEvent = (event: SyncEvent): void => {
    if (event.type === 'outcome') {
      if (isSettling) settler.observe(event.outcome);
      backlog.done(event.outcome.key);
    }
    options.onEvent?.(event);
    if (event.type !== 'started') return;
    const parts = { timeline, source, speed, until, settles, startSettler, backlog, clock, played };
    feeding = new Feeder(
      { ...parts, save: (ahead) => save(ahead, { inexact: true }) },
      event.control,
      stopFeeding,
    ).run();
    feeding.catch(() => {}).finally(() => over.abort());
  };
  let result: WindowResult;
  try {
    result = await syncWindow({ ...window, task: 'follow', signal: over.signal, onEvent });
  } finally {
    over.abort();
    unsubscribe();
    source.close();
    const reachedEnd = await feeding?.catch(() => false);
    // Without this the saved place is only a little ahead, so a failure here loses nothing that matters more.
    if (feeding) await save(played, { unfinished: !reachedEnd }).catch(() => {});
  }
  if (result.ended === 'busy') throw anotherReplay(sync.name);
  // A stop's first sentence is its cause. The rest names commands that do not reach a replay's state.
  if (result.ended === 'stopped')
    throw needsRestart(recording.name, result.status.cause?.split('. ')[0] ?? 'it stopped');
  const complete = (await feeding) === true && result.ended === 'interrupted';
  if (!complete && !signal?.aborted) {
    const cause = `the replay was cut short (${result.status.cause ?? result.ended})`;
    throw new SyncError({ object: `sync ${sync.name}`, cause, remedy: 'run the same command to resume it' });
  }
  if (complete && !timeline.next && played.now > played.time)
    note(
      `jobs that started late ran until ${formatDuration(played.now - played.time)} after the recording's last event`,
    );
  const unread = source.unreadKinds();
  // Without the note, `compare` says that it does not know the size of the Nodes that were left out.
  await noteSourceNodes(store, sync.name, Object.keys(sync.select).length > 0 ? source : undefined).catch(() => {});
  if (complete && unread.length > 0)
    note(`the recording also holds ${unread.join(', ')}. To play them, name them in \`resources\``);
  return { ...progress(), complete, counts: result.counts, status: result.status };
}
