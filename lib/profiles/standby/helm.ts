import { gunzipSync, gzipSync } from 'node:zlib';
import { isJsonObject, parseJson, stringifyJson } from '../../base/json.ts';
import { mapStrings } from '../../base/pointer.ts';
import type { KubeObject } from '../../kube/objects.ts';

// Helm keeps a release's namespace inside its record, and renders the next upgrade for that one.

const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const RELEASE_TYPE = 'helm.sh/release.v1';
const NAMESPACE_LINE = /^([ \t-]*namespace:[ \t]*["']?)([a-z0-9-]+)(?=["']?[ \t]*$)/gm;
const MOST_RELEASE_BYTES = 64 * 1024 * 1024;

export const isOfRelease = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[RELEASE_NAMESPACE] !== undefined;

/** Has a Helm release, and an object of one, follow the namespaces that a sync has renamed. It edits in place. */
export function moveRelease(object: KubeObject, rename: (namespace: string) => string): void {
  mapStrings(object.metadata, ['annotations', RELEASE_NAMESPACE], rename);
  if (object.kind !== 'Secret' || object.type !== RELEASE_TYPE || object.immutable) return;
  mapStrings(object, ['data', 'release'], (encoded) => {
    const release = decode(encoded);
    const before = stringifyJson(release);
    const inManifest = (text: string): string => text.replace(NAMESPACE_LINE, (_, key, name) => key + rename(name));
    mapStrings(release, ['namespace'], rename);
    mapStrings(release, ['manifest'], inManifest);
    mapStrings(release, ['hooks', '*', 'manifest'], inManifest);
    const after = stringifyJson(release);
    return after === before ? encoded : btoa(gzipSync(after).toString('base64'));
  });
}

/** Undefined for what Helm could not read either, such as a redacted record. */
function decode(encoded: string): unknown {
  try {
    const bytes = gunzipSync(Buffer.from(atob(encoded), 'base64'), { maxOutputLength: MOST_RELEASE_BYTES });
    const release = parseJson(bytes.toString());
    return isJsonObject(release) ? release : undefined;
  } catch {
    return undefined;
  }
}
