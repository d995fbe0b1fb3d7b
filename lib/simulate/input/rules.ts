import { parseSync } from '../../config/schema.ts';
import type { SyncConfig } from '../../config/types.ts';
import type { KubeObject, Resource } from '../../kube/objects.ts';
import { LAST_APPLIED } from '../../kube/well-known.ts';
import { plainCopy } from '../../plan/place.ts';
import { simulatorRule } from '../../profiles/simulator/rules.ts';
import type { KindRule } from '../../profiles/types.ts';
import { redact } from '../../rules/shape/redact.ts';

/** The settings under which the `simulator` profile shapes a simulation's objects. Its two clusters are never opened. */
export const SIMULATION: SyncConfig = parseSync({
  name: 'simulation',
  source: { file: 'input' },
  target: { kubeconfig: 'control-plane' },
  profile: 'simulator',
  placement: 'reschedule',
  redact: false,
});

const rules = new Map<string, KindRule>();

export function ruleOf(resource: Resource): KindRule {
  const rule = rules.get(resource.id) ?? simulatorRule(SIMULATION, resource);
  rules.set(resource.id, rule);
  return rule;
}

/** In place. Annotations stay, since a candidate's plugin may read any of them. */
export function withoutCredentials(object: KubeObject): KubeObject {
  return redact(object, (annotation) => annotation !== LAST_APPLIED);
}

export function shaped(resource: Resource, source: KubeObject): KubeObject {
  const copy = plainCopy(source);
  ruleOf(resource).shape?.(copy, source);
  return copy;
}
