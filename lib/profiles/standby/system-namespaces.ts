import type { SyncConfig } from '../../config/types.ts';
import type { KubeObject } from '../../kube/objects.ts';

export const SYSTEM_NAMESPACES = ['kube-system', 'kube-public', 'kube-node-lease'];

export const PLATFORM_LABELS = ['addonmanager.kubernetes.io/mode', 'eks.amazonaws.com/component'];
const PLATFORM_MANAGER = /^(kubeadm|eks|kubelet|kube-(apiserver|controller-manager|scheduler|addon-manager))$/;
/** People do edit these, but each describes its own cluster: its network, its version, who may sign in. */
const OF_THE_CLUSTER = /^(aws-auth|aws-node|cluster-info|coredns|kube-dns|kube-proxy|kubeadm-config|kubelet-config)$/;

/** Those of Kubernetes' own namespaces that `select` names without a wildcard. */
export function namedSystemNamespaces({ select: { resources = {}, ...top } }: SyncConfig): string[] {
  const named = [top, ...Object.values(resources)].flatMap(({ namespaces = [] }) => namespaces);
  return SYSTEM_NAMESPACES.filter((name) => named.includes(name));
}

/** Whether an object in one of those namespaces came with the cluster, as opposed to being put there by people. */
export function cameWithCluster({ metadata: { name, labels, managedFields = [] } }: KubeObject): boolean {
  const authors = managedFields.filter(({ subresource }) => !subresource);
  return (
    OF_THE_CLUSTER.test(name) ||
    /^(system|eks|kubeadm):/.test(name) ||
    PLATFORM_LABELS.some((label) => labels?.[label]) ||
    (authors.length > 0 && authors.every(({ manager = '' }) => PLATFORM_MANAGER.test(manager)))
  );
}
