import type { KubeObject, Ref } from '../../kube/objects.ts';
import { namesImmutableField } from '../common/immutable.ts';
import { PRIORITY_CLASSES } from '../common/pod-classes.ts';
import type { KindRule, Need } from '../types.ts';

// Kubernetes' own gangs. In 1.35 a Pod names a Workload. From 1.36 it names a PodGroup, which may name a Workload.

const [POD_GROUPS, WORKLOADS] = ['podgroups.scheduling.k8s.io', 'workloads.scheduling.k8s.io'];
export const NATIVE_GANG_RESOURCES = [POD_GROUPS, WORKLOADS];

/** The object that defines the Pod's gang, where that is one of Kubernetes' own. */
export function nativeGangOf({ metadata: { namespace }, spec }: KubeObject): Ref | undefined {
  const { schedulingGroup, workloadRef } = (spec ?? {}) as Record<string, Record<string, string> | undefined>;
  if (schedulingGroup?.podGroupName) return { resource: POD_GROUPS, namespace, name: schedulingGroup.podGroupName };
  return workloadRef?.name ? { resource: WORKLOADS, namespace, name: workloadRef.name } : undefined;
}

interface GroupSpec {
  podGroupTemplateRef?: { workload?: { workloadName?: string } };
  workloadRef?: { workloadName?: string };
  priorityClassName?: string;
}

function groupNeeds({ metadata: { namespace }, spec }: KubeObject): Need[] {
  const { podGroupTemplateRef, workloadRef, priorityClassName } = (spec ?? {}) as GroupSpec;
  const workload = (workloadRef ?? podGroupTemplateRef?.workload)?.workloadName;
  const needs: Need[] = workload ? [{ resource: WORKLOADS, namespace, name: workload }] : [];
  if (priorityClassName && !priorityClassName.startsWith('system-'))
    needs.push({ resource: PRIORITY_CLASSES, name: priorityClassName });
  return needs;
}

export const gangRules: Record<string, KindRule> = {
  [WORKLOADS]: { recreatesFor: namesImmutableField },
  [POD_GROUPS]: { recreatesFor: namesImmutableField, needs: groupNeeds, needsResources: [WORKLOADS, PRIORITY_CLASSES] },
};
