const MIB = 2 ** 20;

/** All that one file, folder or URL holds, after decompression. It is parsed in memory. */
export const MAX_SNAPSHOT_BYTES = 256 * MIB;
/** One line of a recording. An API server takes no body over 3 MiB, and escapes can multiply that. */
export const MAX_LINE_LENGTH = 16 * MIB;
/** How far a recording may expand, once it is past `MAX_SNAPSHOT_BYTES`. Real ones expand about 30 times. */
export const MAX_EXPANSION = 500;
export const MAX_DEPTH = 200;

export function mebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}

export function isTooDeep(value: unknown, room = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (room === 0) return true;
  if (Array.isArray(value)) {
    for (const item of value) if (isTooDeep(item, room - 1)) return true;
  } else {
    for (const key in value) if (isTooDeep((value as Record<string, unknown>)[key], room - 1)) return true;
  }
  return false;
}

export function isGzip(start: Uint8Array): boolean {
  return start[0] === 0x1f && start[1] === 0x8b;
}
