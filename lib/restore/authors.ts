import { hasChanged } from '../copy/field-sets.ts';
import type { KubeObject, ManagedFieldsEntry } from '../kube/objects.ts';

/** The field managers that made a change, as far as managedFields tell. `before` is absent for a new object. */
export function authorsOf(before: KubeObject | undefined, after: KubeObject): string[] {
  const entries = after.metadata.managedFields?.filter(({ fieldsV1 }) => fieldsV1) ?? [];
  // Whoever changes a field becomes its only owner.
  const owners = entries.filter(({ fieldsV1 = {} }) => hasChanged(fieldsV1, before, after));
  // Nobody owns a removed field, but an apply that removes one leaves its time.
  const isNew = ({ manager, operation, subresource, time }: ManagedFieldsEntry): boolean =>
    !before?.metadata.managedFields?.some(
      (old) =>
        old.manager === manager && old.operation === operation && old.subresource === subresource && old.time === time,
    );
  const authors = owners.length > 0 ? owners : before?.metadata.managedFields ? entries.filter(isNew) : [];
  return [...new Set(authors.flatMap(({ manager }) => manager ?? []))];
}
