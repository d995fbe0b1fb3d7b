import type { Resource } from '../../kube/objects.ts';
import { refusesAddresses } from '../common/cluster-made.ts';

const inGroup = (group: string, ...plurals: string[]): string[] => plurals.map((plural) => `${plural}.${group}`);

/** They take part in the API server's own requests. */
export const POLICY_RESOURCES: ReadonlySet<string> = new Set([
  ...inGroup(
    'admissionregistration.k8s.io',
    'mutatingwebhookconfigurations',
    'validatingwebhookconfigurations',
    'mutatingadmissionpolicies',
    'mutatingadmissionpolicybindings',
    'validatingadmissionpolicies',
    'validatingadmissionpolicybindings',
  ),
  'apiservices.apiregistration.k8s.io',
]);

export const DEFAULT_RESOURCES: ReadonlySet<string> = new Set([
  ...POLICY_RESOURCES,
  'namespaces',
  'configmaps',
  'secrets',
  'serviceaccounts',
  'services',
  'endpoints',
  'persistentvolumeclaims',
  'pods',
  'podtemplates',
  'replicationcontrollers',
  'limitranges',
  'resourcequotas',
  ...inGroup('apps', 'deployments', 'statefulsets', 'daemonsets', 'replicasets'),
  ...inGroup('batch', 'jobs', 'cronjobs'),
  ...inGroup('networking.k8s.io', 'ingresses', 'ingressclasses', 'networkpolicies'),
  ...inGroup('rbac.authorization.k8s.io', 'roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'),
  ...inGroup('resource.k8s.io', 'deviceclasses', 'resourceclaims', 'resourceclaimtemplates'),
  ...inGroup('storage.k8s.io', 'storageclasses', 'volumeattributesclasses'),
  'customresourcedefinitions.apiextensions.k8s.io',
  'endpointslices.discovery.k8s.io',
  'horizontalpodautoscalers.autoscaling',
  'poddisruptionbudgets.policy',
  'priorityclasses.scheduling.k8s.io',
  'runtimeclasses.node.k8s.io',
]);

const OF_MACHINES = new Set([
  'nodes',
  ...inGroup('storage.k8s.io', 'csinodes', 'csistoragecapacities', 'volumeattachments'),
  'resourceslices.resource.k8s.io',
]);

const OF_CONTROLLERS = new Set([
  'events',
  'events.events.k8s.io',
  'controllerrevisions.apps',
  ...inGroup('coordination.k8s.io', 'leases', 'leasecandidates'),
  ...inGroup('certificates.k8s.io', 'certificatesigningrequests', 'podcertificaterequests'),
  'storageversions.internal.apiserver.k8s.io',
  'storageversionmigrations.storagemigration.k8s.io',
]);

export function refusal(resource: Resource): string | undefined {
  if (OF_MACHINES.has(resource.id)) return "they describe the source's machines, and a standby has its own";
  if (OF_CONTROLLERS.has(resource.id)) return "they record the work of the source's controllers";
  return refusesAddresses(resource);
}
