import { canonicalBytes } from '../../base/canonical.ts';
import { messageOf, SyncError } from '../../base/errors.ts';
import type { Ledger, LedgerPod } from '../../compare/ledger.ts';
import { shortHash } from '../../copy/stamp.ts';
import { type KubeObject, keyOf, type Resource } from '../../kube/objects.ts';
import { DEFINITIONS, NAMESPACES, POD_RESOURCE } from '../../kube/well-known.ts';
import { idOf, idOfRef } from '../../plan/needs.ts';
import { PRIORITY_CLASSES, RUNTIME_CLASSES } from '../../profiles/common/pod-classes.ts';
import { STORAGE_CLASSES } from '../../profiles/common/volumes.ts';
import { isSchedulerInput } from '../../profiles/simulator/rules.ts';
import { Catalog } from '../../sources/catalog.ts';
import { LedgerWriter } from '../ledger-writer.ts';
import { GANG_RESOURCES, Gangs } from './gangs.ts';
import { Lacks } from './lacks.ts';
import type { Input, InputEvent } from './open.ts';
import { PodReader } from './pod-reader.ts';
import { ruleOf, shaped, withoutCredentials } from './rules.ts';
import { type ObjectStep, type PodStep, type Step, Tape } from './steps.ts';

/** An input, read to its end and cut down to what a scheduler could notice. */
export interface Script {
  /** The input as it was recorded. */
  recorded: Ledger;
  /** Each call gives fresh objects. */
  steps(): Iterable<Step>;
  length: number;
  /** Those of the steps' objects. */
  resources: Resource[];
  notes: string[];
}

/** A Pod that a candidate has delayed may still need these, and they take no room, so they are never removed. */
const LASTING = new Set([
  NAMESPACES,
  DEFINITIONS,
  PRIORITY_CLASSES,
  RUNTIME_CLASSES,
  STORAGE_CLASSES,
  ...GANG_RESOURCES,
]);
/** Only admission reads them, and a simulation's API server does not. */
const ACCOUNTS = 'serviceaccounts';

export async function readScript(input: Input, signal?: AbortSignal, onEvent?: () => void): Promise<Script> {
  const writer = new ScriptWriter();
  for await (const event of input.events) {
    signal?.throwIfAborted();
    onEvent?.();
    try {
      writer.read(event);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new SyncError({
        object: `${input.name}, ${event.object.kind} ${keyOf(event.object.metadata)}`,
        cause: `one of its fields has the wrong type (${messageOf(error)})`,
        remedy: 'mend it or take it out',
      });
    }
  }
  return writer.finish(input.name);
}

class ScriptWriter {
  readonly #ledger = new LedgerWriter();
  readonly #pods = new PodReader(this.#ledger, (step, at, source) => this.#addPod(step, at, source));
  readonly #lacks = new Lacks();
  readonly #gangs = new Gangs();
  readonly #catalog = new Catalog();
  readonly #kinds = new Map<string, Resource>();
  readonly #resources = new Map<string, Resource>();
  readonly #defined = new Set<string>();
  /** The hash of each present object's copy, so that a change which a scheduler would not see makes no step. */
  readonly #hashes = new Map<string, string>();
  readonly #tape = new Tape();
  /** By id, what became of each Pod in the source. */
  readonly #entries = new Map<string, LedgerPod | undefined>();
  /** The opening steps, with what they are sorted by. Undefined once they are on the tape. */
  #opening?: { step: Step; order: [number, number] }[] = [];
  #start?: number;
  #end = 0;
  #until = 0;

  read(event: InputEvent): void {
    this.#start ??= event.at;
    if (!event.isOpening) this.#closeOpening();
    // A first list takes a while, but shows one state.
    this.#end = event.isOpening ? this.#start : event.at;
    this.#until = event.until ?? this.#until;
    const resource = this.#resourceOf(event.object);
    if (resource.id === POD_RESOURCE.id) this.#pods.read({ ...event, at: this.#end });
    else if (isSchedulerInput(resource) || resource.id === DEFINITIONS || this.#defined.has(resource.id)) {
      if (!event.isDelete) this.#lacks.object(resource.id, event.object);
      if (event.isDelete) this.#remove(resource, event.object);
      else this.#put(resource, event.object);
    }
    if (!event.isDelete) this.#gangs.learn(event.object);
  }

