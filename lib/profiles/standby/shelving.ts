import type { SyncConfig } from '../../config/types.ts';
import { readStamp } from '../../copy/stamp.ts';
import { unlessCode } from '../../kube/api.ts';
import type { KubeObject, ObjectName, Resource } from '../../kube/objects.ts';
import { isBuiltInGroup, resolveResourceName } from '../../kube/resource-names.ts';
import type { KindRule, RuleContext } from '../types.ts';
import { valuesAt } from './pod-needs.ts';
import { POLICY_RESOURCES } from './resources.ts';

/** After the Services that they call, and before the workloads behind those are stopped. */
const POLICY_RANK = 5;

export const isAmong = (names: string[] | undefined, resource: Resource): boolean =>
  names?.some((name) => resolveResourceName(name, [resource]).length > 0) ?? false;

/** The Services that a webhook configuration or an APIService calls. */
function backendsOf(policy: KubeObject): ObjectName[] {
  const paths = ['webhooks.*.clientConfig.service', 'spec.service'];
  return paths.flatMap((path) => valuesAt(policy, path.split('.'))).filter(Boolean) as ObjectName[];
}

async function callsCopy(sync: string, live: KubeObject, context: RuleContext): Promise<boolean> {
  for (const { namespace, name } of backendsOf(live)) {
    const service = await unlessCode(context.readTarget({ resource: 'services', namespace, name }), 403);
    if (service && readStamp(sync, 'services', service.metadata)) return true;
  }
  return false;
}

/** No table can say what an operator does with its objects, or a webhook with a hold. So both wait on the shelf. */
export function shelvingRule({ name, standby, resources, onConflict }: SyncConfig, resource: Resource): KindRule {
  const isPolicy = POLICY_RESOURCES.has(resource.id);
  if (!isPolicy && isBuiltInGroup(resource.group)) return {};
  const keepsRunning = standby.replicas === 'source';
  const isLive =
    isAmong((standby as { live?: string[] }).live, resource) ||
    (keepsRunning && (!isPolicy || isAmong(resources, resource)));
  if (!isPolicy || isLive) return { shelf: { takesNew: !isLive } };
  const stopsBackends = onConflict === 'adopt' && !keepsRunning;
  return {
    rank: POLICY_RANK,
    shelf: {
      takesNew: true,
      besideForeign: true,
      displaces: stopsBackends ? (live, context) => callsCopy(name, live, context) : undefined,
    },
  };
}
