import type { V1NodeSelectorRequirement, V1NodeSpec, V1NodeStatus, V1Taint } from '@kubernetes/client-node';
import { matchesLabels, type Requirement } from '../kube/label-selector.ts';
import type { KubeObject, Wire } from '../kube/objects.ts';
import type { PodSpec } from '../profiles/common/pod-types.ts';

const OPERATORS: Record<string, Requirement['operator']> = {
  In: 'in',
  NotIn: 'notin',
  Exists: 'exists',
  DoesNotExist: 'absent',
  Gt: '>',
  Lt: '<',
};

export function meets(expressions: V1NodeSelectorRequirement[] = [], labels?: Record<string, string>): boolean {
  const requirements = expressions.map(({ key, operator, values = [] }) => ({
    key,
    operator: OPERATORS[operator] ?? 'in',
    values,
  }));
  return matchesLabels(requirements, labels);
}

/** All that `whyUnsuited` reads of a Pod. Pods that agree in it suit the same Nodes. */
export function placementOf({ nodeName, nodeSelector, affinity, tolerations }: PodSpec): string {
  return JSON.stringify([nodeName, nodeSelector, affinity?.nodeAffinity, tolerations]);
}

/** Why a Node would not take a Pod even if it were empty, as words that follow a count of Nodes. */
export function whyUnsuited(pod: PodSpec, node: KubeObject): string | undefined {
  const { name, labels } = node.metadata;
  if (pod.nodeName && pod.nodeName !== name) return `other than its nodeName ${pod.nodeName}`;
  const unmet = Object.entries(pod.nodeSelector ?? {}).find(([key, value]) => labels?.[key] !== value);
  if (unmet) return `without the label ${unmet.join('=')} of its nodeSelector`;
  const terms = pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const isChosen = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      meets(matchExpressions, labels) &&
      meets(matchFields, { 'metadata.name': name }),
  );
  if (isChosen === false) return 'outside its node affinity';
  const { conditions } = (node.status ?? {}) as Wire<V1NodeStatus>;
  if (!conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')) return 'not ready';
  const { taints = [], unschedulable } = (node.spec ?? {}) as Wire<V1NodeSpec>;
  if (unschedulable && !tolerates(pod, { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }))
    return 'cordoned';
  const taint = taints.find((each) => each.effect !== 'PreferNoSchedule' && !tolerates(pod, each));
  return taint && `with the taint ${taint.key}, which it does not tolerate`;
}

function tolerates({ tolerations = [] }: PodSpec, taint: Wire<V1Taint>): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}
