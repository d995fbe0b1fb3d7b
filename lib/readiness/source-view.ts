import { groupOf, type Key, type KubeObject } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import { phaseOf } from '../profiles/common/volumes.ts';
import type { Holdings } from './holdings.ts';
import { slimPod, type Workload, workloadOf } from './workloads.ts';

/** Why the standby lacks an object that the source has. */
export interface Absence {
  why: string;
  remedy: string;
  /** A controller in the target makes it after promotion. */
  isMadeLater?: boolean;
  /** It is new, and a running sync is about to copy it. */
  isOnItsWay?: boolean;
}

interface Progress {
  replicas?: number;
  currentNumberScheduled?: number;
  conditions?: { type: string; status: string }[];
}

/** What is remembered of the source's objects. Every key is the one that a copy has, or would have, in the target. */
export class SourceView {
  /** The resources that were listed to the end. */
  readonly listed = new Set<string>();
  /** For the objects that copies refer to and the standby lacks, by `idOf`. */
  readonly absences = new Map<string, Absence>();
  readonly boundClaims = new Set<Key>();
  /** The workloads that have copies and still run, or would on their schedule. */
  readonly running: Array<{ resource: string; key: Key }> = [];
  /** The Jobs that copied CronJobs have started, and that have not ended. */
  readonly runsUnderWay: Array<{ job: string; cronJob: Key }> = [];
  /** What operators run for the standby's custom objects, and would therefore start in the target. */
  readonly operated: Workload[] = [];

  constructor(private readonly holdings: Holdings) {}

  observe(resource: string, object: KubeObject, key: Key, namespace: string | undefined): void {
    const holding = this.holdings.get(resource, key);
    const status = (object.status ?? {}) as Progress;
    if (resource === 'persistentvolumeclaims' && phaseOf(object) === 'Bound') this.boundClaims.add(key);
    const owner = controllerOf(object);
    const ownersCopy = owner && this.holdings.sourceUids.get(owner.uid);
    const isCopied = holding !== undefined && holding.is !== 'own';
    const workload = (isCopied || ownersCopy) && workloadOf(resource, object);
    if (!workload) return;
    const hasEnded = status.conditions?.some((it) => it.status === 'True' && ['Complete', 'Failed'].includes(it.type));
    if (isCopied) {
      const hasPods = status.replicas || status.currentNumberScheduled;
      const wantsPods = workload.replicas !== 0 && workload.replicas !== 'each-node';
      if (!hasEnded && (hasPods || wantsPods)) this.running.push({ resource, key });
    } else if (owner?.kind === 'CronJob') {
      if (!hasEnded) this.runsUnderWay.push({ job: object.metadata.name, cronJob: `${namespace}/${owner.name}` });
    } else if (
      owner &&
      !holding &&
      !hasEnded &&
      !ownersCopy?.hasTemplate &&
      !isBuiltInGroup(groupOf(owner.apiVersion))
    ) {
      const pod = slimPod({ ...workload.pod, metadata: { ...workload.pod.metadata, namespace } });
      delete (pod.spec as { nodeName?: string }).nodeName;
      const runs = workload.runs === 'bare' ? 'replicas' : workload.runs;
      this.operated.push({ ...workload, key, pod, runs, id: `${namespace}/${object.kind}/${object.metadata.name}` });
    }
  }
}
