import type { Gang } from '../../compare/ledger.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { NATIVE_GANG_RESOURCES } from '../../profiles/simulator/gangs.ts';

export const GANG_RESOURCES = [...NATIVE_GANG_RESOURCES, 'podgroups.scheduling.x-k8s.io'];

interface GroupSpec {
  name?: string;
  /** Coscheduling's and Volcano's PodGroup. */
  minMember?: number;
  /** A PodGroup of `scheduling.k8s.io`. */
  schedulingPolicy?: { gang?: { minCount?: number } };
  /** A Workload's groups, and the policy of each. */
  podGroups?: GroupSpec[];
  policy?: { gang?: { minCount?: number } };
}

/** The least size of each gang, from the objects that define it. */
export class Gangs {
  readonly #minimums = new Map<string, number | undefined>();

  learn({ kind, metadata, spec }: KubeObject): void {
    const { minMember, schedulingPolicy, podGroups = [] } = (spec ?? {}) as GroupSpec;
    if (kind === 'PodGroup') this.#minimums.set(keyOf(metadata), minMember ?? schedulingPolicy?.gang?.minCount);
    if (kind !== 'Workload') return;
    for (const { name, policy } of podGroups) this.#minimums.set(`${keyOf(metadata)}/${name}`, policy?.gang?.minCount);
  }

  /** The replicas of a Workload's group have its name, and a further part. */
  complete(gang: Gang | undefined): void {
    if (gang) gang.minimum ??= this.#minimums.get(gang.name.split('/').slice(0, 3).join('/'));
  }
}
