import type { V1ResourceQuotaSpec, V1ResourceQuotaStatus } from '@kubernetes/client-node';
import { parseQuantity } from '../base/quantity.ts';
import { podResources } from '../compare/requests.ts';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import { type Container, type PodSpec, podSpec } from '../profiles/common/pod-types.ts';
import { type Capacity, describeAmount, requestsOf } from './capacity.ts';
import { examplesOf, type Finding } from './findings.ts';
import { meets, whyUnsuited } from './node-match.ts';
import type { Workload } from './workloads.ts';

// A dry run asks a quota for one Pod, and charges nothing. Promotion asks for all of them.

/** Whether a quota has room for all that promotion starts. `created` counts the namespace's shelved objects. */
export function judgeQuota(
  quota: KubeObject,
  { workloads, capacity, created }: { workloads: Workload[]; capacity: Capacity; created: Map<string, number> },
): Finding[] {
  const spec = (quota.spec ?? {}) as V1ResourceQuotaSpec;
  const { used = {} } = (quota.status ?? {}) as V1ResourceQuotaStatus;
  const covered = workloads.filter(({ pod }) => isInScope(spec, pod));
  return Object.entries(spec.hard ?? {}).flatMap(([item, limit]): Finding[] => {
    const name = item.replace(/^(requests\.|limits\.|count\/)/, '');
    const amountOf = (quantity: unknown): number =>
      Number(parseQuantity(quantity) ?? 0n) / (name === 'cpu' ? 1e6 : 1e9);
    const charges = covered.map((workload) => {
      const each = (item.startsWith('limits.') ? podResources(atLimits(workload.pod)) : requestsOf(workload.pod))[name];
      return { workload, amount: (each ?? 0) * toBeMade(workload, capacity) };
    });
    // Batch Pods can take turns, so only the largest must fit beside the rest.
    const turns = charges.filter(({ workload }) => workload.runs === 'batch');
    const lasting = charges.filter(({ workload }) => workload.runs !== 'batch');
    const asked =
      lasting.reduce((sum, { amount }) => sum + amount, created.get(name) ?? 0) +
      turns.reduce((most, { amount }) => Math.max(most, amount), 0);
    const left = Math.max(0, amountOf(limit) - amountOf(used[item]));
    if (asked <= left) return [];
    const largest = charges.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);
    const whose = largest.length > 0 ? `, for ${examplesOf(largest.map(({ workload }) => workload.key))}` : '';
    const cause = `the quota has ${describeAmount(name, left)} left of ${item}, and promotion needs ${describeAmount(name, asked)}${whose}`;
    const remedy = 'raise the quota; if it is a copy, do that in the source or with a transform';
    return [{ severity: 'problem', resource: 'resourcequotas', key: keyOf(quota.metadata), cause, remedy }];
  });
}

export function toBeMade(workload: Workload, capacity: Capacity): number {
  const { replicas, pod, runs } = workload;
  if (runs === 'bare') return 0;
  // A target without Nodes must get one at least.
  const onNodes = (): number => capacity.nodes.filter((node) => !whyUnsuited(podSpec(pod), node)).length;
  const wanted = replicas !== 'each-node' ? replicas : capacity.nodes.length > 0 ? onNodes() : 1;
  return Math.max(0, wanted - capacity.startedOf(workload).made);
}

/** The Pod as if it asked for its limits, since limits add up as requests do. */
function atLimits(pod: KubeObject): KubeObject {
  const raise = <T extends Container | PodSpec>(it: T): T => ({ ...it, resources: { requests: it.resources?.limits } });
  const spec = podSpec(pod);
  return {
    ...pod,
    spec: { ...raise(spec), containers: spec.containers?.map(raise), initContainers: spec.initContainers?.map(raise) },
  };
}

function isInScope({ scopes = [], scopeSelector }: V1ResourceQuotaSpec, pod: KubeObject): boolean {
  const all = [
    ...scopes.map((scopeName) => ({ scopeName, operator: 'Exists' })),
    ...(scopeSelector?.matchExpressions ?? []),
  ];
  return meets(
    all.map(({ scopeName, ...rest }) => ({ key: scopeName, ...rest })),
    scopesOf(pod),
  );
}

/** The scopes that a Pod is in, as if they were labels. */
function scopesOf(pod: KubeObject): Record<string, string> {
  const { activeDeadlineSeconds, priorityClassName, affinity } = podSpec(pod);
  const { cpu, memory } = podResources(pod);
  const looksAbroad = /"(namespaces|namespaceSelector)":/.test(
    JSON.stringify([affinity?.podAffinity, affinity?.podAntiAffinity]),
  );
  return {
    [activeDeadlineSeconds === undefined ? 'NotTerminating' : 'Terminating']: '',
    [cpu || memory ? 'NotBestEffort' : 'BestEffort']: '',
    ...(priorityClassName && { PriorityClass: priorityClassName }),
    ...(looksAbroad && { CrossNamespacePodAffinity: '' }),
  };
}
