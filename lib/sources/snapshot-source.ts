import { canonicalBytes } from '../base/canonical.ts';
import { systemClock } from '../base/clock.ts';
import { groupBy } from '../base/collections.ts';
import { messageOf, Outage, SyncError } from '../base/errors.ts';
import { equalJson, isJsonObject } from '../base/json.ts';
import { shortHash } from '../copy/stamp.ts';
import type {
  Discovery,
  ListOptions,
  Page,
  Position,
  RequestOptions,
  Source,
  WatchEvent,
  WatchOptions,
} from '../kube/api.ts';
import { compareVersions, type Key, type KubeObject, keyOf, type ObjectName, type Resource } from '../kube/objects.ts';
import { defaultUid, type KindId, kindIdOf, kindIdOfResource } from './catalog.ts';
import { asStored, convert } from './manifests.ts';
import { freshVersion, MemorySource } from './memory-source.ts';
import { fileOrigin, type Origin, urlOrigin } from './origins.ts';
import { type Found, parseSnapshot } from './snapshot.ts';

/** A file, folder or URL as a source. It is first read when first asked, and polled from then on. */
export class SnapshotSource extends MemorySource {
  readonly #origin: Origin;
  readonly #closed = new AbortController();
  #held = new Map<string, { kind: KindId; key: Key; hash: string }>();
  #kinds = new Set<KindId>();
  /** Kept even where it failed, so that a broken file is not parsed again at every poll. */
  #last?: { tag: string; parsing: Promise<void> };
  #opening?: Promise<void>;
  /** While this is set every read fails, since what is held may no longer be true. */
  #failure?: Outage;

  constructor(origin: Origin, target?: Source) {
    // Tomorrow's dump under another name is the same source, so the identity does not depend on the path.
    super({ endpoint: origin.name, identity: 'snapshot', version: freshVersion(), target });
    this.#origin = origin;
  }

  override async discover(options?: RequestOptions): Promise<Discovery> {
    await this.#ready(options);
    return super.discover(options);
  }

  override async position(resource: Resource, options?: RequestOptions): Promise<Position> {
    await this.#ready(options);
    return super.position(resource);
  }

  override async list(resource: Resource, options?: ListOptions): Promise<Page> {
    await this.#ready(options);
    return super.list(resource, options);
  }

  override async get(resource: Resource, name: ObjectName, options?: RequestOptions): Promise<KubeObject | undefined> {
    await this.#ready(options);
    return super.get(resource, name);
  }

  override async watch(resource: Resource, options: WatchOptions): Promise<AsyncIterable<WatchEvent>> {
    await this.#ready(options);
    return super.watch(resource, options);
  }

  lacks(resource: Resource): boolean {
    return !this.#kinds.has(kindIdOfResource(resource));
  }

  override close(): void {
    this.#closed.abort();
    super.close();
  }

  async #ready(options?: RequestOptions): Promise<void> {
    this.#opening ??= this.#open(options).catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    await this.#opening;
    if (this.#failure) throw this.#failure;
  }

  async #open(options?: RequestOptions): Promise<void> {
    await this.borrowDiscovery(options);
    await this.#refresh(options?.signal ?? this.#closed.signal);
    void this.#poll();
  }

  async #poll(): Promise<void> {
    const { signal } = this.#closed;
    while (true) {
      await systemClock.sleep(this.#origin.pollMs, signal);
      if (signal.aborted) return;
      try {
        await this.#refresh(signal);
      } catch (error) {
        this.#failure = new Outage(messageOf(error));
        this.endWatches(this.#failure);
      }
    }
  }

  async #refresh(signal: AbortSignal): Promise<void> {
    const read = await this.#origin.read(this.#last?.tag, signal);
    if (read) {
      const parsing = parseSnapshot(this.endpoint, read.files).then((found) => this.#replace(found));
      this.#last = { tag: read.tag, parsing };
    }
    await this.#last?.parsing;
    this.#failure = undefined;
  }

  #replace(found: Found[]): void {
    for (const { object } of found) this.catalog.learn(object);
    for (const { object, place } of found) {
      const cause = this.catalog.faultOf(object);
      if (cause) throw new SyncError({ object: place, cause, remedy: 'correct its kind or apiVersion' });
      this.catalog.complete(object);
      asStored(object);
    }
    unifyVersions(found);
    const objects = distinct(found);
    const before = this.#held;
    this.#held = new Map();
    this.#kinds = new Set(found.map(({ object }) => kindIdOf(object)));
    let version = Math.max(this.version, freshVersion());
    for (const [id, { kind, key }] of before) if (!objects.has(id)) this.remove(kind, key, ++version);
    let newest = 0;
    for (const [id, item] of objects) {
      // A parsed string may be a slice of the file's text, and keeping it would keep all of that text in memory.
      const object = structuredClone(item.object);
      const { metadata } = object;
      const hash = shortHash(canonicalBytes(object));
      this.#held.set(id, { kind: kindIdOf(object), key: keyOf(metadata), hash });
      if (before.get(id)?.hash !== hash) this.put(object, metadata.uid || defaultUid(object), ++version);
      newest = Math.max(newest, Date.parse(metadata.creationTimestamp ?? '') || 0);
    }
    // A dump may be old, so its clock is that of its newest object: what a later dump adds was made after it.
    this.time = newest ? newest + 1000 : Date.now();
  }
}

/** A kind is read in one version, so objects that are written in several get the last of them by name. */
function unifyVersions(found: Found[]): void {
  const definitions = found.filter(({ object }) => object.kind === 'CustomResourceDefinition');
  const specs = definitions.map(({ object }) => object.spec).filter(isJsonObject);
  for (const [kind, items] of groupBy(found, ({ object }) => kindIdOf(object))) {
    const chosen = items.reduce((a, b) => (b.object.apiVersion > a.object.apiVersion ? b : a));
    const { apiVersion } = chosen.object;
    const definition = specs.find(({ group, names }) => isJsonObject(names) && `${group}/${names.kind}` === kind);
    for (const { object, place } of items) {
      if (object.apiVersion === apiVersion || convert(object, apiVersion, definition)) continue;
      throw new SyncError({
        object: place,
        cause: `this ${object.kind} is ${object.apiVersion}, but the one at ${chosen.place} is ${apiVersion}`,
        remedy: 'use one version for the kind, or add its CustomResourceDefinition if that converts without a webhook',
      });
    }
  }
}

/** Dumps may overlap, so an object may come twice, as long as it is clear which is right. */
function distinct(found: Found[]): Map<string, Found> {
  const objects = new Map<string, Found>();
  for (const item of found) {
    const { kind, metadata } = item.object;
    const id = `${kindIdOf(item.object)} ${keyOf(metadata)}`;
    const other = objects.get(id);
    const order = other && compareVersions(metadata.resourceVersion, other.object.metadata.resourceVersion);
    if (other && !order && !equalJson(other.object, item.object)) {
      throw new SyncError({
        object: item.place,
        cause: `${kind} ${keyOf(metadata)} is also at ${other.place}, where it differs`,
        remedy: 'take one of them out',
      });
    }
    if (!other || (order ?? 0) > 0) objects.set(id, item);
  }
  return objects;
}

/** Pass the target where there is one: its discovery describes the kinds that the file does not hold at present. */
export async function openSnapshotSource(ref: { file: string } | { url: string }, target?: Source): Promise<Source> {
  return new SnapshotSource('file' in ref ? fileOrigin(ref.file) : urlOrigin(ref.url), target);
}
