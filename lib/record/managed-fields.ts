import type { KubeObject, ManagedFieldsEntry } from '../kube/objects.ts';
import { managersOf } from '../profiles/common/managers.ts';

/**
 * Cuts managedFields, which are half of a Pod, down to what a profile reads: whether a Pod was created on its node,
 * and who chose a field in any other spec.
 */
export function trimManagedFields(object: KubeObject, { pinsOnly }: { pinsOnly: boolean }): void {
  const kept = object.kind === 'Pod' && object.apiVersion === 'v1' ? pinsOf(object) : pinsOnly ? [] : choicesOf(object);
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

function choicesOf({ metadata }: KubeObject): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).flatMap((entry) => {
    const { 'f:metadata': _metadata, 'f:status': _status, ...fieldsV1 } = entry.fieldsV1 ?? {};
    return Object.keys(fieldsV1).length > 0 ? [{ ...entry, fieldsV1 }] : [];
  });
}
