export interface Stored {
  value: string;
  /** Names this write. The writer picks it, and never uses it again. */
  token: string;
  /** How the record came to differ from what was stored, where the store can tell. */
  damage?: string;
}

/** A compare-and-swap store of small text records. Reads are consistent. A store that is down throws. */
export interface Store {
  /** The folder, table or namespace, for messages. */
  readonly location: string;
  get(key: string): Promise<Stored | undefined>;
  /**
   * Stores `next` if the record's token is `expected` (undefined: if there is no record), and says whether it did.
   * A record that already has `next.token` counts as stored: the reply to an earlier try was lost.
   */
  put(key: string, next: Stored, expected: string | undefined): Promise<boolean>;
  /** Removes the record if its token is `expected`. True if the record is gone afterwards. */
  delete(key: string, expected: string): Promise<boolean>;
  /** The kilobytes of this record that have been written and paid for so far, where a store charges by size. */
  billedKb?(key: string): number;
  close(): void;
}
