import { SyncError } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { STAMP, SYNC_LABEL } from '../copy/stamp.ts';
import { hasCode, type Source, unlessCode } from '../kube/api.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { listObjects, listPages } from '../kube/pager.ts';
import { NODE_RESOURCE, POD_RESOURCE } from '../kube/well-known.ts';
import type { Profile } from '../profiles/types.ts';

export const NODE_LEASE_NAMESPACE = 'kube-node-lease';
/** The Nodes that no sync has made. */
export const OWN_NODES = { labelSelector: `!${SYNC_LABEL}` };

const DEFAULT_LEASE_SECONDS = 40;
/** A Lease holds its kubelet's time, which may trail the API server's. */
const CLOCK_SKEW_MS = 60_000;
const EKS_ADDRESS = /\.eks\.amazonaws\.com(:\d+)?(\/|$)/;

interface Check {
  sync: SyncConfig;
  profile: Profile;
  target: Source;
  served: Resource[];
  signal?: AbortSignal;
}

export const forbidsKubelets = ({ sync, profile }: Pick<Check, 'sync' | 'profile'>): boolean =>
  profile.copiesPods === true && !sync.allowLiveTarget;

export const nodesAmong = (served: Resource[]): Resource | undefined => served.find(({ id }) => id === 'nodes');

export function mayHaveKubelet(node: KubeObject): boolean {
  const { annotations = {} } = node.metadata;
  const version = (node.status as { nodeInfo?: { kubeletVersion?: string } } | undefined)?.nodeInfo?.kubeletVersion;
  return !(STAMP in annotations || 'kwok.x-k8s.io/node' in annotations || /^(kwok|fake)/.test(version ?? ''));
}

/** How the target would run the copied Pods, if it would. It throws `SyncError` where that cannot be ruled out. */
export async function whyPodsWouldRun(check: Check): Promise<string | undefined> {
  const { sync, target, served, signal } = check;
  const nodes = nodesAmong(served);
  const leases = served.find(({ id }) => id === 'leases.coordination.k8s.io');
  if (!forbidsKubelets(check) || !nodes || !leases) return undefined;
  const harm = `so the ${sync.profile} profile would run the source's Pods for real`;
  if (EKS_ADDRESS.test(target.endpoint)) return `it is an EKS cluster, which can start Nodes, ${harm}`;
  const suspects = await unlessCode(namesOf(listPages(target, nodes, { ...OWN_NODES, signal }), mayHaveKubelet), 403);
  if (suspects?.length === 0) return undefined;
  try {
    const scope = { namespace: NODE_LEASE_NAMESPACE, signal };
    const { time } = await target.position(leases, scope);
    for (const name of await namesOf(listPages(target, leases, scope), (lease) => isFresh(lease, time))) {
      const node = (suspects?.includes(name) ?? true) && (await target.get(nodes, { name }, { signal }));
      if (node && mayHaveKubelet(node)) return `Node ${name} has a live kubelet, ${harm}`;
    }
    return undefined;
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    throw new SyncError({
      object: `sync ${sync.name}, target ${target.endpoint}`,
      cause: 'it refused to show its Nodes or their Leases (403 Forbidden), so it may have live kubelets',
      remedy: `grant the access that "kube-syncer rbac --side target" prints, or set "allowLiveTarget: true"`,
    });
  }
}

/** The Pods with a sync's label that a kubelet could run: all that are not on a fake Node. */
export async function* runnablePods(target: Source, sync: string, signal?: AbortSignal) {
  const options = { labelSelector: `${SYNC_LABEL}=${sync}`, metadataOnly: true, signal };
  async function* on(node: string): AsyncGenerator<[Resource, KubeObject]> {
    const listed = listObjects(target, POD_RESOURCE, { ...options, fieldSelector: `spec.nodeName=${node}` });
    for await (const pod of listed) yield [POD_RESOURCE, pod];
  }
  // The unbound come first, so that one which is bound meanwhile is still found.
  yield* on('');
  for await (const node of listObjects(target, NODE_RESOURCE, { ...OWN_NODES, signal }))
    if (mayHaveKubelet(node)) yield* on(node.metadata.name);
}

function isFresh(lease: KubeObject, now: number): boolean {
  const spec = lease.spec as { renewTime?: string; leaseDurationSeconds?: number } | undefined;
  const lasts = (spec?.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000;
  return Date.parse(spec?.renewTime ?? '') + lasts + CLOCK_SKEW_MS > now;
}

async function namesOf(
  pages: ReturnType<typeof listPages>,
  counts: (object: KubeObject) => boolean,
): Promise<string[]> {
  const names: string[] = [];
  for await (const { items } of pages) names.push(...items.filter(counts).map(({ metadata }) => metadata.name));
  return names;
}
