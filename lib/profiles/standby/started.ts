import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { annotate } from '../common/metadata.ts';
import { isFinished } from './holds.ts';

// When an object that promotion has started counts as ready.

/** On the copy of a custom object: the condition by which its controller says that it is ready. */
export const READY_WHEN = `${PREFIX}ready-when`;

const READY_CONDITIONS = ['Ready', 'Available'];
const UNSEEN = 'its controller has not seen it yet';

interface Status {
  observedGeneration?: number;
  readyReplicas?: number;
  desiredNumberScheduled?: number;
  numberReady?: number;
  phase?: string;
  conditions?: Array<{ type?: string; status?: string; reason?: string; observedGeneration?: number }>;
}

const statusOf = (object: KubeObject): Status => (object.status ?? {}) as Status;

function conditionOf(object: KubeObject, types: string[]): NonNullable<Status['conditions']>[number] | undefined {
  const { conditions } = statusOf(object);
  return Array.isArray(conditions) ? conditions.find((each) => types.includes(each?.type ?? '')) : undefined;
}

/** A new custom object has no status, so only the source can tell whether one is to be waited for. */
export function noteReadyCondition(copy: KubeObject, source: KubeObject): void {
  const type = conditionOf(source, READY_CONDITIONS)?.type ?? source.metadata.annotations?.[READY_WHEN];
  if (type) annotate(copy, READY_WHEN, type);
}

function shortOf(object: KubeObject, wanted: number, ready: number): string | undefined {
  const isSeen = (statusOf(object).observedGeneration ?? 0) >= (object.metadata.generation ?? 0);
  if (ready < wanted) return `${ready} of ${wanted} Pods are ready`;
  return isSeen ? undefined : UNSEEN;
}

function replicated(object: KubeObject): string | undefined {
  const { replicas = 1 } = object.spec as { replicas?: number };
  return replicas === 0 ? undefined : shortOf(object, replicas, statusOf(object).readyReplicas ?? 0);
}

/** The kinds that keep Pods running. Jobs are not among them: one may take hours, and nothing serves from it. */
export const SERVERS: ReadonlyMap<string, (object: KubeObject) => string | undefined> = new Map([
  ['deployments.apps', replicated],
  ['statefulsets.apps', replicated],
  ['replicasets.apps', replicated],
  ['replicationcontrollers', replicated],
  ['daemonsets.apps', (set) => shortOf(set, statusOf(set).desiredNumberScheduled ?? 0, statusOf(set).numberReady ?? 0)],
  [
    'pods',
    (pod) => (isFinished(pod) || statusOf(pod).phase === 'Succeeded' ? undefined : lacksCondition(pod, 'Ready')),
  ],
]);

function lacksCondition(object: KubeObject, awaited: string | undefined): string | undefined {
  const condition = conditionOf(object, awaited ? [awaited] : READY_CONDITIONS);
  if (!condition) return awaited && `it has no condition ${awaited} yet`;
  const { generation = 0 } = object.metadata;
  if ((condition.observedGeneration ?? generation) < generation) return UNSEEN;
  if (condition.status === 'True') return undefined;
  return `${condition.type} is ${condition.status}${condition.reason ? ` (${condition.reason})` : ''}`;
}

/** Why a promoted object is not ready, if it is not. `readyWhen` is what its copy's `READY_WHEN` said. */
export function whyNotReady(resource: string, object: KubeObject, readyWhen?: string): string | undefined {
  const check = SERVERS.get(resource);
  return check ? check(object) : lacksCondition(object, readyWhen);
}
