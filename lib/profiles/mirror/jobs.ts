import type { V1JobSpec, V1JobStatus } from '@kubernetes/client-node';
import type { KubeObject, Wire } from '../../kube/objects.ts';
import { INTERIM_CONDITIONS, jobRule, withOtherInterimCondition } from '../common/jobs.ts';
import type { KindRule, Step } from '../types.ts';

const statusOf = (job: KubeObject) => (job.status ?? {}) as Wire<V1JobStatus>;
const startOf = (job: KubeObject): number => Math.floor(Date.parse(statusOf(job).startTime ?? '') / 1000);

function wasRestarted(desired: KubeObject, live: KubeObject): boolean {
  const { startTime, conditions = [] } = statusOf(live);
  const hasEnded = conditions.some(({ type, status }) => status === 'True' && INTERIM_CONDITIONS.has(type));
  return desired.status !== undefined && Boolean(startTime) && !hasEnded && startOf(desired) !== startOf(live);
}

/** Only a suspended Job can lose its start time, and only one without a start time can be steered to other nodes. */
const restartSteps: Step[] = [
  {
    method: 'replace',
    body(desired, live) {
      const spec = live.spec as Wire<V1JobSpec>;
      return wasRestarted(desired, live) && !spec.suspend ? { ...live, spec: { ...spec, suspend: true } } : undefined;
    },
  },
  {
    subresource: 'status',
    method: 'replace',
    body: (desired, live) =>
      wasRestarted(desired, live) ? { ...live, status: { ...statusOf(live), startTime: undefined } } : undefined,
  },
];

export const mirrorJobRule: KindRule = {
  ...jobRule,
  steps: restartSteps,
  afterStatusRefusal: withOtherInterimCondition,
};
