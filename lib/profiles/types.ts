import type { JsonObject } from '../base/json.ts';
import type { ProfileName } from '../config/types.ts';
import type { ApiError, Cluster, Position, Source, StatusCause } from '../kube/api.ts';
import type { KubeObject, ObjectMeta, OwnerReference, Ref, Resource } from '../kube/objects.ts';
import type { Timing } from './timing.ts';

/** Something that goes into the target first. It is named as in the source. */
export interface Need extends Ref {
  /** Made in the target where the source cannot supply the object. The engine sets its name and namespace. */
  standIn?: () => KubeObject;
}

/** What a rule may ask while it prepares a write. A call may wait for another object's copy. */
export interface RuleContext {
  /** The source object after the user's transforms, in the source's namespace. */
  source: KubeObject;
  /**
   * The UID of the target's object for a source object, which is copied first if need be. Undefined where it is
   * not copied, or where `sourceUid` is given and the copy is of another object of that name. `ON_SHELF` where it is shelved.
   */
  uidInTarget(ref: Ref, sourceUid?: string): Promise<string | undefined>;
  /** Points an owner reference of `source` at the owner's copy. Undefined where the owner is not copied. */
  remapOwner(owner: OwnerReference): Promise<OwnerReference | undefined>;
  /** True where the source has the object and the selection leaves it out. */
  isLeftOut(ref: Ref): Promise<boolean>;
  /** Reads any object in the target, named as it is there. */
  readTarget(ref: Ref): Promise<KubeObject | undefined>;
  /** The target's objects of this resource that are not this sync's copies. */
  listForeign(): Promise<KubeObject[]>;
  /** Makes an object of the sync's own, once. Its name starts with `kube-syncer-`. It stays until `remove`. */
  ensureHelper(resource: string, object: KubeObject): Promise<void>;
}

export interface CreateContext extends RuleContext {
  /** Where the source stood when the first list began. Set where a rule has `waitsForBaseline`. */
  baseline?: Position;
  /** The copy of this very object was deleted in the target, and is being brought back. */
  lost: boolean;
  /** The copy that this one replaces, whole, where it could still be read. */
  previous?: KubeObject;
}

/** A write that an update's one body cannot stand for. */
export interface Step {
  /** Absent where the object itself must pass through another state. */
  subresource?: string;
  /** `linger` deletes the copy with a long grace period, so that it stays, terminating. */
  method: 'create' | 'replace' | 'linger';
  /** The request's body, or undefined where the live copy needs no such write. */
  body(desired: KubeObject, live: KubeObject): KubeObject | undefined;
}

/** Other copies that can make the target refuse or alter this one, although the source has them all. */
export interface Obstacle {
  resource: string;
  inSameNamespace?: boolean;
  /** Matches the target's message where such a copy made it refuse a write. */
  refused?: RegExp;
  /** True where such a copy made admission change a new object. */
  altered?(sent: KubeObject, made: KubeObject): boolean;
  /** `altered` reads only the new object's metadata. */
  showsInMetadata?: boolean;
  /** The edits, a write each, that take `other` out of the way of `desired`. The engine restores it afterwards. */
  giveWay(other: KubeObject, desired: KubeObject): Array<(other: KubeObject) => void>;
}

/** An edit that keeps a standby's copy from running. */
export interface Hold {
  apply(copy: KubeObject): void;
  /** Undoes the hold on a live copy, and says what that restores. Undefined where there was nothing to undo. */
  release(live: KubeObject): string | undefined;
}

/** For a kind whose copies can be kept inert on the shelf (lib/shelf). */
export interface Shelving {
  /** New copies are shelved. If not, shelved ones are made live. A live copy always stays live. */
  takesNew: boolean;
  /** The target's own object of that name is no conflict: the copy is shelved all the same. */
  besideForeign?: boolean;
  /** True where that object must then be deleted, because the sync stops what it relies on. */
  displaces?(live: KubeObject, context: RuleContext): Promise<boolean>;
  /** True where a target object is part of something that the sync leaves running, so a failback must leave it too. */
  servesTarget?(live: KubeObject, context: RuleContext): Promise<boolean>;
}

/**
 * All that is special about one kind under one profile. In order, an object meets:
 * `skip`, the selection, `asRunning`, `asWritten`, the user's transforms, `shape`, the namespace map, the hash, `needs`, `resolve`, and then
 * either `beforeCreate` or `steps`, `keep` and `merge`. A hook throws `Refusal` to park the object.
 */
