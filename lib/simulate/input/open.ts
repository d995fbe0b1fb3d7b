import { readdir, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { SyncError } from '../../base/errors.ts';
import { readUpTo, unreadablePath } from '../../base/files.ts';
import { isJsonObject, tryParseJson } from '../../base/json.ts';
import { decodeText } from '../../base/text.ts';
import { hasCode, type Source } from '../../kube/api.ts';
import type { KubeObject, Resource } from '../../kube/objects.ts';
import { listObjects } from '../../kube/pager.ts';
import { distinctResources, POD_RESOURCE } from '../../kube/well-known.ts';
import { isSchedulerInput } from '../../profiles/simulator/rules.ts';
import { isOfRecording } from '../../record/chain.ts';
import { filePart, isS3, type Part } from '../../record/format.ts';
import { readLines } from '../../record/lines.ts';
import { openRecording, type Recording } from '../../record/reader.ts';
import { type Entry, Timeline } from '../../replay/timeline.ts';
import { openCluster, openSegments, openSource } from '../../run/connect.ts';
import { Catalog } from '../../sources/catalog.ts';
import { MAX_SNAPSHOT_BYTES, tooLarge } from '../../sources/limits.ts';

export interface InputEvent {
  at: number;
  /** The object was there at the start. */
  isOpening: boolean;
  isDelete: boolean;
  object: KubeObject;
  /** The recorder went on until this time, and saw no later change. */
  until?: number;
}

export interface Input {
  name: string;
  kind: 'recording' | 'dump' | 'cluster';
  /** It can be read once. */
  events: AsyncIterable<InputEvent> | Iterable<InputEvent>;
}

export interface InputOptions {
  /** Of a kubeconfig. */
  context?: string;
  signal?: AbortSignal;
  onNote(text: string): void;
}

const MOST_KUBECONFIG_BYTES = 16 * 2 ** 20;
const SNAPSHOT_SLACK_MS = 60_000;

/** Tells by its content whether `name` is a recording, a dump or a kubeconfig. */
export async function openInput(name: string, options: InputOptions): Promise<Input> {
  const input = await inputAt(name, options).catch((error: unknown) => {
    throw (error as NodeJS.ErrnoException).syscall ? unreadablePath(name, error) : error;
  });
  if (options.context === undefined || input.kind === 'cluster') return input;
  const cause = `${name} is a ${input.kind}, and only a kubeconfig has contexts`;
  throw new SyncError({ object: '--context', cause, remedy: 'leave it out' });
}

async function inputAt(name: string, options: InputOptions): Promise<Input> {
  const recording = (open: () => Promise<Recording>): Input => ({
    name,
    kind: 'recording',
    events: recorded(open, options),
  });
  const dump: Input = { name, kind: 'dump', events: listed(() => openSource({ file: name }), hasObjects, options) };
  if (isS3(name)) return recording(async () => openRecording(await openSegments(name, options.signal)));
  const stats = await stat(name);
  if (stats.isDirectory())
    return (await readdir(name)).some(isOfRecording) ? recording(() => openRecording(name)) : dump;

  // `readUpTo` remembers what a pipe held, so the readers below can ask for it again.
  const bytes = stats.size <= MOST_KUBECONFIG_BYTES ? await readUpTo(name, MAX_SNAPSHOT_BYTES) : undefined;
  if (bytes && bytes.length > MAX_SNAPSHOT_BYTES) throw tooLarge(name);
  if (bytes?.length === 0) throw new SyncError({ object: name, cause: 'it is empty', remedy: 'save it again' });
  const part = bytes ? { name, size: bytes.length, open: () => Readable.from([bytes]) } : filePart(name, stats.size);
  if (await startsWithEvent(part)) return recording(async () => ({ name, parts: [part], close() {} }));
  if (!bytes || !isKubeconfig(decodeText(bytes))) return dump;
  const open = () => openCluster({ kubeconfig: name, context: options.context }, { side: 'source' });
  return { name, kind: 'cluster', events: listed(open, isSchedulerInput, options) };
}

const hasObjects = (): boolean => true;

async function startsWithEvent(part: Part): Promise<boolean> {
  try {
    for await (const { lines } of readLines(part.open(), part.name)) {
      return /^\[?\{\s*"(time|event|resource|kubeSyncer)"/.test(lines[0]?.text ?? '');
    }
  } catch (error) {
    // A dump may be one line, longer than any of a recording. Its own reader reports what else is wrong.
    if (!(error instanceof SyncError)) throw error;
  }
  return false;
}

function isKubeconfig(text: string): boolean {
  if (/^["']?(clusters|contexts)["']?\s*:/m.test(text)) return true;
  const value = text.includes('"clusters"') && tryParseJson(text);
  return isJsonObject(value) && 'clusters' in value;
}

async function* recorded(open: () => Promise<Recording>, { onNote }: InputOptions): AsyncGenerator<InputEvent> {
  const recording = await open();
  const catalog = new Catalog();
  let timeline: Timeline | undefined;
  try {
    timeline = await Timeline.open(recording, { onWarning: onNote });
    for (let entry = timeline.next; entry; entry = timeline.next) {
      const { resource: object, index } = entry;
      catalog.learn(object);
      const cause = catalog.faultOf(object);
      if (cause)
        throw new SyncError({ object: `${recording.name}, event ${index}`, cause, remedy: 'correct the line' });
      catalog.complete(object);
      yield eventOf(entry);
      await timeline.advance();
    }
  } finally {
    await timeline?.close();
    recording.close();
  }
}

function eventOf({ at, inSnapshot, event, resource, kubeSyncer }: Entry): InputEvent {
  const until = Date.parse(kubeSyncer?.mark?.spans.at(-1)?.until ?? '');
  // `record --once` stops a moment after its snapshot, which is still one instant.
  const wentOn = until - at > (inSnapshot ? SNAPSHOT_SLACK_MS : 0);
  return { at, isOpening: inSnapshot, isDelete: event === 'Delete', object: resource, ...(wentOn && { until }) };
}

async function* listed(
  open: () => Promise<Source>,
  isWanted: (resource: Resource) => boolean,
  { signal, onNote }: InputOptions,
): AsyncGenerator<InputEvent> {
  const source = await open();
  try {
    const served = distinctResources((await source.discover({ signal })).resources);
    const { time: at } = await source.position(POD_RESOURCE, { signal });
    // Pods are read first, so that whatever they need was made before its own list.
    const resources = [...served.values()].sort((a, b) => Number(b.id === 'pods') - Number(a.id === 'pods'));
    for (const resource of resources.filter(isWanted)) {
      try {
        for await (const object of listObjects(source, resource, { signal })) {
          yield { at, isOpening: true, isDelete: false, object };
        }
      } catch (error) {
        if (!hasCode(error, 403) || resource.id === 'pods' || resource.id === 'nodes') throw error;
        onNote(`${resource.id} are left out, since the cluster does not let this user list them`);
      }
    }
  } finally {
    source.close();
  }
}
