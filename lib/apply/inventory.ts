import { isGoing } from '../copy/lingering.ts';
import type { Stamp } from '../copy/stamp.ts';
import type { Key, ObjectMeta } from '../kube/objects.ts';
import { isOnShelf } from '../shelf/view.ts';

/** What this window has learnt of one key. It is a cache: the target's stamps are the record. */
export class InventoryEntry {
  /** The target has been looked at, so a missing `uid` means that nothing is there. */
  checked = false;
  uid: string | undefined = undefined;
  version: string | undefined = undefined;
  terminating = false;
  isShelved = false;
  /** These three come from the stamp. `hash` is set exactly where the object is ours. */
  hash: string | undefined = undefined;
  sourceUid: string | undefined = undefined;
  standIn = false;
  /** Where the target's own object is used in place of a copy, the hash that the copy would have had. */
  servesHash: string | undefined = undefined;
  /** The newest source version that was handled. An older body is never written. */
  seen: string | undefined = undefined;
  /** The source lacked it at the last read, so any body still on its way is out of date. */
  gone = false;
  /** The source has it, and the selection leaves it out. */
  leftOut = false;
  /** The target's own object has had its turn as something that a copy needs. */
  wasOffered = false;
  /** Its create is put off until the first lists are in. */
  deferred = false;
  /** Its place in the order of such creates, where its rule has one. */
  turn: number | undefined = undefined;
  /** How many reloads had begun when this key was last seen in the target. A reload keeps what is newer. */
  load = 0;
  /** The last list of the source that covered it. */
  listed = 0;
}

/** One resource's objects in the target, by their keys in the source. */
export class Inventory {
  private readonly entries = new Map<Key, InventoryEntry>();
  private load = 0;
  private isLoading = false;
  /** The whole target has been listed, so a key without an entry has no copy. */
  isComplete = false;

  peek(key: Key): InventoryEntry | undefined {
    return this.entries.get(key);
  }

  get(key: Key): InventoryEntry {
    let known = this.entries.get(key);
    if (!known) {
      known = new InventoryEntry();
      known.checked = this.isComplete;
      this.entries.set(key, known);
    }
    return known;
  }

  all(): IterableIterator<[Key, InventoryEntry]> {
    return this.entries.entries();
  }

  /** Records what a read or write of the target has just shown. `stamp` is given where the object is ours. */
  observe(key: Key, metadata: ObjectMeta | undefined, stamp?: Pick<Stamp, 'hash' | 'uid' | 'standIn'>): void {
    const known = this.get(key);
    if (known.uid !== metadata?.uid) known.servesHash = undefined;
    known.checked = true;
    known.load = this.load;
    known.uid = metadata?.uid;
    known.version = metadata?.resourceVersion;
    known.terminating = metadata !== undefined && isGoing(metadata);
    known.isShelved = metadata !== undefined && isOnShelf(metadata);
    known.hash = stamp?.hash;
    known.sourceUid = stamp?.uid;
    known.standIn = stamp?.standIn ?? false;
  }

  /** Drops the entry of a key that neither cluster has, so that memory follows the live objects. */
  forget(key: Key): void {
    if (!this.isLoading) this.entries.delete(key);
  }

  /** Replaces what is known of the target with a list, except where a read or write since has shown more. */
  async reload(list: (found: Inventory['observe']) => Promise<void>): Promise<void> {
    const load = ++this.load;
    this.isLoading = true;
    try {
      await list((key, metadata, stamp) => {
        if (this.entries.get(key)?.load !== load) this.observe(key, metadata, stamp);
      });
    } finally {
      this.isLoading = false;
    }
    for (const [key, known] of this.entries) if (known.load !== load) this.observe(key, undefined);
    this.isComplete = true;
  }
}
