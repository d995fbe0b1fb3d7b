import type { V1JobStatus } from '@kubernetes/client-node';
import { cloneJson, type JsonObject } from '../../base/json.ts';
import type { KubeObject, Wire } from '../../kube/objects.ts';
import { jobRule, withOtherInterimCondition } from '../common/jobs.ts';
import { annotate } from '../common/metadata.ts';
import type { KindRule } from '../types.ts';
import { FINISHED, isFinished } from './holds.ts';

const ENDED = ['Complete', 'Failed'];
// These come first, while the Job's Pods are still being stopped.
const ENDING = ['SuccessCriteriaMet', 'FailureTarget'];

const statusOf = (job: KubeObject) => (job.status ?? {}) as Wire<V1JobStatus>;
const has = (job: KubeObject, types: string[]): boolean =>
  statusOf(job).conditions?.some(({ type, status }) => status === 'True' && types.includes(type)) ?? false;

export const hasEnded = (job: KubeObject): boolean => has(job, [...ENDED, ...ENDING]);

/** The copy of a Job that has ended says so too, or whatever waits for that Job would wait for ever. */
export const standbyJobRule: KindRule = {
  ...jobRule,
  shape(copy, source) {
    jobRule.shape?.(copy, source);
    if (isFinished(source) || hasEnded(source)) annotate(copy, FINISHED, 'true');
    if (has(source, ENDED)) copy.status = cloneJson(source.status);
  },
  // An ending cannot be rewritten, and the controller stops the Pods of an adopted Job only while that has not ended.
  mergeStatus: (desired, live) => (has(live, ENDED) || statusOf(live).active ? (live.status as JsonObject) : desired),
  afterStatusRefusal: withOtherInterimCondition,
  // The hold keeps it from running again. Roles that the first release printed do not allow the status.
  withoutStatus: 'the copy of a finished Job reads as suspended',
  mustRecreate(desired, live) {
    const endedOtherwise = has(desired, ENDED) && has(desired, ['Failed']) !== has(live, ['Failed']);
    const isAnotherRun = has(live, ENDED) && (!isFinished(desired) || endedOtherwise);
    return isAnotherRun || jobRule.mustRecreate?.(desired, live) === true;
  },
  holdsNothing: (live) => has(live, ENDED),
};
