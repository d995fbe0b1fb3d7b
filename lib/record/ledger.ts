import { stringifyJson } from '../base/json.ts';
import { shortHash } from '../copy/stamp.ts';
import { type Key, type KubeObject, keyOf } from '../kube/objects.ts';
import { type KindId, kindIdOf } from '../sources/catalog.ts';
import type { Header, Mark, RecordedEvent } from './format.ts';

/** `needs` has one id on each line, which takes less memory than an array. */
export type Recorded = [apiVersion: string, uid: string, hash: string, needs?: string, pulled?: boolean];

export const recordedId = (kind: KindId, key: Key): string => `${kind} ${key}`;

const needsOf = (recorded?: Recorded): string[] => (recorded?.[3] ? recorded[3].split('\n') : []);

export interface SavedLedger {
  header?: Header;
  knowsNeeds?: boolean;
  inSnapshot: boolean;
  time: number;
  cursors: Record<string, string>;
  mark?: Mark;
  objects: [KindId, [Key, Recorded][]][];
}

/** Differs where anything that is recorded of an object does, its resourceVersion aside. */
export function contentHash(object: KubeObject, altered?: boolean): string {
  const hash = shortHash(stringifyJson({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } }));
  return altered ? `${hash} altered` : hash;
}

/** Where a recording stands. It follows from the events alone, so it can never disagree with them. */
export class Ledger {
  header?: Header;
  /** False where the earliest events do not say what their objects need. */
  knowsNeeds = true;
  inSnapshot = true;
  /** Of the last event. */
  time = 0;
  cursors: Record<string, string> = {};
  /** The last that is stored. */
  mark?: Mark;
  #objects = new Map<KindId, Map<Key, Recorded>>();
  /** How many recorded objects need each id. */
  readonly #demand = new Map<string, number>();

  objectsOf(kind: KindId): Map<Key, Recorded> {
    const objects = this.#objects.get(kind) ?? new Map<Key, Recorded>();
    this.#objects.set(kind, objects);
    return objects;
  }

  kinds(): KindId[] {
    return [...this.#objects.keys()];
  }

  isNeeded(id: string): boolean {
    return this.#demand.has(id);
  }

  /** The ids of pulled objects that no selected one leads to, even through other pulled objects. */
  unneeded(): Set<string> {
    const pulled = new Map<string, Recorded>();
    const reached = new Set<string>();
    for (const [kind, objects] of this.knowsNeeds ? this.#objects : []) {
      for (const [key, recorded] of objects) {
        if (recorded[4]) pulled.set(recordedId(kind, key), recorded);
        else for (const id of needsOf(recorded)) reached.add(id);
      }
    }
    // A Set's iteration reaches what is added during it.
    for (const id of reached) for (const next of needsOf(pulled.get(id))) reached.add(next);
    return new Set([...pulled.keys()].filter((id) => !reached.has(id)));
  }

  enter({ time, event, resource, kubeSyncer = {} }: RecordedEvent, hash?: string): void {
    const { apiVersion, metadata } = resource;
    const { needs = [], pulled = false } = kubeSyncer;
    const [objects, key] = [this.objectsOf(kindIdOf(resource)), keyOf(metadata)];
    this.#countNeeds(objects.get(key), -1);
    if (event === 'Delete') objects.delete(key);
    else {
      const content = hash ?? contentHash(resource, kubeSyncer.altered);
      objects.set(key, [apiVersion, metadata.uid ?? '', content, needs.join('\n'), pulled]);
    }
    this.#countNeeds(objects.get(key), 1);
    if (kubeSyncer.header) [this.header, this.cursors] = [kubeSyncer.header, {}];
    if (kubeSyncer.header && !kubeSyncer.header.notesNeeds) this.knowsNeeds = false;
    Object.assign(this.cursors, kubeSyncer.cursors);
    this.mark = kubeSyncer.mark ?? this.mark;
    this.inSnapshot = kubeSyncer.snapshot === true && !kubeSyncer.endsSnapshot;
    this.time = Date.parse(time);
  }

  save(): SavedLedger {
    const { header, knowsNeeds, inSnapshot, time, cursors, mark } = this;
    const objects: SavedLedger['objects'] = [...this.#objects].map(([kind, keys]) => [kind, [...keys]]);
    return { header, knowsNeeds, inSnapshot, time, cursors, mark, objects };
  }

  restore({ header, knowsNeeds = false, inSnapshot, time, cursors, mark, objects }: SavedLedger): void {
    Object.assign(this, { header, knowsNeeds, inSnapshot, time, cursors, mark });
    this.#objects = new Map(objects.map(([kind, keys]) => [kind, new Map(keys)]));
    for (const [, keys] of objects) for (const [, recorded] of keys) this.#countNeeds(recorded, 1);
  }

  #countNeeds(recorded: Recorded | undefined, step: number): void {
    for (const id of needsOf(recorded)) {
      const count = (this.#demand.get(id) ?? 0) + step;
      if (count > 0) this.#demand.set(id, count);
      else this.#demand.delete(id);
    }
  }
}

/** Where a recording is stored. */
export interface Journal {
  readonly name: string;
  /** How long events may wait in memory. */
  readonly flushMs: number;
  /** How often a quiet recorder brings its mark up to date. */
  readonly heartbeatMs?: number;
  /** Whether it goes on under other settings, or with another source, rather than refuse. */
  readonly followsChanges: boolean;
  /** Reads what is stored. The caller may append afterwards. */
  load(signal: AbortSignal): Promise<Ledger>;
  /** Stores whole lines, durably. */
  append(lines: string): Promise<void>;
  /** Keeps what no event has come to carry: a later mark and, if it can, cursors that only bookmarks have moved. */
  heartbeat?(mark: Mark, cursors: Record<string, string>): Promise<void>;
  close(): Promise<void>;
}
