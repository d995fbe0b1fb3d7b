import type { KubeObject } from '../../kube/objects.ts';
import { wasChosen } from '../common/managers.ts';
import { dropLabels } from '../common/metadata.ts';
import { selectingTerms } from '../common/pod-label-keys.ts';

// From 1.35 a binding copies these labels from the Node to the Pod. They tell of the source's choice of Node.
const KEYS = ['topology.kubernetes.io/zone', 'topology.kubernetes.io/region'];

function selectsBy(pod: KubeObject, key: string): boolean {
  return selectingTerms(pod).some(
    ({ labelSelector: selector }) =>
      selector?.matchLabels?.[key] !== undefined || selector?.matchExpressions?.some((each) => each.key === key),
  );
}

/** For a copy that is handed to the target's scheduler. A label that the Pod's author set stays. */
export function dropTopologyLabels(body: KubeObject, source: KubeObject): void {
  const isAuthors = (key: string): boolean => wasChosen(source, 'metadata', 'labels', key) || selectsBy(source, key);
  dropLabels(body, ...KEYS.filter((key) => body.metadata.labels?.[key] !== undefined && !isAuthors(key)));
}

export function keepTopologyLabels(next: KubeObject, live: KubeObject): void {
  for (const key of KEYS) {
    const value = live.metadata.labels?.[key];
    if (value === undefined) dropLabels(next, key);
    else next.metadata.labels = { ...next.metadata.labels, [key]: value };
  }
}
