import { isJsonObject, type JsonObject } from '../../base/json.ts';
import { childOf } from '../../base/pointer.ts';
import type { KubeObject, ObjectName } from '../../kube/objects.ts';
import { DEFINITIONS } from '../../kube/well-known.ts';

// The kinds that put something in the path of the API server's requests, so that a broken one can lock a cluster.

const ADMISSION = 'admissionregistration.k8s.io';

/** A server that the API server calls. */
export interface Backend {
  /** Absent where it is reached by a URL. */
  service?: ObjectName;
  /** Requests fail while it does not answer. */
  failsClosed: boolean;
  /** The entry of `webhooks`, where it is an admission webhook. */
  webhook?: JsonObject;
}

export interface PolicyRule {
  backends?(object: KubeObject): Backend[];
  /** For a binding: the resource of its policy. */
  binds?: string;
}

const at = (object: unknown, path: string): unknown => path.split('.').reduce(childOf, object);

function serviceAt(object: unknown, path: string): ObjectName | undefined {
  const service = at(object, path);
  return isJsonObject(service) ? { namespace: String(service.namespace), name: String(service.name) } : undefined;
}

const alwaysNeeded = (service: ObjectName | undefined): Backend[] => (service ? [{ service, failsClosed: true }] : []);

const webhooks: PolicyRule = {
  backends: ({ webhooks: all }) =>
    (Array.isArray(all) ? all.filter(isJsonObject) : []).map((webhook) => ({
      service: serviceAt(webhook, 'clientConfig.service'),
      failsClosed: webhook.failurePolicy !== 'Ignore',
      webhook,
    })),
};

/** In the order in which promotion creates them. */
export const POLICIES: ReadonlyMap<string, PolicyRule> = new Map([
  // One that is unavailable breaks discovery, and with that the deletion of every Namespace.
  ['apiservices.apiregistration.k8s.io', { backends: (api) => alwaysNeeded(serviceAt(api, 'spec.service')) }],
  [`mutatingadmissionpolicies.${ADMISSION}`, {}],
  [`validatingadmissionpolicies.${ADMISSION}`, {}],
  [`mutatingadmissionpolicybindings.${ADMISSION}`, { binds: `mutatingadmissionpolicies.${ADMISSION}` }],
  [`validatingadmissionpolicybindings.${ADMISSION}`, { binds: `validatingadmissionpolicies.${ADMISSION}` }],
  [`mutatingwebhookconfigurations.${ADMISSION}`, webhooks],
  [`validatingwebhookconfigurations.${ADMISSION}`, webhooks],
]);

export const isPolicy = (resource: string): boolean => POLICIES.has(resource);

/** The servers that an object has the API server call. A definition's is its conversion webhook. */
export function backendsOf(resource: string, object: KubeObject): Backend[] {
  if (resource === DEFINITIONS) return alwaysNeeded(serviceAt(object, 'spec.conversion.webhook.clientConfig.service'));
  return POLICIES.get(resource)?.backends?.(object) ?? [];
}
