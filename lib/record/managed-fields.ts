import type { JsonObject } from '../base/json.ts';
import type { KubeObject, ManagedFieldsEntry } from '../kube/objects.ts';
import { managersOf } from '../profiles/common/managers.ts';

/**
 * Cuts managedFields, which are half of a Pod, down to what a profile reads: whether a Pod was created on its node,
 * and who chose a field of any other object, which `history` shows too.
 */
export function trimManagedFields(
  object: KubeObject,
  { pinsOnly, isRedacted }: { pinsOnly: boolean; isRedacted: boolean },
): void {
  const isPod = object.kind === 'Pod' && object.apiVersion === 'v1';
  const kept = isPod ? pinsOf(object) : pinsOnly ? [] : choicesOf(object, isRedacted);
  object.metadata.managedFields = kept.length > 0 ? kept : undefined;
}

function pinsOf(pod: KubeObject): ManagedFieldsEntry[] {
  const [pinners, creators] = [managersOf(pod, 'spec', 'nodeName'), managersOf(pod, 'spec', 'schedulerName')];
  if (pinners.length === 0) return [];
  return (pod.metadata.managedFields ?? []).flatMap((entry) => {
    const spec = {
      ...(creators.includes(entry) && { 'f:schedulerName': {} }),
      ...(pinners.includes(entry) && { 'f:nodeName': {} }),
    };
    return Object.keys(spec).length > 0 ? [{ ...entry, fieldsV1: { 'f:spec': spec } }] : [];
  });
}

function choicesOf({ metadata }: KubeObject, isRedacted: boolean): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).flatMap((entry): ManagedFieldsEntry[] => {
    const { 'f:metadata': owned = {}, 'f:status': _status, ...fieldsV1 } = entry.fieldsV1 ?? {};
    const { 'f:annotations': _annotations, ...harmless } = owned as JsonObject;
    const shown = isRedacted ? harmless : (owned as JsonObject);
    if (Object.keys(shown).length > 0) fieldsV1['f:metadata'] = shown;
    if (Object.keys(fieldsV1).length > 0) return [{ ...entry, fieldsV1 }];
    // That a manager writes the status is what tells a controller from a person's tool.
    return entry.subresource === 'status' ? [{ ...entry, time: undefined, fieldsV1: undefined }] : [];
  });
}
