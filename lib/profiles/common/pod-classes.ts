import { createHash } from 'node:crypto';
import { canonicalBytes } from '../../base/canonical.ts';
import { systemClock } from '../../base/clock.ts';
import { Refusal } from '../../base/errors.ts';
import { HELPER_PREFIX } from '../../copy/stamp.ts';
import type { ApiError } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { RuleContext } from '../types.ts';
import { type PodSpec, podSpec } from './pod-types.ts';

// A Pod keeps the priority and overhead that its classes had when it was made, but admission works them out anew
// and refuses a Pod that disagrees. Such a Pod is given a class that agrees with it.

export const PRIORITY_CLASSES = 'priorityclasses.scheduling.k8s.io';
export const RUNTIME_CLASSES = 'runtimeclasses.node.k8s.io';

const DEFAULT_POLICY = 'PreemptLowerPriority';
const HIGHEST_USER_PRIORITY = 1e9;
export const SYSTEM_CLASSES = new Map([
  [2_000_000_000, 'system-cluster-critical'],
  [2_000_001_000, 'system-node-critical'],
]);
/** Admission reads PriorityClasses from a cache, which trails a write by some milliseconds. */
const CACHE_LAG_MS = 100;

/** A class that gives exactly this Pod's priority and preemption policy. */
export function priorityClassFor(spec: PodSpec, name: string): KubeObject {
  return {
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name },
    value: spec.priority ?? 0,
    preemptionPolicy: spec.preemptionPolicy ?? DEFAULT_POLICY,
    description: "Made by kube-syncer so that copied Pods keep their source's priority.",
  };
}

/** An `afterRefusal` hook for Pods. */
export async function useStandInClass(pod: KubeObject, error: ApiError, context: RuleContext): Promise<boolean> {
  const { code, message = '' } = error.status;
  if (code !== 403) return false;
  if (/no PriorityClass with name|priority admission controller computed/.test(message)) {
    return standInForPriority(podSpec(pod), context);
  }
  if (/pod rejected: .*(RuntimeClass|Overhead)|conflict: runtimeClass\./.test(message)) {
    return standInForRuntime(podSpec(pod), context);
  }
  return false;
}

async function standInForPriority(spec: PodSpec, context: RuleContext): Promise<boolean> {
  const name = spec.priorityClassName;
  const present = name ? await context.readTarget({ resource: PRIORITY_CLASSES, name }) : undefined;
  if (present && agrees(spec, present)) await systemClock.sleep(CACHE_LAG_MS);
  else spec.priorityClassName = await ensurePriorityClass(spec, context);
  return true;
}

function agrees({ priority, preemptionPolicy }: PodSpec, priorityClass: KubeObject): boolean {
  return (
    (priority === undefined || priority === priorityClass.value) &&
    (preemptionPolicy === undefined || preemptionPolicy === (priorityClass.preemptionPolicy ?? DEFAULT_POLICY))
  );
}

async function ensurePriorityClass(spec: PodSpec, context: RuleContext): Promise<string> {
  const value = spec.priority ?? 0;
  const never = spec.preemptionPolicy === 'Never';
  if (value > HIGHEST_USER_PRIORITY) {
    const system = never ? undefined : SYSTEM_CLASSES.get(value);
    if (system) return system;
    throw new Refusal(`no PriorityClass can give its priority ${value}: only the two system classes may exceed 10^9`);
  }
  const name = `${HELPER_PREFIX}priority-${value < 0 ? 'minus-' : ''}${Math.abs(value)}${never ? '-never' : ''}`;
  await context.ensureHelper(PRIORITY_CLASSES, priorityClassFor(spec, name));
  return name;
}

// The Pod already holds its class's node selector and tolerations, so the stand-in needs only the overhead.
async function standInForRuntime(spec: PodSpec, context: RuleContext): Promise<boolean> {
  const digest = createHash('sha256')
    .update(canonicalBytes(spec.overhead ?? {}))
    .digest('hex');
  const name = `${HELPER_PREFIX}runtime-${digest.slice(0, 10)}`;
  if (spec.runtimeClassName === name) return false;
  await context.ensureHelper(RUNTIME_CLASSES, {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name },
    handler: 'kube-syncer',
    ...(spec.overhead && { overhead: { podFixed: spec.overhead } }),
  });
  spec.runtimeClassName = name;
  return true;
}
