import type { V1RoleRef } from '@kubernetes/client-node';
import type { KubeObject } from '../../kube/objects.ts';
import { crdRule } from '../common/crds.ts';
import { immutable, namesImmutableField } from '../common/immutable.ts';
import { ingressRule } from '../common/ingresses.ts';
import { baseNamespaceRule } from '../common/namespaces.ts';
import { secretRule } from '../common/secrets.ts';
import { serviceRule } from '../common/services.ts';
import type { KindRule } from '../types.ts';
import { accountRule } from './accounts.ts';
import { lackingFields } from './lacking.ts';
import { namedAt } from './pod-needs.ts';
import { claimRule, volumeRule } from './storage.ts';

const ROLES = 'roles.rbac.authorization.k8s.io';
const CLUSTER_ROLES = 'clusterroles.rbac.authorization.k8s.io';
const INGRESS_CLASSES = 'ingressclasses.networking.k8s.io';

/** It holds nothing but what the source says, and nothing depends on its UID. */
const replaceable: KindRule = { recreatesFor: namesImmutableField };

/** A class describes a cluster's own infrastructure, so where the target has one of that name, it stands. */
const infrastructureClass: KindRule = { ...replaceable, rank: -10, isShared: () => true };

const isPlatformRbac = ({ metadata }: KubeObject): boolean => /^(system|eks|kubeadm):/.test(metadata.name);

const bindingRule: KindRule = {
  // The server lets only the holder of a role's rights bind it, and cannot check that before the role exists.
  needs: (binding) =>
    (binding.roleRef as V1RoleRef | undefined)?.kind === 'Role'
      ? namedAt(binding, ['roleRef.name'], ROLES, binding.metadata.namespace)
      : namedAt(binding, ['roleRef.name'], CLUSTER_ROLES),
  needsResources: [ROLES, CLUSTER_ROLES],
  recreatesFor: immutable('roleRef'),
};

// Admission enforces these on each create, also of an object that in the source is older than they are.
const LAST = 20;

/** The rules for all but workloads. A kind that is not here is copied as it is, and never recreated. */
export const RULES: Record<string, KindRule> = {
  namespaces: { ...baseNamespaceRule, rank: -30, lacking: lackingFields },
  'customresourcedefinitions.apiextensions.k8s.io': crdRule,
  configmaps: { recreatesFor: immutable('data', 'binaryData', 'immutable') },
  secrets: secretRule,
  serviceaccounts: accountRule,
  services: serviceRule,
  endpoints: {
    // A controller that starts deletes Endpoints that have no Service.
    needs: ({ metadata: { namespace, name } }) => [{ resource: 'services', namespace, name }],
    needsResources: ['services'],
  },
  'endpointslices.discovery.k8s.io': { recreatesFor: immutable('addressType') },
  'ingresses.networking.k8s.io': {
    ...ingressRule,
    needs: (ingress) => [
      ...namedAt(ingress, ['spec.tls.*.secretName'], 'secrets', ingress.metadata.namespace),
      ...namedAt(ingress, ['spec.ingressClassName'], INGRESS_CLASSES),
    ],
    needsResources: ['secrets', INGRESS_CLASSES],
  },
  persistentvolumeclaims: claimRule,
  persistentvolumes: volumeRule,
  limitranges: { rank: LAST },
  resourcequotas: { rank: LAST, recreatesFor: immutable('spec.scopes') },
  [CLUSTER_ROLES]: {
    isShared: isPlatformRbac,
    // The target's controller gathers an aggregated role's rules.
    shape(copy) {
      if (copy.aggregationRule) delete copy.rules;
    },
    merge(next, live, desired) {
      if (desired.aggregationRule) next.rules = live.rules;
    },
  },
  'rolebindings.rbac.authorization.k8s.io': bindingRule,
  'clusterrolebindings.rbac.authorization.k8s.io': {
    ...bindingRule,
    needsResources: [CLUSTER_ROLES],
    isShared: isPlatformRbac,
  },
  [INGRESS_CLASSES]: infrastructureClass,
  'storageclasses.storage.k8s.io': infrastructureClass,
  'volumeattributesclasses.storage.k8s.io': infrastructureClass,
  'runtimeclasses.node.k8s.io': infrastructureClass,
  'deviceclasses.resource.k8s.io': infrastructureClass,
  'priorityclasses.scheduling.k8s.io': { ...replaceable, rank: -10 },
  'csidrivers.storage.k8s.io': replaceable,
  'resourceclaims.resource.k8s.io': replaceable,
  'resourceclaimtemplates.resource.k8s.io': replaceable,
};
