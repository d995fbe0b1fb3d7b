import { Refusal } from '../base/errors.ts';
import { cloneJson, equalJson } from '../base/json.ts';
import { type Source, unlessCode } from '../kube/api.ts';
import { compareVersions, type Key, type KubeObject, keyOf, type ObjectName, type Ref } from '../kube/objects.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import { judge } from '../plan/judge.ts';
import { canBePulledIn, pullsIn } from '../plan/needs.ts';
import type { PlannedResource } from '../plan/resources.ts';
import type { Pipeline } from '../rules/types.ts';
import type { Anonymizer } from './anonymize/anonymizer.ts';
import type { Feed } from './feed.ts';
import { recordedId } from './ledger.ts';
import { trimManagedFields } from './managed-fields.ts';
import { UNSELECTED, type Writer } from './writer.ts';

export interface SelectorOptions {
  source: Source;
  pipeline: Pipeline;
  planned: PlannedResource[];
  /** By resource, in rank order. */
  feeds: Map<string, Feed>;
  /** The resources that a CustomResourceDefinition stands behind. */
  custom: Set<string>;
  writer: Writer;
  anonymizer?: Anonymizer;
  /** A plugin can fail after a transform has changed the object in place, and the retry needs the original. */
  keepsOriginals: boolean;
  /** Say which objects a transform or plugin has changed, since those cannot be restored. */
  notesAltered: boolean;
  /** Redaction drops annotations, so their names must go from managedFields too. */
  isRedacted: boolean;
  signal: AbortSignal;
  /** Repeats a call through an outage. */
  persist<T>(call: () => Promise<T>): Promise<T>;
  /** Called when a resource or an object starts to be missing from the recording. */
  onProblem(text: string): void;
}

/** What the pipeline makes of an object. */
export type Decision =
  | { is: 'selected' | 'if-needed'; object: KubeObject; isAltered: boolean }
  | { is: 'left-out' | 'skipped' }
  | { is: 'refused'; cause: string };

/** Records the objects that a live sync would copy: the selected ones, each after what it depends on. */
export class Selector {
  /** What is being recorded, or was read and could not be. Reading it again is of no use: its watch tells of a change. */
  private readonly asked = new Set<string>();

  constructor(private readonly options: SelectorOptions) {}

  /** The key under which the recording knows an object. */
  keyOf(name: ObjectName): Key {
    return keyOf(this.options.anonymizer?.name(name) ?? name);
  }

  isOutdated({ readAhead }: Feed, { metadata }: KubeObject): boolean {
    const key = this.keyOf(metadata);
    if (compareVersions(metadata.resourceVersion, readAhead.get(key)) <= 0) return true;
    readAhead.delete(key);
    return false;
  }

  /** Many calls may run at once, which lets a plugin answer them together. */
  decide({ planned }: Feed, source: KubeObject): Promise<Decision> {
    const { pipeline, keepsOriginals, notesAltered, persist, feeds } = this.options;
    return persist(async () => {
      try {
        const { is } = await judge(pipeline, planned, source);
        if (is === 'skipped' || is === 'left-out') return { is };
        const object = await pipeline.transform(planned.source, keepsOriginals ? cloneJson(source) : source);
        const isAltered = notesAltered && !equalJson(source, object);
        // A definition comes with its resource, even an empty one.
        return {
          is: planned.id === DEFINITIONS && feeds.has(source.metadata.name) ? 'selected' : is,
          object,
          isAltered,
        };
      } catch (error) {
        if (error instanceof Refusal) return { is: 'refused', cause: error.message };
        throw error;
      }
    });
  }

