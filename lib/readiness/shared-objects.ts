import { equalJson } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { LAST_APPLIED, NAMESPACES } from '../kube/well-known.ts';
import { objectsIn } from '../rules/shape/pod-templates.ts';
import { examplesOf, type Finding } from './findings.ts';

// A Namespace or a ServiceAccount that the target had first stays its own, so what the source set on it may not arrive.

/** Each cluster sets these for itself. */
const OF_THE_CLUSTER =
  /^(kubernetes\.io\/metadata\.name$|kube-syncer\/|([\w.-]+\.)?(openshift\.io|cattle\.io|operatorframework\.io)\/)/;

function unmet(wanted: Record<string, string> = {}, present: Record<string, string> = {}): string[] {
  const keys = Object.keys(wanted).filter((key) => key !== LAST_APPLIED && !OF_THE_CLUSTER.test(key));
  return keys.filter((key) => wanted[key] !== present[key]);
}

/** What the target's own object lacks of the source's. It names keys, never values. */
export function compareShared(
  resource: string,
  wanted: KubeObject,
  own: KubeObject,
): Array<Omit<Finding, 'resource' | 'key'>> {
  const labels = unmet(wanted.metadata.labels, own.metadata.labels).map((key) => `the label ${key}`);
  const annotations = unmet(wanted.metadata.annotations, own.metadata.annotations).map(
    (key) => `the annotation ${key}`,
  );
  const automount = 'automountServiceAccountToken';
  const pullSecrets = objectsIn(wanted.imagePullSecrets)
    .filter(({ name }) => !objectsIn(own.imagePullSecrets).some((other) => other.name === name))
    .map(({ name }) => `the pull secret ${name}`);
  const fields = [...(equalJson(wanted[automount] ?? true, own[automount] ?? true) ? [] : [automount]), ...pullSecrets];
  // Policies and selectors read a Namespace's labels, and a cloud reads an account's annotations for its role.
  const [vital, other] = resource === NAMESPACES ? [labels, annotations] : [[...annotations, ...fields], labels];
  const finding = (severity: Finding['severity'], lacks: string[]) =>
    lacks.length === 0
      ? []
      : {
          severity,
          cause: `the target has its own, which differs from the source's in ${examplesOf(lacks)}`,
          remedy: 'set that in the target, or set "onConflict: adopt"',
        };
  return [finding('problem', vital), finding('note', other)].flat();
}
