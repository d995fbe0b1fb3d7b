import { promote } from '../../../lib/failover/promote.ts';
import { openCluster, withOpened } from '../../../lib/run/connect.ts';
import type { Json } from '../../local/index.ts';
import { webhookConfiguration } from '../profiles/webhook.ts';

/** The keys of a standby that spares itself the readiness check at its first audit. */
export const STANDBY = { profile: 'standby', readiness: { atAudit: false } };

/** Promotes a harness sync in this process. */
export function promoteNow({ sync, store }: Json, options: Json = {}) {
  return withOpened(async (own) => {
    const target = own(await openCluster(sync.target, { side: 'target' }));
    return promote({ sync, store, target, confirm: async () => {}, ...options });
  });
}

/** A server-side apply. It is not forced, so it throws at a conflict. */
export async function apply(plane: Json, manager: string, object: Json) {
  const path = `${await plane.pathOf(object)}?fieldManager=${manager}`;
  return plane.request('PATCH', path, object, { 'content-type': 'application/apply-patch+yaml' });
}

/** What a Deployment's controller would report once its Pods are up. */
export async function reportReady(plane: Json, workload: Json) {
  const { metadata, spec } = await plane.get(workload);
  const { replicas } = spec;
  await plane.patchStatus(workload, { observedGeneration: metadata.generation, replicas, readyReplicas: replicas });
}

export const keysOf = (entries: Json[]) => entries.map(({ key }) => key).sort();

/** A webhook configuration that fails closed, for a resource that these tests do not write. */
export function hook(name: string, clientConfig: Json, fields: Json = {}) {
  const base = webhookConfiguration('Validating', ['podtemplates'], clientConfig);
  return { ...base, metadata: { name }, webhooks: [{ ...base.webhooks[0], name: `${name}.example.com`, ...fields }] };
}
