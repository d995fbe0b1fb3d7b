import type { V1JobCondition, V1JobSpec } from '@kubernetes/client-node';
import type { JsonObject } from '../../base/json.ts';
import type { Fields, KubeObject, Wire } from '../../kube/objects.ts';
import type { KindRule } from '../types.ts';
import { dropLabels } from './metadata.ts';

export const JOB_UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid'];

type JobSpec = Fields<V1JobSpec>;

const specOf = (job: KubeObject): JobSpec => (job.spec ?? {}) as JobSpec;

/** A generated selector holds the Job's UID, and the server accepts none but the copy's own. */
export const jobRule: KindRule = {
  shape(copy) {
    const spec = specOf(copy);
    if (spec.manualSelector) return;
    delete spec.selector;
    dropLabels(copy, ...JOB_UID_LABELS);
    for (const label of JOB_UID_LABELS) delete spec.template?.metadata?.labels?.[label];
  },
  merge(next, live) {
    const spec = specOf(next);
    const generated = specOf(live);
    if (spec.manualSelector || generated.manualSelector || !spec.template) return;
    spec.selector = generated.selector;
    for (const label of JOB_UID_LABELS) {
      const uid = generated.template?.metadata?.labels?.[label];
      const { metadata } = spec.template;
      if (uid) spec.template.metadata = { ...metadata, labels: { ...metadata?.labels, [label]: uid } };
    }
  },
  mustRecreate: (desired, live) => !specOf(desired).manualSelector !== !specOf(live).manualSelector,
};

export const INTERIM_CONDITIONS = new Map([
  ['Complete', 'SuccessCriteriaMet'],
  ['Failed', 'FailureTarget'],
]);

/**
 * Servers since 1.32 demand an interim condition before the last one, which a Job that ended before 1.31 lacks.
 * Those before 1.31 refuse `SuccessCriteriaMet`.
 */
export function withOtherInterimCondition(status: JsonObject): JsonObject | undefined {
  const conditions = (status.conditions ?? []) as Wire<V1JobCondition>[];
  const last = conditions.find((each) => each.status === 'True' && INTERIM_CONDITIONS.has(each.type));
  if (!last) return undefined;
  const interim = INTERIM_CONDITIONS.get(last.type);
  const others = conditions.filter(({ type }) => type !== interim);
  const hadInterim = others.length < conditions.length;
  return { ...status, conditions: hadInterim ? others : [{ ...last, type: interim }, ...conditions] };
}
