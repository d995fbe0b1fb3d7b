import { Refusal } from '../base/errors.ts';
import { type Key, type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import type { KindRule, Profile } from '../profiles/types.ts';
import { SHELF_NAMESPACE } from '../shelf/entry.ts';
import { DAMAGED_ENTRY } from '../shelf/shelf.ts';
import { Capacity } from './capacity.ts';
import { afterPromotion, shelvedCopies, stampOf } from './copies.ts';
import { judgeHeldCopy } from './held-copies.ts';
import { type Inquiry, objectsOf, unlessUnreadable } from './inquiry.ts';
import { dataKeysOf, type Reference, referencesOf } from './references.ts';
import { firstClaimsOf, type Workload, workloadOf } from './workloads.ts';

/** One object that the target has, or will have after promotion. */
export interface Holding {
  is: 'copy' | 'shelved' | 'own';
  /** A Secret's or a ConfigMap's keys. Never their values. */
  keys?: string[];
  /** The target is deleting it. */
  isGoing?: true;
  /** Kept only for the small kinds of `KEPT_WHOLE`. */
  object?: KubeObject;
}

/** What is kept of a copy that would run Pods. */
export type Runner = Pick<Workload, 'resource' | 'key' | 'replicas' | 'runs'>;

const KEPT_WHOLE = new Set([
  NAMESPACES,
  'serviceaccounts',
  'resourcequotas',
  'persistentvolumeclaims',
  'persistentvolumes',
  'storageclasses.storage.k8s.io',
]);

/** What the target holds. Each resource is listed once, when it is first asked for, and few bodies are kept. */
export class Holdings {
  readonly references: Reference[] = [];
  readonly runners: Runner[] = [];
  /** The resources that have live copies. */
  readonly copied = new Set<Resource>();
  /** The source UIDs of all copies, and which of those make Pods from a template of their own. */
  readonly sourceUids = new Map<string, { hasTemplate: boolean }>();
  /** The first claim of each template of each StatefulSet that would start. */
  readonly templateClaims: KubeObject[] = [];
  /** For each namespace, how many objects of each resource are shelved. */
  readonly shelved = new Map<string | undefined, Map<string, number>>();
  readonly capacity: Capacity;
  private readonly objects = new Map<string, Map<Key, Holding>>();
  private readonly rules = new Map<Resource, KindRule>();
  private readonly reads = new Map<string, Promise<boolean>>();

  constructor(
    private readonly inquiry: Inquiry,
    private readonly profile: Profile,
    keepsPods: boolean,
  ) {
    this.capacity = new Capacity(keepsPods);
  }

  get(resource: string, key: Key): Holding | undefined {
    return this.objects.get(resource)?.get(key);
  }

  bodiesOf(resource: string): KubeObject[] {
    return [...(this.objects.get(resource)?.values() ?? [])].flatMap(({ object }) => object ?? []);
  }

  /** False where it cannot be listed, which is then a finding. A resource that the target does not serve is empty. */
  read(id: string): Promise<boolean> {
    const { target, served, signal } = this.inquiry;
    const resource = served.get(id);
    const reading =
      this.reads.get(id) ??
      unlessUnreadable(this.inquiry, { side: 'target', resource: id }, async () => {
        if (resource) for await (const object of objectsOf(target, resource, { signal })) this.add(resource, object);
      });
    this.reads.set(id, reading);
    return reading;
  }

  readShelf(): Promise<boolean> {
    const { findings, served, sync } = this.inquiry;
    return unlessUnreadable(this.inquiry, { side: 'target', resource: 'secrets' }, async () => {
      for await (const { resource, object, stamp, ...name } of shelvedCopies(this.inquiry)) {
        const key = keyOf(name);
        this.set(resource, key, { is: 'shelved' });
        // The plan of the promotion keeps them.
        this.inquiry.remember(object);
        const counts = this.shelved.get(name.namespace) ?? new Map<string, number>();
        this.shelved.set(name.namespace, counts.set(resource, (counts.get(resource) ?? 0) + 1));
        const fail = (cause: string, remedy: string): void =>
          findings.add({ severity: 'problem', resource, key, cause, remedy });
        const kind = served.get(resource);
        if (!object) fail(DAMAGED_ENTRY, `run "kube-syncer resync --sync ${sync.name}"`);
        else if (kind) this.addCopy(kind, object, stamp.uid);
        else
          findings.tally({
            severity: 'problem',
            resource,
            key,
            state: 'shelved, but the target does not serve the CustomResourceDefinition',
            remedy: 'let the sync copy the definition, or install it in the target',
          });
      }
    });
  }

  private add(resource: Resource, object: KubeObject): void {
    const { id } = resource;
    if (object.metadata.namespace === SHELF_NAMESPACE) return;
    if (id === 'nodes') this.capacity.addNode(object);
    if (id === 'pods') this.capacity.addPod(object);
    const stamp = stampOf(this.inquiry, id, object);
    const hasKeys = id === 'secrets' || id === 'configmaps';
    const { managedFields: _, ...metadata } = object.metadata;
    this.set(id, keyOf(metadata), {
      is: stamp ? 'copy' : 'own',
      ...(metadata.deletionTimestamp && { isGoing: true }),
      ...(hasKeys && { keys: dataKeysOf(object) }),
      ...(KEPT_WHOLE.has(id) && { object: { ...object, metadata } }),
    });
    if (!stamp) return;
    this.copied.add(resource);
    judgeHeldCopy(this.inquiry, id, this.ruleOf(resource), object);
    this.addCopy(resource, object, stamp.uid);
  }

  private ruleOf(resource: Resource): KindRule {
    const rule = this.rules.get(resource) ?? this.profile.rule(resource);
    this.rules.set(resource, rule);
    return rule;
  }

  private set(resource: string, key: Key, holding: Holding): void {
    this.inquiry.remember(holding.object);
    this.objects.set(resource, (this.objects.get(resource) ?? new Map()).set(key, holding));
  }

  private addCopy(resource: Resource, copy: KubeObject, sourceUid: string): void {
    const { id } = resource;
    const key = keyOf(copy.metadata);
    let promoted: KubeObject | undefined;
    try {
      promoted = afterPromotion(this.inquiry, id, copy);
    } catch (error) {
      // Its dry run reports that.
      if (error instanceof Refusal) return;
      throw error;
    }
    if (!promoted) return;
    const workload = workloadOf(id, promoted);
    this.sourceUids.set(sourceUid, { hasTemplate: workload !== undefined });
    this.references.push(...referencesOf(id, this.ruleOf(resource), promoted, workload));
    if (!workload) return;
    const { replicas, runs } = workload;
    if (replicas !== 0) this.templateClaims.push(...firstClaimsOf(promoted));
    this.runners.push({ resource: id, key, replicas, runs });
  }
}