  finish(name: string): Script {
    this.#closeOpening();
    this.#end = Math.max(this.#end, this.#until);
    this.#pods.close(this.#end);
    const { nodes, pods } = this.#ledger;
    if (pods.length === 0) {
      const remedy = 'give a recording, or a dump such as "kubectl get nodes,pods -A -o yaml" prints';
      throw new SyncError({ object: name, cause: 'it holds no Pod that runs or waits', remedy });
    }
    const notes = this.#lacks.check(name);
    const [tape, gangs, entries, { runMs, finished }] = [this.#tape, this.#gangs, this.#entries, this.#pods];
    if (finished.unseen > 0) {
      notes.push(`${finished.unseen} Pods are left out: they had finished when the recording first showed them`);
    }
    for (const { gang } of pods) gangs.complete(gang);
    const known = new Set(nodes.map((node) => node.name));
    const isHomeless = (home?: string): boolean => home !== undefined && !known.has(home);
    const strays = pods.filter(({ role, stays }) => role === 'daemon' && isHomeless(stays[0]?.node)).length;
    if (strays > 0) notes.push(`${strays} DaemonSet and static Pods are left out, as their Nodes are not in the input`);
    return {
      recorded: { start: this.#start ?? 0, end: this.#end, nodes, pods, missed: finished.unseen },
      *steps() {
        for (const step of tape) {
          if (step.is === 'arrives') {
            if (step.traits.role === 'daemon' && isHomeless(step.traits.home)) continue;
            step.traits.runMs = runMs.get(step.id);
            step.traits.isRetried = runMs.has(step.id) && entries.get(step.id)?.outcome === 'preempted';
            gangs.complete(step.traits.gang);
          }
          yield step;
        }
      },
      length: tape.length,
      resources: [...this.#resources.values()],
      notes,
    };
  }

  #resourceOf(object: KubeObject): Resource {
    const kind = `${object.apiVersion} ${object.kind}`;
    const resource = this.#kinds.get(kind) ?? (this.#catalog.discovery([object]).resources[0] as Resource);
    this.#kinds.set(kind, resource);
    return resource;
  }

  #put(resource: Resource, source: KubeObject): void {
    if (resource.id === ACCOUNTS) return;
    const { name, namespace, uid, labels, annotations } = source.metadata;
    if (resource.id === DEFINITIONS) {
      this.#catalog.learn(source);
      this.#defined.add(name);
    }
    const rule = ruleOf(resource);
    if (resource.id === 'nodes') this.#ledger.putNode(source, this.#end);
    const metadata = { name, namespace, uid: LASTING.has(resource.id) ? undefined : uid, labels, annotations };
    const object = withoutCredentials({ ...source, metadata });
    const id = idOf(resource.id, keyOf(metadata));
    const hash = shortHash(canonicalBytes([metadata.uid, shaped(resource, object)]), 16);
    if (this.#hashes.get(id) === hash) return;
    this.#hashes.set(id, hash);
    this.#resources.set(resource.id, resource);
    this.#add({ is: 'put', resource: resource.id, object }, this.#end, [0, rule.rank ?? 0]);
  }

  #remove(resource: Resource, { apiVersion, kind, metadata: { name, namespace } }: KubeObject): void {
    if (LASTING.has(resource.id) || !this.#hashes.delete(idOf(resource.id, keyOf({ name, namespace })))) return;
    if (resource.id === 'nodes') {
      this.#ledger.removeNode(name, this.#end);
      this.#pods.nodeRemoved(name, this.#end);
    }
    const object = { apiVersion, kind, metadata: { name, namespace } };
    this.#add({ is: 'remove', resource: resource.id, object }, this.#end, [0, Number.MAX_VALUE]);
  }

  #addPod(step: PodStep, at: number, source?: KubeObject): void {
    if (step.is !== 'arrives' || !source) {
      // It stays just behind its Pod's arrival.
      this.#add(step, at, this.#opening?.at(-1)?.order ?? [3, 0]);
      return;
    }
    this.#entries.set(step.id, this.#ledger.pods.at(-1));
    this.#lacks.pod(step.pod, source);
    for (const need of ruleOf(POD_RESOURCE).needs?.(source) ?? []) {
      if (!need.standIn || need.resource === ACCOUNTS || this.#hashes.has(idOfRef(need))) continue;
      const standIn = need.standIn();
      Object.assign(standIn.metadata, { name: need.name, namespace: need.namespace });
      this.#put(this.#resourceOf(standIn), standIn);
    }
    const { isPinned, role } = step.traits;
    const age = Date.parse(source.metadata.creationTimestamp ?? '') || at;
    this.#add(step, at, [isPinned ? 1 : role === 'daemon' ? 2 : 3, age]);
  }

  #add(change: ObjectStep | PodStep, at: number, order: [number, number]): void {
    if (this.#opening) this.#opening.push({ step: { ...change, at, isOpening: true }, order });
    else this.#tape.add({ ...change, at });
  }

  #closeOpening(): void {
    this.#opening?.sort(({ order: a }, { order: b }) => a[0] - b[0] || a[1] - b[1]);
    for (const { step } of this.#opening ?? []) this.#tape.add(step);
    this.#opening = undefined;
  }
}
