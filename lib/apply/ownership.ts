import { equalJson } from '../base/json.ts';
import type { SyncConfig } from '../config/types.ts';
import {
  type Maker,
  PROMOTED_LABEL,
  partLabel,
  readAnyStamp,
  readStamp,
  type Stamp,
  SYNC_LABEL,
  tagOf,
  UNFINISHED,
  writeStamp,
} from '../copy/stamp.ts';
import { compareVersions, type KubeObject, type ObjectMeta, type Resource } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import { selectionOf } from '../plan/earlier-copies.ts';
import { namesake, promoted } from '../plan/halt.ts';
import { identityOf, stampedSourceId } from '../plan/identity.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Channel } from './channel.ts';
import { Deferred } from './failures.ts';
import type { PromotedParts } from './parts.ts';

export type NewStamp = Omit<Stamp, 'sourceId' | 'origin'>;

/** Tells this sync's copies from everything else in the target. */
export class Ownership {
  /** The sync's name. */
  readonly sync: string;
  /** What this sync's stamps say of it. */
  readonly maker: Maker;
  private readonly partLabel: string;
  private readonly sourceId: string;
  private readonly formerSourceIds: string[];
  /** The target, as another sync's stamps would name it: by its UID or, where that sync may not read it, its address. */
  private readonly targetTags: string[];
  private readonly selections: string[];
  private readonly unproven: string[];

  constructor(
    sync: SyncConfig,
    target: { endpoint: string },
    checkpoint: Checkpoint,
    readonly parts: PromotedParts,
  ) {
    const { sourceId = '', targetId = '', formerSourceIds = [], selections = [], unproven = [] } = checkpoint;
    this.sync = sync.name;
    this.partLabel = partLabel(sync.name);
    this.maker = { profile: sync.profile, selection: selectionOf(sync), via: [] };
    this.sourceId = stampedSourceId(sourceId);
    this.formerSourceIds = formerSourceIds.map(stampedSourceId);
    const byAddress = identityOf(target, undefined, undefined, 'target');
    this.targetTags = [targetId, byAddress].map((id) => tagOf(stampedSourceId(id)));
    this.selections = selections;
    this.unproven = unproven;
  }

  /** The object's stamp, if it is ours. It throws `Halt` on meeting the mark of a whole promotion. */
  stampOf(resource: Resource, metadata: ObjectMeta): Stamp | undefined {
    const { labels, namespace, name } = metadata;
    if (labels?.[this.partLabel] === this.sync) {
      // A forced promotion leaves no trace in the state. An operator may hand the label down into another namespace.
      const part = resource.id === NAMESPACES ? name : namespace;
      if (part && !metadata.ownerReferences?.some(({ controller }) => controller)) this.parts.add(part);
      return undefined;
    }
    if (labels?.[PROMOTED_LABEL] === this.sync) throw promoted();
    const stamp = readStamp(this.sync, resource.id, metadata);
    if (!stamp || stamp.sourceId === this.sourceId) return stamp;
    // A former source's versions mean nothing here, and its copies need a new stamp whatever their content.
    return this.formerSourceIds.includes(stamp.sourceId) ? { ...stamp, version: '', hash: UNFINISHED } : undefined;
  }

  stamp(resource: Resource, metadata: ObjectMeta, stamp: NewStamp, origin: Stamp['origin']): void {
    writeStamp(this.sync, resource.id, metadata, { ...stamp, origin, sourceId: this.sourceId });
  }

  /** The stamp of a copy that this sync could have made under another name: of the same source, in the same profile. */
  stampBeforeRename(resource: Resource, metadata: ObjectMeta): Stamp | undefined {
    const stamp = readAnyStamp(resource.id, metadata);
    const isAlike = stamp?.sourceId === this.sourceId && (stamp.maker ?? this.maker).profile === this.maker.profile;
    return isAlike ? { ...stamp, hash: UNFINISHED } : undefined;
  }

  /** The clusters that a source object has been copied through. Undefined where the target is among them. */
  routeOf(resource: Resource, metadata: ObjectMeta): string[] | undefined {
    const stamp = readAnyStamp(resource.id, metadata);
    const route = stamp ? [tagOf(stamp.sourceId), ...(stamp.maker?.via ?? [])] : [];
    return route.some((tag) => this.targetTags.includes(tag)) ? undefined : route;
  }

  // A sync without state may find copies that bear its name and another selection. They are its own if only the state
  // was lost, and then its first lists agree with them. Otherwise they are a namesake's, and the two would fight.

  /** Forbids a create until the found copies prove to be this sync's: `Halt` if they may be a namesake's, else `Deferred`. */
  checkCreate(channel: Channel): void {
    if (!this.isUnproven(channel)) return;
    const hasSeenOtherSelection = this.selections.length > 1;
    throw hasSeenOtherSelection ? namesake(this.sync) : new Deferred();
  }

  /** Throws `Halt` where a copy that the selection leaves out may be one that a namesake selects. */
  checkDeselect(channel: Channel, { maker, version }: Stamp, copy: ObjectMeta, source: KubeObject | undefined): void {
    // Where the stamp names no selection, new labels on the source object may be why it is left out now.
    const isEdited =
      !maker &&
      compareVersions(source?.metadata.resourceVersion, version) > 0 &&
      !equalJson({ ...source?.metadata.labels, [SYNC_LABEL]: this.sync }, copy.labels);
    const isUnknown = maker && !this.selections.includes(maker.selection);
    if (isUnknown || (this.isUnproven(channel) && !isEdited)) throw namesake(this.sync);
  }

  isUnproven({ id, lists }: Channel): boolean {
    return !lists.hasFirst && this.unproven.includes(id);
  }
}
