// The few fields of Kubernetes' protobuf encoding that tell whether a watch event is about a deletion. Encoding an
// event as JSON costs a server a fifteenth of what the create cost it; this costs next to nothing.
import { NeedsWholeEvents, type WatchEvent } from './api.ts';
import { MAX_EVENT_BYTES } from './limits.ts';
import type { KubeObject } from './objects.ts';

export const PROTOBUF = 'application/vnd.kubernetes.protobuf';

const LENGTH_BYTES = 4;
const MAGIC_BYTES = 4;
const WATCH_EVENT = { type: 1, object: 2 };
const RAW_EXTENSION = { raw: 1 };
const UNKNOWN = { raw: 2 };
const PARTIAL_OBJECT = { metadata: 1 };
const METADATA = { resourceVersion: 6, deletionTimestamp: 9 };
const SKIMMED = new Set(['ADDED', 'MODIFIED', 'BOOKMARK']);

/** Turns a metadata-only protobuf watch into bookmarks. At a deletion, an error or anything odd, it gives up. */
export async function* skimWatchStream(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  { apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>,
): AsyncGenerator<WatchEvent> {
  let rest: Buffer | undefined;
  for await (const chunk of chunks) {
    const bytes = rest ? Buffer.concat([rest, chunk]) : chunk;
    let at = 0;
    while (at + LENGTH_BYTES <= bytes.length) {
      const length = bytes.readUInt32BE(at);
      if (length > MAX_EVENT_BYTES) throw new NeedsWholeEvents();
      const end = at + LENGTH_BYTES + length;
      if (end > bytes.length) break;
      const resourceVersion = versionOfLiving(bytes.subarray(at + LENGTH_BYTES, end));
      if (!resourceVersion) throw new NeedsWholeEvents();
      yield { type: 'BOOKMARK', object: { apiVersion, kind, metadata: { name: '', resourceVersion } }, bytes: 0 };
      at = end;
    }
    rest = at < bytes.length ? bytes.subarray(at) : undefined;
  }
  if (rest) throw new NeedsWholeEvents();
}

function versionOfLiving(event: Buffer): string | undefined {
  if (!SKIMMED.has(String(field(event, WATCH_EVENT.type)))) return undefined;
  const wrapped = field(field(event, WATCH_EVENT.object), RAW_EXTENSION.raw);
  const metadata = field(field(wrapped?.subarray(MAGIC_BYTES), UNKNOWN.raw), PARTIAL_OBJECT.metadata);
  if (field(metadata, METADATA.deletionTimestamp)) return undefined;
  return field(metadata, METADATA.resourceVersion)?.toString();
}

/** A length-delimited field's bytes. These messages hold only that wire type and integers. */
function field(message: Buffer | undefined, number: number): Buffer | undefined {
  if (!message) return undefined;
  let at = 0;
  const integer = (): number => {
    let value = 0;
    for (let scale = 1; at < message.length; scale *= 128) {
      const byte = message[at++] as number;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new NeedsWholeEvents();
  };
  while (at < message.length) {
    const tag = integer();
    const value = integer();
    if (tag % 8 === 0) continue;
    if (tag % 8 !== 2 || !(at + value <= message.length)) throw new NeedsWholeEvents();
    if (tag === number * 8 + 2) return message.subarray(at, at + value);
    at += value;
  }
  return undefined;
}
