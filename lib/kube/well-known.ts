import { groupBy } from '../base/collections.ts';
import type { Resource } from './objects.ts';

// The few resources that are part of how the API itself works. Every other kind is known only to its rule.

export const NAMESPACES = 'namespaces';
export const DEFINITIONS = 'customresourcedefinitions.apiextensions.k8s.io';
export const SECRETS = 'secrets';

/** The annotation in which kubectl keeps a whole copy of what it applied. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The annotation with which an object opts out of every sync. */
export const IGNORE = 'kube-syncer/ignore';

/** A kind of the core group, for a caller that must work without discovery. */
export function coreResource(kind: string, { namespaced }: Pick<Resource, 'namespaced'>): Resource {
  const singular = kind.toLowerCase();
  const plural = `${singular}s`;
  return {
    id: plural,
    group: '',
    version: 'v1',
    plural,
    singular,
    kind,
    namespaced,
    shortNames: [],
    verbs: [],
    subresources: [],
  };
}

export const NAMESPACE_RESOURCE = coreResource('Namespace', { namespaced: false });
export const NODE_RESOURCE = coreResource('Node', { namespaced: false });
export const POD_RESOURCE = coreResource('Pod', { namespaced: true });

const aliases: Record<string, string> = {
  'events.events.k8s.io': 'events',
  'ingresses.extensions': 'ingresses.networking.k8s.io',
  'networkpolicies.extensions': 'networkpolicies.networking.k8s.io',
  'deployments.extensions': 'deployments.apps',
  'daemonsets.extensions': 'daemonsets.apps',
  'replicasets.extensions': 'replicasets.apps',
  'roles.authorization.openshift.io': 'roles.rbac.authorization.k8s.io',
  'rolebindings.authorization.openshift.io': 'rolebindings.rbac.authorization.k8s.io',
  'clusterroles.authorization.openshift.io': 'clusterroles.rbac.authorization.k8s.io',
  'clusterrolebindings.authorization.openshift.io': 'clusterrolebindings.rbac.authorization.k8s.io',
  'projects.project.openshift.io': NAMESPACES,
};

/** Each resource once: in its preferred version, and under its own group where a second one serves it too. */
export function distinctResources(resources: Resource[]): Map<string, Resource> {
  const byId = new Map(inPreferredVersion(resources).map((resource) => [resource.id, resource]));
  for (const [alias, id] of Object.entries(aliases)) if (byId.has(id)) byId.delete(alias);
  return byId;
}

/** The resource whose objects this one shows under a second group, if any. */
export function aliasOf(id: string): string | undefined {
  return aliases[id];
}

/** Discovery lists the preferred version of each resource first. */
export function inPreferredVersion(resources: Resource[]): Resource[] {
  return [...groupBy(resources, ({ id }) => id).values()].map(([first]) => first);
}
