import { matchesAny } from '../base/glob.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Resource } from '../kube/objects.ts';
import { distinctResources, SECRETS } from '../kube/well-known.ts';
import type { Profile } from '../profiles/types.ts';
import { covers, SEVERAL } from './findings.ts';

/** What add-ons record about one cluster's machines, addresses and past. A standby makes its own, so it lacks none. */
const OF_ONE_CLUSTER = [
  'servicecidrs.networking.k8s.io',
  'clustertrustbundles.certificates.k8s.io',
  'cninodes.vpcresources.k8s.aws',
  '*policyendpoints.networking.k8s.aws',
  'nodeclaims.karpenter.sh',
  ...['endpoints', 'endpointslices', 'identities', 'nodes'].map((plural) => `cilium${plural}.cilium.io`),
  ...['ipam*', 'blockaffinities', 'clusterinformations', 'caliconodestatuses'].map((it) => `${it}.*projectcalico.org`),
  '*.internal.autoscaling.gke.io',
  '*.nodemanagement.gke.io',
  'nodenetworkconfigs.acn.azure.com',
  'verticalpodautoscalercheckpoints.autoscaling.k8s.io',
  '*.wgpolicyk8s.io',
  '*.reports.kyverno.io',
  '*reports.aquasecurity.github.io',
  '*.status.gatekeeper.sh',
];

/**
 * The resources that a standby does not copy, and whose objects it may therefore lack. Secrets are not among them,
 * since the right to list them is the right to read them. Nor is a resource that the config accepts as a whole.
 */
export function uncopiedResources(
  { sync, profile }: { sync: SyncConfig; profile: Profile },
  served: Resource[],
  copied: Array<{ id: string }>,
): Resource[] {
  const isAccepted = (resource: string): boolean =>
    sync.readiness?.accept.some(
      (it) => !it.cause && (it.key ?? SEVERAL) === SEVERAL && covers(it, { resource, key: SEVERAL, cause: '' }),
    ) ?? false;
  return [...distinctResources(served).values()].filter(
    (resource) =>
      ['list', 'watch', 'create'].every((verb) => resource.verbs.includes(verb)) &&
      resource.id !== SECRETS &&
      !copied.some(({ id }) => id === resource.id) &&
      !profile.refuses?.(resource) &&
      !matchesAny(OF_ONE_CLUSTER, resource.id) &&
      !isAccepted(resource.id),
  );
}
