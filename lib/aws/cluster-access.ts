import type { ClusterRef } from '../config/types.ts';
import type { ClusterAccess } from '../kube/credentials/access.ts';

export type AwsClusterRef = Extract<ClusterRef, { eks: string } | { secret: string }>;

/** Reaches a cluster that AWS knows of. Only the SDK clients that its form needs are loaded. */
export async function awsClusterAccess(ref: AwsClusterRef): Promise<ClusterAccess> {
  if ('secret' in ref) return (await import('./secrets.ts')).secretAccess(ref);
  const { eksAccess } = await import('./eks-access.ts');
  return eksAccess({ cluster: ref.eks, region: ref.region, roleArn: ref.roleArn, externalId: ref.externalId });
}
