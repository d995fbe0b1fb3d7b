import { groupOf, type Key, type KubeObject, type Resource } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import { phaseOf } from '../profiles/common/volumes.ts';
import { hasEnded } from '../profiles/standby/finished-jobs.ts';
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
}

/** What is remembered of the source's objects. Every key is the one that a copy has, or would have, in the target. */
export class SourceView {
  /** The resources that were listed to the end. */
  readonly listed = new Set<string>();
  /** For the objects that copies refer to and the standby lacks, by `idOf`. */
  readonly absences = new Map<string, Absence>();
  /** A selector leaves out an object of a resource that the sync copies. */
  hasUnselected = false;
  readonly boundClaims = new Set<Key>();
  /** The workloads that have copies and still run, or would on their schedule. */
  readonly running: Array<{ resource: string; key: Key }> = [];
  /** The Jobs that copied CronJobs have started, and that have not ended. */
  readonly runsUnderWay: Array<{ job: string; cronJob: Key }> = [];
  /** The workloads that custom objects control, and the target lacks. */
  private readonly ofOperators: Array<{ workload: Workload; ownerUid: string }> = [];
  /** For each custom object that another object controls, the UID of that one. */
  private readonly controllers = new Map<string, string>();

  constructor(private readonly holdings: Holdings) {}

  /** What operators run for the standby's custom objects, and would therefore start in the target. */
  get operated(): Workload[] {
    return this.ofOperators.flatMap(({ workload, ownerUid }) => {
      // A Kafka's Pods belong to it through a StrimziPodSet. Owners can form a ring, which the Set ends.
      const owners = new Set([ownerUid]);
      for (const uid of owners) {
        const copy = this.holdings.sourceUids.get(uid);
        if (copy) return copy.hasTemplate ? [] : workload;
        owners.add(this.controllers.get(uid) ?? uid);
      }
      return [];
    });
  }

  noteController({ group }: Resource, object: KubeObject): void {
    const owner = controllerOf(object);
    if (owner && object.metadata.uid && !isBuiltInGroup(group)) this.controllers.set(object.metadata.uid, owner.uid);
  }

  observe(resource: string, object: KubeObject, key: Key, namespace: string | undefined): void {
    const holding = this.holdings.get(resource, key);
    const status = (object.status ?? {}) as Progress;
    if (resource === 'persistentvolumeclaims' && phaseOf(object) === 'Bound') this.boundClaims.add(key);
    const owner = controllerOf(object);
    const isCopied = holding !== undefined && holding.is !== 'own';
    const isOperated = owner && !holding && !isBuiltInGroup(groupOf(owner.apiVersion));
    const isRun = owner?.kind === 'CronJob' && this.holdings.sourceUids.has(owner.uid);
    const workload = (isCopied || isOperated || isRun) && workloadOf(resource, object);
    if (!workload || (workload.runs === 'batch' && hasEnded(object))) return;
    if (isCopied) {
      const hasPods = status.replicas || status.currentNumberScheduled;
      const wantsPods = workload.replicas !== 0 && workload.replicas !== 'each-node';
      if (hasPods || wantsPods) this.running.push({ resource, key });
    } else if (isRun) {
      this.runsUnderWay.push({ job: object.metadata.name, cronJob: `${namespace}/${owner.name}` });
    } else if (isOperated && workload.replicas !== 0) {
      const pod = slimPod({ ...workload.pod, metadata: { ...workload.pod.metadata, namespace } });
      delete (pod.spec as { nodeName?: string }).nodeName;
      const runs = workload.runs === 'bare' ? 'replicas' : workload.runs;
      const id = `${namespace}/${object.kind}/${object.metadata.name}`;
      this.ofOperators.push({ workload: { ...workload, key, pod, runs, id }, ownerUid: owner.uid });
    }
  }
}
