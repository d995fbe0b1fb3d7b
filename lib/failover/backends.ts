import type {
  V1Endpoint,
  V1ServiceSpec,
  V1ValidatingAdmissionPolicyBindingSpec,
  V1ValidatingAdmissionPolicySpec,
} from '@kubernetes/client-node';
import { PROMOTED_LABEL, SYNC_LABEL } from '../copy/stamp.ts';
import { groupOf, type KubeObject, keyOf } from '../kube/objects.ts';
import { backendsOf, POLICIES } from '../profiles/standby/policies.ts';
import type { Copy } from './survey.ts';
import type { TargetView } from './target-view.ts';

// Whether a shelved object may be created. A webhook, a policy or an APIService that cannot work would lock the cluster.

/** An object that promotion does not start, on purpose. */
export interface LeftOut {
  resource: string;
  key: string;
  /** The target has its `own`; its `backend` or parameters would be missing; the source has `deleted` it. */
  reason: 'own' | 'backend' | 'deleted';
  cause: string;
}

type Why = Pick<LeftOut, 'reason' | 'cause'>;

const specOf = (service: KubeObject) => (service.spec ?? {}) as V1ServiceSpec;

/** The workloads whose Pods a Service would send to. */
export function serversOf(service: KubeObject, copies: Copy[]): Copy[] {
  const selector = Object.entries(specOf(service).selector ?? {});
  const isSelected = ({ name, pods }: Copy): boolean =>
    name.namespace === service.metadata.namespace && selector.every(([key, value]) => pods?.labels[key] === value);
  return selector.length > 0 ? copies.filter(isSelected) : [];
}

/** True where a Service has somewhere to send a request now. */
export async function hasEndpoints(view: TargetView, service: KubeObject): Promise<boolean> {
  if (specOf(service).type === 'ExternalName') return true;
  const { namespace, name } = service.metadata;
  const labelSelector = `kubernetes.io/service-name=${name}`;
  const slices = await view.list('endpointslices.discovery.k8s.io', { namespace, labelSelector });
  const endpoints = slices.flatMap((slice) => (slice.endpoints ?? []) as V1Endpoint[]);
  return endpoints.some(({ conditions }) => conditions?.ready !== false);
}

/** Why a shelved object is not to be created, if it is not. `starting` are the copies that will be there, and run. */
export async function whyLeftOut(
  view: TargetView,
  sync: string,
  copy: Copy,
  starting: Copy[],
): Promise<Why | undefined> {
  const object = copy.entry?.object;
  if (!object) return undefined;
  const own = await findOwn(view, sync, copy, object);
  if (own) return { reason: 'own', cause: `the target has its own${own === keyOf(copy.name) ? '' : `, as ${own}`}` };

  for (const { service: name } of backendsOf(copy.resource.id, object)) {
    const service = name && (await view.get('services', name));
    if (!name || (service && (serversOf(service, starting).length > 0 || (await hasEndpoints(view, service)))))
      continue;
    const lack = service ? 'nothing would run behind' : 'the target lacks';
    return { reason: 'backend', cause: `${lack} its backend, the Service ${keyOf(name)}` };
  }
  const policies = POLICIES.get(copy.resource.id)?.binds;
  return policies ? whyUnbound(view, object, policies, starting) : undefined;
}

/** The key of the target's object that has this one's name, or one of its webhooks. */
async function findOwn(view: TargetView, sync: string, { resource }: Copy, object: KubeObject) {
  const hookNames = (each: KubeObject): unknown[] =>
    backendsOf(resource.id, each).flatMap(({ webhook }) => webhook?.name ?? []);
  const hooks = hookNames(object);
  const live =
    hooks.length > 0
      ? await view.list(resource.id)
      : [await view.get(resource.id, object.metadata)].flatMap((it) => it ?? []);
  const own = live.find(
    (each) =>
      ![PROMOTED_LABEL, SYNC_LABEL].some((label) => each.metadata.labels?.[label] === sync) &&
      (keyOf(each.metadata) === keyOf(object.metadata) || hookNames(each).some((name) => hooks.includes(name))),
  );
  return own && keyOf(own.metadata);
}

/** A policy acts only through a binding, and one whose parameters are missing denies every request that it matches. */
async function whyUnbound(
  view: TargetView,
  binding: KubeObject,
  policies: string,
  starting: Copy[],
): Promise<Why | undefined> {
  const { policyName = '', paramRef } = (binding.spec ?? {}) as V1ValidatingAdmissionPolicyBindingSpec;
  const shelved = (id: string, key: string): KubeObject | undefined =>
    starting.find(({ resource, name }) => resource.id === id && keyOf(name) === key)?.entry?.object;
  const policy = (await view.get(policies, { name: policyName })) ?? shelved(policies, policyName);
  const { paramKind, failurePolicy } = (policy?.spec ?? {}) as V1ValidatingAdmissionPolicySpec;
  if (!paramKind || failurePolicy === 'Ignore') return undefined;

  const group = groupOf(paramKind.apiVersion ?? '');
  const params = [...view.served.values()].find((each) => each.group === group && each.kind === paramKind.kind);
  const lacks = (what: string): Why => ({ reason: 'backend', cause: `the target lacks its parameters, ${what}` });
  if (!params) return lacks(`the kind ${paramKind.kind}`);
  if (!paramRef || paramRef.parameterNotFoundAction === 'Allow') return undefined;
  const { namespace, name, selector } = paramRef;
  const coming = starting.flatMap(({ resource, entry }) => (resource.id === params.id ? (entry?.object ?? []) : []));
  const isMeant = ({ metadata }: KubeObject): boolean =>
    (!namespace || metadata.namespace === namespace) &&
    (!name || metadata.name === name) &&
    Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => metadata.labels?.[key] === value);
  if ([...coming, ...(await view.list(params.id, { namespace, metadataOnly: true }))].some(isMeant)) return undefined;
  return lacks(`the ${params.kind} ${name ? keyOf({ namespace, name }) : 'that it selects'}`);
}