export interface KindRule {
  /** Lists are applied in rising rank. Default 0. */
  rank?: number;
  /** The copy is of another resource. `shape` must then make a body of that kind; the engine names it. */
  copyAs?: { resource: string; name(sourceName: string): string };
  shelf?: Shelving;
  /** Why the profile does not copy this object. A copy that exists is deleted. */
  skip?(source: KubeObject): string | undefined;
  /** Why the profile copies this object only while a copied one needs it. */
  onlyIfNeeded?(source: KubeObject): string | undefined;
  /** The object as the source runs it, where that is not what it says. It leaves `object` unchanged. */
  asRunning?(object: KubeObject, source: Pick<Source, 'get'>): Promise<KubeObject>;
  /** What `asRunning` reads, and what happens where that is forbidden. */
  alsoReads?: { resource: string; without: string };
  /** The object as its author meant it, where the source holds it in another form. It leaves `source` unchanged. */
  asWritten?(source: KubeObject): KubeObject;
  /** What goes first, and comes along when unselected. The engine adds the Namespace. */
  needs?(source: KubeObject): Need[];
  /** True where an update of this copy can have no new needs. That saves a new window a read of each. */
  needsNothingMore?(live: KubeObject): boolean;
  /** Every resource that `needs` can name. */
  needsResources?: string[];
  /** Stays out when the selection leaves it out, even if a selected object needs it. */
  neverPulled?: boolean;
  /**
   * Edits `copy`: a clone of `source` whose metadata is only name, namespace, generateName, labels and annotations,
   * and which has no status. It must depend on its arguments and the config alone, because the result is hashed,
   * and only a changed hash causes a write. Status and owner references are copied if, and as, it sets them.
   * With the source's `metadata.generation`, each `observedGeneration` in the status is put in the copy's terms.
   * Annotations of its own start with `kube-syncer/`.
   */
  shape?(copy: KubeObject, source: KubeObject): void;
  /** For a kind that waits for promotion: holds, in place, an object of the target that has no source to be shaped from. */
  hold?(live: KubeObject): void;
  /** `mustRecreate` goes for an adopted object too, which is otherwise never recreated. */
  recreatesAdopted?: boolean;
  /** In a failback's target: its controller has started it, and holding that controller does not stop it. */
  isRunUnderWay?(live: KubeObject): boolean;
  /** Edits the desired copy with what depends on the target, such as UIDs. It runs before each create or update. */
  resolve?(desired: KubeObject, context: RuleContext): Promise<void>;
  /** Edits the body of a POST. `keep` or `merge` must then preserve the edit in updates. */
  beforeCreate?(body: KubeObject, context: CreateContext): Promise<void> | void;
  /** The target refused the POST. True where it is worth sending again, after any edit to `body`. */
  afterRefusal?(body: KubeObject, error: ApiError, context: CreateContext): Promise<boolean> | boolean;
  obstacles?: Obstacle[];
  /** True where this POST must wait until the first lists are in. */
  waitsForBaseline?(body: KubeObject): boolean;
  /** Such POSTs are then sent in rising order of this number. Those below zero are all in before any other is sent. */
  turnOf?(source: ObjectMeta): number;
  /** True where later creates of this resource must not overtake this change. */
  goesAhead?(source: KubeObject): boolean;
  /** More shaping, which costs a write and so is done only where the target has objects of `resource`. */
  beside?: {
    resource: string;
    concerns(source: KubeObject): boolean;
    shape(copy: KubeObject, source: KubeObject): void;
  };
  /** True where an update must follow the POST. By default, where there is a status to write. */
  needsFollowUp?(desired: KubeObject): boolean;
  /** Run in order before an update's main write. */
  steps?: Step[];
  /**
   * JSON Pointers (`*` for every item or key) to fields whose live value, or absence, an update keeps.
   * Fields that the target's admission or allocators added, and others' labels and annotations, are kept anyway.
   */
  keep?: string[];
  /** The last word on an update's body. `next` is `desired` merged onto `live`. */
  merge?(next: KubeObject, live: KubeObject, desired: KubeObject): void;
  /** The status to write, where `desired` has one. By default, the desired one, whole. */
  mergeStatus?(desired: JsonObject, live: KubeObject): JsonObject;
  /** The target found this status invalid. Another way to say the same, for a server of another version. */
  afterStatusRefusal?(status: JsonObject): JsonObject | undefined;
  /** What the copies go without where the sync may not write their status. Absent: such a copy is parked. */
  withoutStatus?: string;
  /** True where `resolve` found something to write although the source has not changed. */
  isStale?(desired: KubeObject, live: KubeObject): boolean;
  /** True where no update can turn `live` into `desired`, and recreating it loses nothing. */
  mustRecreate?(desired: KubeObject, live: KubeObject): boolean;
  /** True where this cause of a 422 names an immutable field, and recreating loses nothing. All causes must. */
  recreatesFor?(cause: StatusCause): boolean;
  /** The same, for a refused update that only the bodies can explain. */
  recreatesAfter?(error: ApiError, desired: KubeObject, live: KubeObject): boolean;
  /** True where nothing stands behind this copy yet, so the guard need not hold its recreation. */
  holdsNothing?(live: KubeObject): boolean;
  /** The source has a new object under the name. Default `recreate`; `update` falls back on `recreatesFor`. */
  onNewUid?: 'recreate' | 'update';
  /**
   * Source objects whose copies depend on this one, and so are checked again whenever it is written or deleted.
   * Those of `needsResources` come along when unselected.
   */
  dependents?(source: KubeObject): Ref[];
  /** True where a target object that the sync did not make is no conflict: it stays unowned, and meets needs. */
  isShared?(live: KubeObject): boolean;
  /** True where a controller in the target made this object for one of the sync's copies. It becomes the copy. */
  wasMadeForCopy?(live: KubeObject, context: RuleContext): Promise<boolean>;
  /** The body of the one permitted write to a shared object, or undefined where none is needed. */
  amendShared?(desired: KubeObject, live: KubeObject): KubeObject | undefined;
  /** The source's fields that a shared object lacks. Under `onConflict: adopt`, one that lacks any is adopted. */
  lacking?(desired: KubeObject, live: KubeObject): string[];
  /** What has undone a hold on this live copy, if anything has. */
  brokenHold?(live: KubeObject): string | undefined;
  /** Why the target's own controllers have made the copies useless, judged from a page of them. */
  diagnose?(copies: KubeObject[]): string | undefined;
  /** What to add to the sums in the state for an object that left the source. `last` is its body in the DELETED event. */
  tally?(
    copy: KubeObject | undefined,
    baseline: Position | undefined,
    last?: KubeObject,
  ): Partial<Record<string, number>>;
  /** It needs `restoresCopies`. */
  timing?: Timing;
  /** Its copy stays while an outlasting copy needs it, and so do those that `with` names. */
  canBeKept?: { with?(copy: KubeObject): Ref[] };
  /** Watch the copies for deletion and bring them back, even where the profile leaves drift. */
  restoresCopies?: boolean;
  /** Copies of `resource` whose `field` names this one. When it is deleted for good, some come back as if lost. */
  strands?: { resource: string; field: string; comesBack(copy: KubeObject, name: string): boolean };
  /** Its values are secret, so no message or diff may show them. */
  isSecret?: boolean;
  /** Deleting it deletes other objects: a Namespace's contents, or the objects of the resource that it names. */
  contains?: 'namespace' | 'resource';
  /** Ends a deletion that removing `metadata.finalizers` does not. Used where the profile finishes deletes. */
  finalize?: Step;
}

