import { cloneJson } from '../../base/json.ts';
import type { KubeObject, OwnerReference } from '../../kube/objects.ts';
import { annotate, controllerOf } from '../common/metadata.ts';
import { OWNER } from './annotations.ts';

/** The reference itself stays behind: the target's garbage collector would delete a copy whose owner it lacks. */
export function noteOwner(copy: KubeObject, source: KubeObject): void {
  const owner = controllerOf(source) ?? source.metadata.ownerReferences?.[0];
  if (owner) annotate(copy, OWNER, `${owner.kind}/${owner.name}`);
}

/** `Kind/name` of the controller, of a source's object or its copy. */
export function ownerOf({ metadata }: KubeObject): string | undefined {
  const controller = metadata.ownerReferences?.find((owner) => owner.controller);
  return metadata.annotations?.[OWNER] ?? (controller && `${controller.kind}/${controller.name}`);
}

export function podOwners({ metadata }: KubeObject): OwnerReference[] {
  return metadata.ownerReferences?.filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Pod') ?? [];
}

/** A scheduler rejects a Pod's generated claim unless the Pod owns it. */
export function copyPodOwners(copy: KubeObject, source: KubeObject): void {
  const owners = podOwners(source);
  if (owners.length > 0) copy.metadata.ownerReferences = cloneJson(owners);
}