  /** `isWanted`: an object that is about to be recorded needs this one. */
  async record(feed: Feed, name: ObjectName, decision: Decision, isWanted = false): Promise<void> {
    const { writer, anonymizer, feeds, isRedacted, onProblem } = this.options;
    // An error is never a delete.
    if (decision.is === 'refused') {
      const [key, { cause }] = [keyOf(name), decision];
      if (feed.refused.get(key) !== cause) onProblem(`${feed.planned.id} ${key}: ${cause}`);
      feed.refused.set(key, cause);
      return;
    }
    if (!('object' in decision)) return this.remove(feed, name, UNSELECTED);
    const id = this.idOf(feed, name);
    this.asked.delete(id);
    if (decision.is === 'if-needed' && !isWanted && !this.isNeeded(feed, name))
      return this.remove(feed, name, UNSELECTED);
    feed.refused.delete(keyOf(name));

    const { object } = decision;
    const { before, after } = pullsIn(feed.planned.rule, object);
    const needs = [...before, ...after].flatMap((ref) => {
      const needed = feeds.get(ref.resource);
      return needed ? [this.idOf(needed, ref)] : [];
    });
    this.asked.add(id);
    await this.bringDefinition(feed);
    const leftOut = await this.bringAlong(before);
    trimManagedFields(object, { pinsOnly: anonymizer !== undefined, isRedacted });
    writer.put(anonymizer?.object(object) ?? object, {
      ...(leftOut.length > 0 && { leftOut }),
      ...(needs.length > 0 && { needs }),
      ...(decision.is === 'if-needed' && { pulled: true }),
      ...(decision.isAltered && { altered: true }),
    });
    this.asked.delete(id);
    await this.bringAlong(after);
  }

  async bringDefinition({ planned: { id } }: Feed): Promise<void> {
    if (this.options.custom.has(id)) await this.bringAlong([{ resource: DEFINITIONS, name: id }]);
  }

  remove(feed: Feed, name: ObjectName, extras?: typeof UNSELECTED): void {
    this.options.writer.remove(feed.kind, this.keyOf(name), extras);
    feed.refused.delete(keyOf(name));
  }

  /** Takes out what was pulled in and is needed no more, as a sync's audit does. A Namespace goes after its contents. */
  dropUnneeded(): void {
    const { writer, feeds } = this.options;
    const unneeded = writer.ledger.unneeded();
    this.asked.clear();
    for (const { kind } of unneeded.size > 0 ? [...feeds.values()].reverse() : []) {
      for (const key of writer.ledger.objectsOf(kind).keys()) {
        if (unneeded.has(recordedId(kind, key))) writer.remove(kind, key, UNSELECTED);
      }
    }
  }

  private idOf(feed: Feed, name: ObjectName): string {
    return recordedId(feed.kind, this.keyOf(name));
  }

  private isRecorded(feed: Feed, name: ObjectName): boolean {
    return this.options.writer.ledger.objectsOf(feed.kind).has(this.keyOf(name));
  }

  /** Where the answer is unknown, what is recorded counts as needed. */
  private isNeeded(feed: Feed, name: ObjectName): boolean {
    const { writer, planned } = this.options;
    if (writer.ledger.isNeeded(this.idOf(feed, name))) return true;
    return !writer.ledger.knowsNeeds && this.isRecorded(feed, name) && canBePulledIn(feed.planned.id, planned);
  }

  /** Returns the bare names of those that stay out whoever needs them. */
  private async bringAlong(refs: Ref[]): Promise<KubeObject[]> {
    const { feeds, source, signal, persist, anonymizer } = this.options;
    const leftOut: KubeObject[] = [];
    for (const { resource, namespace, name: bare } of refs) {
      const [feed, name] = [feeds.get(resource), { namespace, name: bare }];
      if (!feed || this.isRecorded(feed, name) || this.asked.has(this.idOf(feed, name))) continue;
      // A list that is yet to begin brings it, without a read for each object.
      if (feed.owesList && !feed.listing) continue;
      this.asked.add(this.idOf(feed, name));
      const found = await persist(() => unlessCode(source.get(feed.planned.source, name, { signal }), 403, 404));
      if (!found) continue;
      const { apiVersion, kind } = found;
      feed.readAhead.set(this.keyOf(name), found.metadata.resourceVersion);
      const decision = await this.decide(feed, found);
      if (decision.is === 'left-out' && feed.planned.rule.neverPulled) {
        leftOut.push({ apiVersion, kind, metadata: { ...(anonymizer?.name(name) ?? name) } });
      }
      await this.record(feed, name, decision, true);
    }
    return leftOut;
  }
}
