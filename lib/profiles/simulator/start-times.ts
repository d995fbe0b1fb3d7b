import { HELPER_PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { PRIORITY_CLASSES, priorityClassFor } from '../common/pod-classes.ts';
import { isFinished, podSpec, podStatus } from '../common/pod-types.ts';
import type { CreateContext, KindRule } from '../types.ts';
import { isInBaseline } from './placement.ts';

/** A scheduler reads the start time only to choose between a preemption's victims, and a Pod needs a class to preempt. */
export const startTimes: KindRule['beside'] = {
  resource: PRIORITY_CLASSES,
  concerns: (source) => Boolean(podStatus(source).startTime) && !isFinished(source),
  shape(copy, source) {
    copy.status = { ...podStatus(copy), startTime: podStatus(source).startTime };
  },
};

/** The built-in classes do not count as the target's own, so a new Pod of one brings a class that turns start times on. */
export async function expectPreemption(body: KubeObject, context: CreateContext): Promise<void> {
  const { source, baseline } = context;
  const { nodeName, priorityClassName } = podSpec(body);
  if (nodeName || !priorityClassName?.startsWith('system-') || isFinished(source)) return;
  if (podSpec(source).nodeName && isInBaseline(source, baseline)) return;
  await context.ensureHelper(PRIORITY_CLASSES, {
    ...priorityClassFor({}, `${HELPER_PREFIX}start-times`),
    description: 'Made by kube-syncer, which copies the start times of Pods while the cluster has a PriorityClass.',
  });
}
