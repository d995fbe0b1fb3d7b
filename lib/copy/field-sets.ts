import { equalJson, getField, isJsonObject, type JsonObject, tryParseJson } from '../base/json.ts';

// A `fieldsV1` of managedFields is a tree whose keys are `f:FIELD`, `k:KEYS` for an item of a keyed list, or `v:VALUE`
// for an item of a set. A node is itself in the set where it is empty or has the key `.`.

export type FieldSet = JsonObject;

const SELF = '.';

const isMember = (node: FieldSet): boolean => SELF in node || Object.keys(node).length === 0;

/** The node with these children, or undefined where it stands for nothing any more. */
function rebuild(
  node: FieldSet,
  keepsSelf: boolean,
  childOf: (step: string, child: FieldSet) => FieldSet | undefined,
): FieldSet | undefined {
  const children = Object.entries(node).flatMap(([step, child]) => {
    const kept = step !== SELF && isJsonObject(child) && childOf(step, child);
    return kept ? [[step, kept] as const] : [];
  });
  if (children.length === 0) return keepsSelf ? {} : undefined;
  return Object.fromEntries(keepsSelf ? [[SELF, {}], ...children] : children);
}

/** The fields of `set` that `value` has. Undefined where it has none. */
export function presentIn(set: FieldSet, value: unknown): FieldSet | undefined {
  if (value === undefined) return undefined;
  return rebuild(set, isMember(set), (step, child) => presentIn(child, follow(value, step)));
}

/** The fields of `set` that `other` lacks. Undefined where there are none. */
export function without(set: FieldSet, other: unknown): FieldSet | undefined {
  if (!isJsonObject(other)) return set;
  return rebuild(set, isMember(set) && !isMember(other), (step, child) => without(child, other[step]));
}

/** Whether `set` has a field that `after` has, and has otherwise than `before`. */
export function hasChanged(set: FieldSet, before: unknown, after: unknown): boolean {
  if (after === undefined || equalJson(before, after)) return false;
  if (Object.keys(set).length === 0 || (SELF in set && before === undefined)) return true;
  return Object.entries(set).some(
    ([step, child]) =>
      step !== SELF && isJsonObject(child) && hasChanged(child, follow(before, step), follow(after, step)),
  );
}

function follow(value: unknown, step: string): unknown {
  const text = step.slice('f:'.length);
  if (step.startsWith('f:')) return isJsonObject(value) ? getField(value, text) : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted = tryParseJson(text);
  if (step.startsWith('v:') || !isJsonObject(wanted)) return value.find((item) => equalJson(item, wanted));
  const keys = Object.entries(wanted);
  // The server fills a key's default, such as a port's protocol, into the step alone.
  return value.find((item) => isJsonObject(item) && keys.every(([key, part]) => equalJson(item[key] ?? part, part)));
}
