const BLOCK_BYTES = 512;
/** A block begins with the number of the next one, in its text or in the list of free blocks. */
const LINK_BYTES = 4;
const ROOM = BLOCK_BYTES - LINK_BYTES;
const BLOCKS_IN_SLAB = 512;
const NONE = -1;

// Texts pass through here on their way in and out. A larger one gets a buffer of its own.
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

/** Where a text lies. It means nothing once the text has been freed. */
export interface Stored {
  block: number;
  bytes: number;
}

/**
 * Texts outside the JavaScript heap, where a replaced one would stay as garbage until a full collection. All blocks
 * have one size, so any text can use what another has freed, and the pool is never larger than the most it has held.
 */
export class TextPool {
  readonly #slabs: Buffer[] = [];
  #everUsed = 0;
  #firstFree = NONE;

  store(text: string): Stored {
    const buffer = 3 * text.length <= scratch.length ? scratch : Buffer.allocUnsafe(Buffer.byteLength(text));
    const bytes = buffer.write(text);
    let next = NONE;
    // From the end, so that each block's successor is known.
    for (let from = Math.floor((bytes - 1) / ROOM) * ROOM; from >= 0; from -= ROOM) {
      const block = this.#take();
      this.#link(block, next);
      buffer.copy(this.#slabOf(block), offsetOf(block) + LINK_BYTES, from, Math.min(from + ROOM, bytes));
      next = block;
    }
    return { block: next, bytes };
  }

  read({ block, bytes }: Stored): string {
    const buffer = bytes <= scratch.length ? scratch : Buffer.allocUnsafe(bytes);
    for (let at = block, to = 0; at !== NONE; at = this.#after(at), to += ROOM) {
      this.#slabOf(at).copy(buffer, to, offsetOf(at) + LINK_BYTES, offsetOf(at) + BLOCK_BYTES);
    }
    return buffer.toString('utf8', 0, bytes);
  }

  free({ block }: Stored): void {
    for (let at = block; at !== NONE; ) {
      const next = this.#after(at);
      this.#link(at, this.#firstFree);
      this.#firstFree = at;
      at = next;
    }
  }

  #take(): number {
    const block = this.#firstFree;
    if (block !== NONE) {
      this.#firstFree = this.#after(block);
      return block;
    }
    if (this.#everUsed % BLOCKS_IN_SLAB === 0) this.#slabs.push(Buffer.allocUnsafeSlow(BLOCKS_IN_SLAB * BLOCK_BYTES));
    return this.#everUsed++;
  }

  #after(block: number): number {
    return this.#slabOf(block).readInt32LE(offsetOf(block));
  }

  #link(block: number, next: number): void {
    this.#slabOf(block).writeInt32LE(next, offsetOf(block));
  }

  #slabOf(block: number): Buffer {
    return this.#slabs[Math.floor(block / BLOCKS_IN_SLAB)] as Buffer;
  }
}

function offsetOf(block: number): number {
  return (block % BLOCKS_IN_SLAB) * BLOCK_BYTES;
}
