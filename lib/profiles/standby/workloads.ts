import type { V1ScaleSpec } from '@kubernetes/client-node';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { immutable } from '../common/immutable.ts';
import { limitRanges } from '../common/limit-ranges.ts';
import { managersOf } from '../common/managers.ts';
import { annotate, dropAnnotations } from '../common/metadata.ts';
import { isFinished as hasPodEnded, podSpec } from '../common/pod-types.ts';
import { fixedSpecChanged, mergePodSpec, wasResized } from '../common/pod-updates.ts';
import { preparePod } from '../common/pods.ts';
import type { KindRule } from '../types.ts';
import { standbyJobRule } from './finished-jobs.ts';
import { doWithoutWhatIsGone, runsAgain } from './finished-pods.ts';
import { FINISHED, isFinished, isGated } from './holds.ts';
import { namedAt, POD_NEEDS_RESOURCES, podNeeds } from './pod-needs.ts';
import { stagedRule } from './staged.ts';

/** With `replicas: source`, the count that a person last set in the source. */
const WRITTEN_REPLICAS = `${PREFIX}written-replicas`;

// The target's admission and network plugin set these anew, and admission refuses values that it did not compute.
const PLACED_POD_FIELDS = ['nodeName', 'priority', 'preemptionPolicy', 'overhead', 'ephemeralContainers'];
const POD_NETWORK_ANNOTATIONS = [
  'cni.projectcalico.org/containerID',
  'cni.projectcalico.org/podIP',
  'cni.projectcalico.org/podIPs',
  'k8s.v1.cni.cncf.io/network-status',
  'k8s.ovn.org/pod-networks',
];

const scaleOf = (workload: KubeObject) => workload.spec as V1ScaleSpec;

function runsPods(specPath: string): KindRule {
  return {
    rank: 10,
    needs: (source) => podNeeds(source, specPath, source.metadata.namespace),
    needsResources: POD_NEEDS_RESOURCES,
  };
}

// Autoscalers write through `/scale`. So does `kubectl scale`, but that is a person.
function isAutoscaled(workload: KubeObject): boolean {
  return managersOf(workload, 'spec', 'replicas').some(
    ({ subresource, manager }) => subresource === 'scale' && !manager?.startsWith('kubectl'),
  );
}

/** Leaves a running workload's size to the target's autoscaler, until a person sets another in the source. */
function yieldingToAutoscaler(rule: KindRule): KindRule {
  return {
    ...rule,
    shape(copy, source) {
      rule.shape?.(copy, source);
      if (!isAutoscaled(source)) annotate(copy, WRITTEN_REPLICAS, String(scaleOf(copy).replicas ?? 1));
    },
    merge(next, live, desired) {
      const written = desired.metadata.annotations?.[WRITTEN_REPLICAS];
      const isNewOrder = written !== undefined && written !== live.metadata.annotations?.[WRITTEN_REPLICAS];
      if (isAutoscaled(live) && !isNewOrder) scaleOf(next).replicas = scaleOf(live).replicas;
    },
  };
}

const templated = runsPods('spec.template.spec');

const replicated: Record<string, KindRule> = {
  'deployments.apps': {
    ...templated,
    shape: (copy) => dropAnnotations(copy, 'deployment.kubernetes.io/revision'),
    recreatesFor: immutable('spec.selector'),
  },
  'replicasets.apps': { ...templated, recreatesFor: immutable('spec.selector') },
  replicationcontrollers: templated,
  'statefulsets.apps': {
    ...templated,
    ...stagedRule,
    needs: (set) => [
      ...podNeeds(set, 'spec.template.spec', set.metadata.namespace),
      ...namedAt(set, ['spec.serviceName'], 'services', set.metadata.namespace),
      ...namedAt(set, ['spec.volumeClaimTemplates.*.spec.storageClassName'], 'storageclasses.storage.k8s.io'),
    ],
    needsResources: [...POD_NEEDS_RESOURCES, 'services'],
    // Its claims outlive it, because they are retained until promotion.
    recreatesFor: immutable('spec'),
  },
};

const neverRunning: Record<string, KindRule> = {
  'daemonsets.apps': {
    ...templated,
    shape: (copy) => dropAnnotations(copy, 'deprecated.daemonset.template.generation'),
    recreatesFor: immutable('spec.selector'),
  },
  'jobs.batch': {
    ...templated,
    ...standbyJobRule,
    recreatesFor: immutable('spec'),
  },
  'cronjobs.batch': runsPods('spec.jobTemplate.spec.template.spec'),
  podtemplates: runsPods('template.spec'),
  pods: {
    ...runsPods('spec'),
    skip: ({ metadata }) =>
      metadata.ownerReferences?.length || metadata.annotations?.['kubernetes.io/config.mirror']
        ? 'its owner makes it in the target'
        : undefined,
    shape(copy, source) {
      for (const field of PLACED_POD_FIELDS) delete podSpec(copy)[field];
      dropAnnotations(copy, ...POD_NETWORK_ANNOTATIONS);
      if (isFinished(source) || hasPodEnded(source)) annotate(copy, FINISHED, 'true');
    },
    beforeCreate: preparePod,
    afterRefusal: doWithoutWhatIsGone,
    obstacles: [limitRanges],
    merge: mergePodSpec,
    // A gate cannot be put back. A Pod that never started holds nothing.
    mustRecreate: (desired, live) =>
      !(isGated(live) || hasPodEnded(live)) ||
      runsAgain(desired, live) ||
      fixedSpecChanged(desired, live) ||
      wasResized(desired, live),
    recreatesFor: immutable('spec'),
  },
};

export function workloadRules(keepsRunning: boolean): Record<string, KindRule> {
  const rules = { ...replicated, ...neverRunning };
  if (keepsRunning) for (const [id, rule] of Object.entries(replicated)) rules[id] = yieldingToAutoscaler(rule);
  return rules;
}
