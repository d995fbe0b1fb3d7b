import { cloneJson } from '../../base/json.ts';
import type { SyncConfig } from '../../config/types.ts';
import { isLingering } from '../../copy/lingering.ts';
import { HELPER_PREFIX } from '../../copy/stamp.ts';
import type { KubeObject, Resource } from '../../kube/objects.ts';
import { annotate, dropAnnotations } from '../common/metadata.ts';
import { isFinished, type PodStatus, podSpec, podStatus } from '../common/pod-types.ts';
import { basePodRule, bindingStep, cannotBind } from '../common/pods.ts';
import type { Foresight } from '../timing.ts';
import type { KindRule, RuleContext, Step } from '../types.ts';
import {
  DISPLACEMENTS,
  HURRIED,
  OVERRAN,
  OWED_RUN,
  PLACEMENT,
  PREEMPTIONS,
  SOURCE_NODE,
  STARTED,
  WAITED,
  WAITING_SINCE,
} from './annotations.ts';
import { runsControllers } from './controllers.ts';
import { departureOf } from './departures.ts';
import { finishingSteps, isGated } from './finished.ts';
import { NATIVE_GANG_RESOURCES, nativeGangOf } from './gangs.ts';
import { takeHeldSize } from './held-size.ts';
import { isPinned, place, placementOf, STATIC_POD, turnOf } from './placement.ts';
import { keepsRunTimes, RAN_ITS_TIME, runTimes } from './run-times.ts';
import { SPREADING_RESOURCES, spreadingNeeds } from './spreading.ts';
import { expectPreemption, startTimes } from './start-times.ts';
import { isTerminating, noteTermination, shouldTerminate, terminatingStep } from './terminating.ts';
import { keepTopologyLabels } from './topology-labels.ts';

/** A running Pod gets no status, so that it costs one write and its kubelet's reports cost none. */
function statusForScheduler(source: KubeObject): PodStatus | undefined {
  const { phase, reason, resourceClaimStatuses } = podStatus(source);
  const status: PodStatus = {};
  if (isFinished(source)) Object.assign(status, { phase }, reason === undefined ? {} : { reason });
  if (resourceClaimStatuses?.length) status.resourceClaimStatuses = cloneJson(resourceClaimStatuses);
  return Object.keys(status).length > 0 ? status : undefined;
}

/** A target's controller would make a second claim from the template, and race the status that names the copied one. */
async function hideTemplates(body: KubeObject, context: RuleContext): Promise<void> {
  const generated = podSpec(body).resourceClaims?.filter((claim) => claim.resourceClaimTemplateName) ?? [];
  if (generated.length === 0 || !(await runsControllers(context))) return;
  for (const claim of generated) claim.resourceClaimTemplateName = `${HELPER_PREFIX}no-template`;
}

/** Under `keep`, a copy that came back unbound stays with the target's scheduler. */
function followsSource(live: KubeObject): boolean {
  const placement = placementOf(live);
  return placement === 'scheduler' ? live.metadata.annotations?.[PREEMPTIONS] === undefined : placement !== 'pinned';
}

/** What was decided when the copy was made, and what has befallen it since, outlives every update. */
function keepDecision(next: KubeObject, live: KubeObject, desired: KubeObject): void {
  for (const key of [
    PLACEMENT,
    PREEMPTIONS,
    DISPLACEMENTS,
    WAITING_SINCE,
    WAITED,
    STARTED,
    OWED_RUN,
    OVERRAN,
    HURRIED,
    STATIC_POD,
  ]) {
    const value = live.metadata.annotations?.[key];
    if (value === undefined) dropAnnotations(next, key);
    else annotate(next, key, value);
  }
  if (placementOf(desired) === 'kept' && followsSource(live)) annotate(next, PLACEMENT, 'kept');
}

/** The config has changed to `reschedule` since the copy was put on the source's node. */
function mustBeHandedOver(desired: KubeObject, live: KubeObject): boolean {
  const placement = placementOf(live);
  return placementOf(desired) === 'scheduler' && (placement === 'baseline' || placement === 'kept');
}

const followBinding: Step = {
  ...bindingStep,
  body: (desired, live) => (followsSource(live) ? bindingStep.body(desired, live) : undefined),
};

export function podRule(sync: SyncConfig, resource: Resource, foresight?: Foresight): KindRule {
  const base = basePodRule(resource);
  return {
    ...base,
    needs: (pod) => [...base.needs(pod), ...spreadingNeeds(pod), ...[nativeGangOf(pod) ?? []].flat()],
    needsResources: [...base.needsResources, ...SPREADING_RESOURCES, ...NATIVE_GANG_RESOURCES],
    restoresCopies: true,
    tally: departureOf,
    timing: keepsRunTimes(sync) ? runTimes(foresight) : undefined,
    shape(copy, source) {
      const spec = podSpec(copy);
      if (spec.nodeName) annotate(copy, SOURCE_NODE, spec.nodeName);
      if (sync.placement !== 'keep') delete spec.nodeName;
      // Only `baseline` depends on when a Pod was made. The others are hashed, so that a change to them moves the copies.
      if (sync.placement !== 'baseline' && !isPinned(source)) {
        annotate(copy, PLACEMENT, sync.placement === 'keep' ? 'kept' : 'scheduler');
      }
      delete spec.ephemeralContainers;
      takeHeldSize(spec, source);
      noteTermination(copy, source);
      const status = statusForScheduler(source);
      if (status) copy.status = status;
    },
    async beforeCreate(body, context) {
      base.beforeCreate(body);
      await hideTemplates(body, context);
      await place(body, context, sync);
      await expectPreemption(body, context);
    },
    waitsForBaseline: (body) => !podSpec(body).nodeName && !isGated(body),
    turnOf: sync.placement === 'reschedule' ? turnOf : undefined,
    goesAhead: isTerminating,
    beside: startTimes,
    needsFollowUp: (desired) => desired.status !== undefined || shouldTerminate(desired),
    steps: [...finishingSteps, followBinding, ...base.steps, terminatingStep],
    merge(next, live, desired) {
      base.merge(next, live, desired);
      keepDecision(next, live, desired);
      if (placementOf(next) === 'scheduler') keepTopologyLabels(next, live);
    },
    mergeStatus(desired, live) {
      const { reason, ...others } = podStatus(live);
      return { ...(reason === RAN_ITS_TIME ? others : podStatus(live)), ...desired };
    },
    mustRecreate: (desired, live) =>
      base.mustRecreate(desired, live) ||
      mustBeHandedOver(desired, live) ||
      (followsSource(live) && !isGated(live) && cannotBind(desired, live)) ||
      // A Pod never starts again, but one in a file can be edited to.
      (!isFinished(desired) && (isFinished(live) || (isLingering(live.metadata) && !shouldTerminate(desired)))),
  };
}
