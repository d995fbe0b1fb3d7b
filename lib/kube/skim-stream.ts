// The few fields of Kubernetes' protobuf encoding that tell whether a watch event is about a deletion. Encoding an
// event as JSON costs a server a fifteenth of what the create cost it; this costs next to nothing.
import { NeedsWholeEvents, type WatchEvent } from './api.ts';
import { MAX_EVENT_BYTES } from './limits.ts';
import type { KubeObject } from './objects.ts';
import { METADATA, Span } from './protobuf.ts';

const LENGTH_BYTES = 4;
const WATCH_EVENT = { type: 1, object: 2 };
const RAW_EXTENSION = { raw: 1 };
const SKIMMED = new Set<string | undefined>(['ADDED', 'MODIFIED', 'BOOKMARK']);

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
      const resourceVersion = versionOfLiving(new Span(bytes, at + LENGTH_BYTES, end));
      if (!resourceVersion) throw new NeedsWholeEvents();
      yield { type: 'BOOKMARK', object: { apiVersion, kind, metadata: { name: '', resourceVersion } }, bytes: 0 };
      at = end;
    }
    rest = at < bytes.length ? bytes.subarray(at) : undefined;
  }
  if (rest) throw new NeedsWholeEvents();
}

function versionOfLiving(event: Span): string | undefined {
  if (!SKIMMED.has(event.field(WATCH_EVENT.type)?.text())) return undefined;
  const metadata = event.field(WATCH_EVENT.object)?.field(RAW_EXTENSION.raw)?.metadata();
  if (metadata?.field(METADATA.deletionTimestamp)) return undefined;
  return metadata?.field(METADATA.resourceVersion)?.text();
}