export interface Profile {
  name: ProfileName;
  /** Whether `default` in `resources` covers this resource. */
  isDefault(resource: Resource): boolean;
  /** Why this resource cannot be copied even when it is named. */
  refuses?(resource: Resource): string | undefined;
  rule(resource: Resource): KindRule;
  /** A target object that every cluster makes for itself, or an Event. It never holds up a Namespace's delete. */
  isClusterMade(resource: Resource, metadata: ObjectMeta): boolean;
  /** Watch every copy, and undo changes and deletes made in the target. */
  repairsDrift: boolean;
  /** Delete at once and remove finalizers, because the target has no kubelets or controllers to wait for. */
  finishesDeletes: boolean;
  /** Any copy may hold its owner's UID, so making one anew calls for an audit. */
  remapsOwners: boolean;
  /** Stop until `resync` on a restored source or a new target, rather than follow it. */
  stopsOnDiscontinuity: boolean;
  /** Its copies are held until `promote` makes them the target's own. */
  isPromotable?: boolean;
  /** A kubelet would run its copies of Pods, so the target must have none. */
  copiesPods?: boolean;
  /** The target has nothing of its own for a copy to use, so a kind that a dump lacks is worth a note. */
  notesLackingKinds?: boolean;
  /** Its copies may be the last there are, so the guard holds every delete that a changed config causes. */
  holdsConfigDeletes?: boolean;
  /** Raised when a release copies the same objects differently, so that the first window after it audits them. */
  revision?: number;
  /** Runs before the first write to a target, and returns notes. */
  checkTarget?(target: Cluster, served: Resource[]): Promise<string[]>;
}
