import { cloneJson } from '../../base/json.ts';
import { tagOf } from '../../copy/stamp.ts';
import type { KubeObject, Resource } from '../../kube/objects.ts';
import { NAMESPACES, POD_RESOURCE } from '../../kube/well-known.ts';
import { claimSpec, volumeSpec } from '../../profiles/common/volumes.ts';
import { placeInSample } from '../../rules/sample.ts';
import { mapNamespaceReferences } from '../../rules/shape/namespace-references.ts';
import type { ObjectStep, Step } from '../input/steps.ts';

const SEED = 'load';
/** A Namespace's name has 63 characters at most. */
const LONGEST_STEM = 54;

/**
 * Runs each workload `factor` times: 1.3 runs three in ten twice, and 0.7 drops three in ten. Each further copy lives in
 * a Namespace of its own, with its own Services, budgets and claims, so its selectors see only its own Pods.
 */
export function* withLoad(steps: Iterable<Step>, factor: number, resources: Resource[]): Iterable<Step> {
  const timesOf = new Map<string, number>();
  for (const step of steps) {
    if ('object' in step) {
      yield* repeated(step, isOfNamespace(step) ? Math.max(Math.ceil(factor), 1) : 1, resources);
      continue;
    }
    if (step.is === 'arrives' && step.traits.role === 'scheduled') {
      const times = Math.floor(factor) + Number(placeInSample(step.traits.workload, SEED) < factor % 1);
      if (times !== 1) timesOf.set(step.id, times);
    }
    yield* repeated(step, timesOf.get(step.id) ?? 1, resources);
    if (step.is === 'ends') timesOf.delete(step.id);
  }
}

function isOfNamespace({ resource, object, is }: ObjectStep): boolean {
  // Storage capacity describes the cluster, whatever namespace it is reported in. An unclaimed volume is capacity too.
  if (resource.startsWith('csistoragecapacities.')) return false;
  if (resource === 'persistentvolumes') return is === 'remove' || volumeSpec(object).claimRef !== undefined;
  return resource === NAMESPACES || object.metadata.namespace !== undefined;
}

function repeated(step: Step, times: number, resources: Resource[]): Step[] {
  return Array.from({ length: times }, (_, index) =>
    index === 0 ? step : copyOf(cloneJson(step), index + 1, resources),
  );
}

function copyOf(step: Step, number: number, resources: Resource[]): Step {
  const rename = (name: string): string =>
    `${name.length > LONGEST_STEM ? `${name.slice(0, LONGEST_STEM - 9)}-${tagOf(name)}` : name}-load-${number}`;
  const move = (resource: Resource | undefined, object: KubeObject): void => {
    const { metadata } = object;
    if (resource) mapNamespaceReferences(resource, object, rename);
    if (metadata.namespace) metadata.namespace = rename(metadata.namespace);
    else metadata.name = rename(metadata.name);
  };
  if ('object' in step) {
    move(
      resources.find(({ id }) => id === step.resource),
      step.object,
    );
    const claim = claimSpec(step.object);
    if (step.resource === 'persistentvolumeclaims' && claim.volumeName) claim.volumeName = rename(claim.volumeName);
    const { csi } = volumeSpec(step.object);
    if (step.resource === 'persistentvolumes' && csi) csi.volumeHandle += `-${number}`;
    return step;
  }
  step.id += `.${number}`;
  if ('pod' in step) move(POD_RESOURCE, step.pod);
  if (step.is === 'arrives') {
    const { traits } = step;
    traits.openingNode = undefined;
    if (traits.gang) traits.gang.name = traits.gang.name.replace(/^[^/]*/, rename);
  }
  return step;
}
