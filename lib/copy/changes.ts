import { cloneJson, equalJson, getField, isJsonObject } from '../base/json.ts';
import { HIDDEN } from '../base/secrets.ts';
import type { KubeObject } from '../kube/objects.ts';
import { MANAGERS, ORIGIN, STAMP } from './stamp.ts';

/** One field that a write changes. A side is absent where the field is. Secret values read `(hidden)`. */
export interface FieldChange {
  path: string;
  from?: unknown;
  to?: unknown;
}

/** The fields in which two versions of a copy differ, without bookkeeping. */
export function fieldChanges(from: KubeObject, to: KubeObject, isSecret: boolean): FieldChange[] {
  const changes = [...differences(content(from), content(to), '')];
  // Most edits change who manages what, so that is news only on its own.
  if (changes.length === 0 && from.metadata.annotations?.[MANAGERS] !== to.metadata.annotations?.[MANAGERS])
    return [{ path: `metadata.annotations["${MANAGERS}"]`, to: '(written)' }];
  // A Secret's annotations may hold its values too, as kubectl's last-applied one does.
  const hides = ({ path }: FieldChange): boolean => isSecret && !/^(type|immutable|metadata\.labels)\b/.test(path);
  const hide = (value: unknown): string | undefined => (value === undefined ? undefined : HIDDEN);
  return changes.map((change) =>
    hides(change) ? { ...change, from: hide(change.from), to: hide(change.to) } : change,
  );
}

/** The same, without the old values that redaction removes: a copy may be from before it was turned on. */
export function redactedFieldChanges(
  from: KubeObject,
  to: KubeObject,
  isSecret: boolean,
  redact: (object: KubeObject) => KubeObject,
): FieldChange[] {
  const harmless = new Map(fieldChanges(redact(cloneJson(from)), to, isSecret).map(({ path, from }) => [path, from]));
  return fieldChanges(from, to, isSecret).map((change) =>
    equalJson(change.from, harmless.get(change.path)) ? change : { ...change, from: HIDDEN },
  );
}

function content({ metadata, ...rest }: KubeObject): object {
  const { [STAMP]: _stamp, [ORIGIN]: _origin, [MANAGERS]: _managers, ...annotations } = metadata.annotations ?? {};
  return { metadata: { labels: metadata.labels, annotations, ownerReferences: metadata.ownerReferences }, ...rest };
}

function* differences(from: unknown, to: unknown, path: string): Generator<FieldChange> {
  if (equalJson(from, to)) return;
  const [before, after] = [from ?? {}, to ?? {}];
  if (isJsonObject(before) && isJsonObject(after) && !equalJson(before, after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const step = /^[\w-]+$/.test(key) ? `${path && '.'}${key}` : `[${JSON.stringify(key)}]`;
      yield* differences(getField(before, key), getField(after, key), path + step);
    }
  } else if (Array.isArray(from) && Array.isArray(to)) {
    for (let i = 0; i < Math.max(from.length, to.length); i++) yield* differences(from[i], to[i], `${path}[${i}]`);
  } else {
    yield { path, from, to };
  }
}
