import { eksExecCredentials } from '../aws/eks-exec.ts';
import { stateNamespace, stateTable } from '../config/state-place.ts';
import type { ClusterRef, RequestLimits, SourceRef, SyncConfig } from '../config/types.ts';
import type { Cluster, Source } from '../kube/api.ts';
import { KubeClient } from '../kube/client.ts';
import type { ClusterAccess } from '../kube/credentials/access.ts';
import { accessFromKubeconfigFile, inClusterAccess } from '../kube/credentials/kubeconfig.ts';
import type { ConnectLambda } from '../plugins/protocol.ts';
import { SegmentFolder } from '../record/folder-segments.ts';
import { isS3, type SegmentStore } from '../record/format.ts';
import { ConfigMapStore } from '../state/configmap-store.ts';
import { FolderStore } from '../state/folder-store.ts';
import type { Store } from '../state/store.ts';

// The AWS SDK and the file readers are loaded only by a sync that uses them.

/**
 * The context that each side of a loaded config first resolved to. Every window reads the kubeconfig again, for its
 * rotated credentials, but `kubectl config use-context` must not turn a running sync to another cluster.
 */
const fixedContexts = new WeakMap<ClusterRef, string>();

async function accessTo(ref: ClusterRef): Promise<ClusterAccess> {
  if ('kubeconfig' in ref) {
    const context = ref.context ?? fixedContexts.get(ref);
    const access = await accessFromKubeconfigFile(ref.kubeconfig, context, { serveExec: eksExecCredentials });
    fixedContexts.set(ref, access.context);
    return access;
  }
  if ('inCluster' in ref) return inClusterAccess();
  const { awsClusterAccess } = await import('../aws/cluster-access.ts');
  return awsClusterAccess(ref);
}

export async function openCluster(
  ref: ClusterRef,
  options: { side: 'source' | 'target'; limits?: RequestLimits },
): Promise<Cluster> {
  return new KubeClient(await accessTo(ref), options);
}

/** `target` lends its discovery to a file, which cannot describe the kinds that it lacks. */
export async function openSource(
  ref: SourceRef,
  options: { limits?: RequestLimits; target?: Source } = {},
): Promise<Source> {
  if (!('file' in ref || 'url' in ref)) return openCluster(ref, { side: 'source', limits: options.limits });
  const { openSnapshotSource } = await import('../sources/snapshot-source.ts');
  return openSnapshotSource(ref, options.target);
}

/** A folder, or `s3://BUCKET/PREFIX`. Requests to the bucket are cut off when `signal` aborts. */
export async function openSegments(location: string, signal?: AbortSignal, kmsKey?: string): Promise<SegmentStore> {
  if (!isS3(location)) return new SegmentFolder(location);
  const { SegmentBucket } = await import('../aws/s3-segments.ts');
  return new SegmentBucket(location, signal, kmsKey);
}

type StoreOwner = Pick<SyncConfig, 'target'>;
export type StoreOf = (sync: StoreOwner) => Store;

export async function openStore(state: string, { target }: StoreOwner): Promise<Store> {
  const namespace = stateNamespace(state);
  return namespace ? storeInTarget(namespace, target) : openSharedStore(state);
}

/** It has a connection of its own, so that no queue of copies or `limits` can delay a lease's renewal. */
function storeInTarget(namespace: string, target: ClusterRef): Store {
  return new ConfigMapStore(namespace, () => openCluster(target, { side: 'target' }));
}

async function openSharedStore(state: string): Promise<Store> {
  const table = stateTable(state);
  if (!table) return new FolderStore(state);
  const { DynamoStore } = await import('../aws/dynamo-store.ts');
  return new DynamoStore(table);
}

export const connectLambda: ConnectLambda = async (arn, timeoutMs) =>
  (await import('../aws/lambda-plugin.ts')).connectLambda(arn, timeoutMs);

export function withStore<T>(state: string, sync: StoreOwner, work: (store: Store) => Promise<T>): Promise<T> {
  return withOpened(async (own) => work(own(await openStore(state, sync))));
}

/** For several syncs. They share a folder or a table, but each has its ConfigMaps in its own target. */
export function withStores<T>(state: string, work: (storeOf: StoreOf) => Promise<T>): Promise<T> {
  return withOpened(async (own) => {
    const namespace = stateNamespace(state);
    if (!namespace) {
      const shared = own(await openSharedStore(state));
      return work(() => shared);
    }
    const stores = new Map<ClusterRef, Store>();
    return work(({ target }) => {
      const store = stores.get(target) ?? own(storeInTarget(namespace, target));
      stores.set(target, store);
      return store;
    });
  });
}

type Own = <T extends { close(): void }>(opened: T) => T;

/** Runs `work`, and then closes everything that it has passed through `own`. */
export async function withOpened<T>(work: (own: Own) => Promise<T>): Promise<T> {
  const all: { close(): void }[] = [];
  try {
    return await work((opened) => {
      all.push(opened);
      return opened;
    });
  } finally {
    for (const opened of all) opened.close();
  }
}
