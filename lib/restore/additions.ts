import { cloneJson, equalJson, getField, isJsonObject, type JsonObject, setField } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isCustom } from '../kube/resource-names.ts';
import type { FieldStep } from '../profiles/common/managers.ts';
import { mergeKeyOf, STRING_MAPS } from '../profiles/standby/manifests.ts';
import type { Found } from './manifests.ts';

/** Something that a later version of an object has and a manifest lacks, and that applying the manifest would leave. */
export interface Addition {
  path: FieldStep[];
  /**
   * - `field`: of a built-in structure, where a null always means "absent".
   * - `rival`: such a field that may have taken another's place, as a probe's `exec` does that of `httpGet`.
   * - `key`: of a map or a custom object, where a create or a server-side apply may store a null.
   * - `item`: of a list that kubectl merges.
   * - `ambiguous`: what no manifest can single out, such as port 53 over UDP beside port 53 over TCP, or one finalizer.
   */
  is: 'field' | 'rival' | 'key' | 'item' | 'ambiguous';
}

export function additionsTo({ resource, object }: Found, later: KubeObject): Addition[] {
  function* inMap(before: JsonObject, after: JsonObject, path: FieldStep[]): Generator<Addition> {
    const hasLost = Object.keys(before).some((name) => !Object.hasOwn(after, name));
    const hasKeys = isCustom(resource) || STRING_MAPS.includes(path.at(-1) as string);
    const sortOf = (value: unknown): Addition['is'] =>
      hasKeys ? 'key' : hasLost && !Array.isArray(value) ? 'rival' : 'field';
    for (const [name, value] of Object.entries(after)) {
      // A map is emptied key by key, since it may also have keys that no manifest shows, such as controllers' annotations.
      const old = getField(before, name) ?? (isMapOfItsOwn(name, path) ? {} : undefined);
      const inner = [...path, name];
      if (inner.join() === 'metadata,finalizers') {
        const isNew = (finalizer: string): boolean => !object.metadata.finalizers?.includes(finalizer);
        if (later.metadata.finalizers?.some(isNew)) yield { path: inner, is: 'ambiguous' };
      } else if (old === undefined && value !== null) yield { path: inner, is: sortOf(value) };
      else if (isJsonObject(old) && isJsonObject(value)) yield* inMap(old, value, inner);
      else if (Array.isArray(old) && Array.isArray(value)) yield* inList(old, value, inner);
    }
  }
  function* inList(before: JsonObject[], after: JsonObject[], path: FieldStep[]): Generator<Addition> {
    const key = mergeKeyOf(resource, path.at(-1) as string);
    if (!key) return;
    for (const id of new Set(after.map((item) => item[key]))) {
      const having = (items: JsonObject[]): JsonObject[] => items.filter((item) => item[key] === id);
      const [old, present, inner] = [having(before), having(after), [...path, { [key]: id }]];
      if (old.length === 0) yield { path: inner, is: 'item' };
      else if (old.length + present.length === 2) yield* inMap(old[0] as JsonObject, present[0] as JsonObject, inner);
      else if (!equalJson(old, present)) yield { path: inner, is: 'ambiguous' };
    }
  }
  return [...inMap(object, later, [])];
}

const isMapOfItsOwn = (name: string, path: FieldStep[]): boolean =>
  STRING_MAPS.includes(name) && (path.length === 0 || path.at(-1) === 'metadata');

/** As in `spec.containers[app].env[DEBUG]`. */
export function pathText({ path }: Addition): string {
  return path
    .map((step) => (typeof step === 'string' ? `.${step}` : `[${Object.values(step)}]`))
    .join('')
    .slice(1);
}

/**
 * `kubectl apply` drops this from its patch, but keeps it in its record of what it applied. So it changes nothing, and
 * the next apply removes whatever it marked. No single apply can remove an item that is not in that record.
 */
export const FOR_NEXT_APPLY = { $patch: 'delete' };

/** A copy of the manifest with `mark` in the place of each addition. A null removes it at once. */
export function marked(manifest: KubeObject, additions: Addition[], mark: typeof FOR_NEXT_APPLY | null): KubeObject {
  const result = cloneJson(manifest);
  for (const { path } of additions) {
    const parent = path.slice(0, -1).reduce<unknown>(enter, result);
    const last = path.at(-1) as FieldStep;
    if (typeof last !== 'string') (parent as JsonObject[]).push({ ...last, ...mark });
    // kubectl takes only strings for an object's annotations, and 1.29 drops them all for one that is not.
    else setField(parent as JsonObject, last, parent === result.metadata.annotations ? '' : mark);
  }
  return result;
}

function enter(value: unknown, step: FieldStep): unknown {
  if (typeof step !== 'string')
    return (value as JsonObject[]).find((item) => Object.entries(step).every(([key, id]) => item[key] === id));
  const parent = value as JsonObject;
  if (!getField(parent, step)) setField(parent, step, {});
  return getField(parent, step);
}
