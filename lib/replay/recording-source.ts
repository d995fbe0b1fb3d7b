import { SyncError } from '../base/errors.ts';
import type { Source } from '../kube/api.ts';
import { type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { podSpec } from '../profiles/common/pod-types.ts';
import type { Run } from '../profiles/timing.ts';
import type { Header } from '../record/format.ts';
import type { PipelineFactory } from '../rules/types.ts';
import { defaultUid, kindIdOf, uidFrom } from '../sources/catalog.ts';
import { faultOf } from '../sources/check-object.ts';
import { MemorySource } from '../sources/memory-source.ts';
import { type Effect, effectOf } from './order.ts';
import type { RecordedRuns } from './recorded-runs.ts';
import type { Entry } from './timeline.ts';

const LEFT_OUT = 'leftOutOfRecording';
/** An event takes up to this many versions: a Delete that the recording lacks, names that were left out, and itself. */
const VERSIONS_PER_EVENT = 4;

/** The source as it was at one point of a recording. */
export class RecordingSource extends MemorySource {
  /** What is still to be played. `runOf` has the rest. */
  runs: RecordedRuns = new Map();
  readonly #runsByUid = new Map<string, Run>();
  readonly #gated = new Set<Key>();

  /** With the same `base`, each event gets the same version again, so the engine's cursors outlive the process. */
  constructor(
    name: string,
    private readonly base: number,
    target: Source,
    private readonly onHeader: (header: Header, at: number) => void,
  ) {
    super({ endpoint: name, identity: 'recording', version: base, target });
  }

  /** Of an event that has yet to be played. */
  effectOf(entry: Entry): Effect {
    return effectOf(entry, this.#gated.size > 0 && this.#gated.has(keyOf(entry.resource.metadata)));
  }

  runOf(uid: string): Run | undefined {
    return this.#runsByUid.get(uid);
  }

  play({ event, resource, kubeSyncer, index, at, inSnapshot }: Entry): void {
    if (kubeSyncer?.header) this.onHeader(kubeSyncer.header, at);
    this.catalog.learn(resource);
    const cause = this.catalog.faultOf(resource);
    if (cause) throw new SyncError({ object: `${this.endpoint}, event ${index}`, cause, remedy: 'correct the line' });
    this.catalog.complete(resource);
    const [kind, key] = [kindIdOf(resource), keyOf(resource.metadata)];
    const version = this.base + index * VERSIONS_PER_EVENT;
    this.time = at;
    if (kind === '/Pod' && event !== 'Delete' && podSpec(resource).schedulingGates?.length) this.#gated.add(key);
    else if (kind === '/Pod') this.#gated.delete(key);
    if (event === 'Delete') {
      this.remove(kind, key, version);
      return;
    }
    const present = this.entry(kind, key);
    // Without UIDs, an object that is added again after its Delete must still be a new one.
    const uid =
      resource.metadata.uid || present?.uid || (inSnapshot ? defaultUid(resource) : uidFrom(`${index} ${key}`));
    if (present && present.uid !== uid) this.remove(kind, key, version - 3);
    const leftOut = Array.isArray(kubeSyncer?.leftOut) ? kubeSyncer.leftOut : [];
    leftOut.slice(0, 2).forEach((stub, position) => {
      if (faultOf(stub) || this.entry(kindIdOf(stub), keyOf(stub.metadata))) return;
      this.put({ ...stub, [LEFT_OUT]: true }, defaultUid(stub), version - 2 + position);
    });
    const run = this.runs.get(index);
    if (run) this.#runsByUid.set(uid, run);
    this.runs.delete(index);
    this.put(resource, uid, version);
  }
}

/** Leaves out again what the recorder's selection left out, of which only the name is known. */
export function keepingLeftOut(factory: PipelineFactory): PipelineFactory {
  const verdict = { selected: false, reason: 'it was left out of the recording', ifNeeded: false } as const;
  return async (resolve) => {
    const pipeline = await factory(resolve);
    return {
      ...pipeline,
      select: (resource, object: KubeObject) => (object[LEFT_OUT] ? verdict : pipeline.select(resource, object)),
    };
  };
}
