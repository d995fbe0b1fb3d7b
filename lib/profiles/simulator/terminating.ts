import type { KubeObject } from '../../kube/objects.ts';
import { annotate } from '../common/metadata.ts';
import { isFinished, podSpec, podStatus } from '../common/pod-types.ts';
import type { Step } from '../types.ts';
import { TERMINATING } from './annotations.ts';

// A terminating Pod takes room and repels others, but spreading no longer counts it. Only a delete can make a copy
// so, and with no kubelet the copy then stays until the source's Pod is gone.

export function isTerminating(source: KubeObject): boolean {
  return Boolean(source.metadata.deletionTimestamp) && !isFinished(source);
}

/** Spreading finds Pods by their labels, so one that has none is spared the writes. */
export function noteTermination(copy: KubeObject, source: KubeObject): void {
  if (isTerminating(source) && Object.keys(source.metadata.labels ?? {}).length > 0)
    annotate(copy, TERMINATING, 'true');
}

export const shouldTerminate = (desired: KubeObject): boolean =>
  desired.metadata.annotations?.[TERMINATING] !== undefined;

export const terminatingStep: Step = {
  method: 'linger',
  body(desired, live) {
    // The API server removes an unbound Pod at once. So does kwok, which shows itself by starting the Pod.
    const wouldStay = podSpec(live).nodeName && (podStatus(live).phase ?? 'Pending') === 'Pending';
    return shouldTerminate(desired) && wouldStay && !live.metadata.deletionTimestamp ? live : undefined;
  },
};
