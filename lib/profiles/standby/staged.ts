import type { V1StatefulSetSpec, V1StatefulSetStatus } from '@kubernetes/client-node';
import { isJsonObject } from '../../base/json.ts';
import { PREFIX } from '../../copy/stamp.ts';
import { unlessCode } from '../../kube/api.ts';
import type { KubeObject, Resource } from '../../kube/objects.ts';
import { coreResource } from '../../kube/well-known.ts';
import { annotate } from '../common/metadata.ts';
import type { KindRule } from '../types.ts';
import { valuesAt } from './pod-needs.ts';

// A StatefulSet can have a template that its Pods do not run yet. A copy has no history, so all its Pods would.

/** `left-out`: the copy has the template that the source runs. `included`: that is unknown, so it has the staged one. */
export const STAGED = `${PREFIX}staged`;

const REVISIONS: Resource = {
  ...coreResource('ControllerRevision', { namespaced: true }),
  id: 'controllerrevisions.apps',
  group: 'apps',
};

function marked(set: KubeObject, value: 'left-out' | 'included', spec = set.spec): KubeObject {
  const result = { ...set, metadata: { ...set.metadata }, spec };
  annotate(result, STAGED, value);
  return result;
}

export const stagedRule: KindRule = {
  alsoReads: { resource: REVISIONS.id, without: 'a partitioned StatefulSet is copied with its staged template' },
  async asRunning(set, source) {
    const spec = (set.spec ?? {}) as V1StatefulSetSpec;
    const {
      currentRevision,
      updateRevision,
      replicas = 0,
      updatedReplicas = 0,
    } = (set.status ?? {}) as V1StatefulSetStatus;
    // Under OnDelete the controller does not keep `currentRevision` up to date, so that may be of no Pod at all.
    if (spec.updateStrategy?.type === 'OnDelete') return updatedReplicas < replicas ? marked(set, 'included') : set;
    if (!spec.updateStrategy?.rollingUpdate?.partition || !currentRevision) return set;
    const isObserved = (set.status as V1StatefulSetStatus).observedGeneration === set.metadata.generation;
    if (isObserved && currentRevision === updateRevision) return set;
    const name = { namespace: set.metadata.namespace, name: currentRevision };
    const [stored] = valuesAt(await unlessCode(source.get(REVISIONS, name), 403, 404), ['data', 'spec', 'template']);
    if (!isJsonObject(stored)) return currentRevision === updateRevision ? set : marked(set, 'included');
    const { $patch: _patch, ...template } = stored;
    return marked(set, 'left-out', { ...spec, template });
  },
  shape(copy, { metadata: { annotations } }) {
    if (annotations?.[STAGED]) annotate(copy, STAGED, annotations[STAGED]);
  },
};
