import { MAX_DEPTH } from './limits.ts';

const ITEMS = Buffer.from('"items":[');
const [QUOTE, BACKSLASH, COMMA] = Buffer.from('"\\,');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('{}[]');

export interface SplitList {
  /** The list with `"items":[]`. */
  envelope: Buffer;
  items: Buffer[];
}

/**
 * Cuts a list's JSON into its items without parsing them. It checks only their brackets, so each has still to be
 * parsed. Undefined for whatever is not printed as Kubernetes prints a list, or nests too deeply.
 */
export function splitList(bytes: Buffer): SplitList | undefined {
  const first = startOfItems(bytes);
  if (first < 0) return undefined;
  const items: Buffer[] = [];
  let at = first;
  while (bytes[at] !== CLOSE_ARRAY) {
    if (items.length > 0 && bytes[at++] !== COMMA) return undefined;
    const end = bytes[at] === OPEN_OBJECT ? endOfNested(bytes, at) : -1;
    if (end < 0) return undefined;
    items.push(bytes.subarray(at, end));
    at = end;
  }
  return { envelope: Buffer.concat([bytes.subarray(0, first), bytes.subarray(at)]), items };
}

function startOfItems(bytes: Buffer): number {
  for (let at = bytes[0] === OPEN_OBJECT ? 1 : -1; at > 0 && at < bytes.length; ) {
    const byte = bytes[at];
    if (byte === QUOTE && ITEMS.equals(bytes.subarray(at, at + ITEMS.length))) return at + ITEMS.length;
    if (byte === QUOTE) at = endOfString(bytes, at);
    else at = byte === OPEN_OBJECT || byte === OPEN_ARRAY ? endOfNested(bytes, at) : at + 1;
  }
  return -1;
}

function endOfString(bytes: Buffer, start: number): number {
  let at = start + 1;
  while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at + 1;
}

function endOfNested(bytes: Buffer, start: number): number {
  for (let at = start, depth = 0; at < bytes.length; ) {
    const byte = bytes[at];
    at = byte === QUOTE ? endOfString(bytes, at) : at + 1;
    if ((byte === OPEN_OBJECT || byte === OPEN_ARRAY) && ++depth > MAX_DEPTH) break;
    if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 0) return at;
  }
  return -1;
}
