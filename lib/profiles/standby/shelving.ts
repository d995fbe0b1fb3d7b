import type { SyncConfig } from '../../config/types.ts';
import { PROMOTED_LABEL, readStamp } from '../../copy/stamp.ts';
import { unlessCode } from '../../kube/api.ts';
import type { KubeObject, ObjectName, Resource } from '../../kube/objects.ts';
import { isBuiltInGroup, resolveResourceName } from '../../kube/resource-names.ts';
import type { KindRule, RuleContext } from '../types.ts';
import { backendsOf } from './policies.ts';
import { POLICY_RESOURCES } from './resources.ts';

/** After the Services that they call, and before the workloads behind those are stopped. */
const POLICY_RANK = 5;

export const isAmong = (names: string[] | undefined, resource: Resource): boolean =>
  names?.some((name) => resolveResourceName(name, [resource]).length > 0) ?? false;

const servicesOf = (resource: string, policy: KubeObject): ObjectName[] =>
  backendsOf(resource, policy).flatMap(({ service }) => service ?? []);

async function callsCopy(sync: string, services: ObjectName[], context: RuleContext): Promise<boolean> {
  for (const { namespace, name } of services) {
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
  const isLive = isAmong(standby.live, resource) || (keepsRunning && (!isPolicy || isAmong(resources, resource)));
  if (!isPolicy || isLive) return { shelf: { takesNew: !isLive } };
  const stopsBackends = onConflict === 'adopt' && !keepsRunning;
  const displaces = async (live: KubeObject, context: RuleContext): Promise<boolean> => {
    // Its Services may have yet to be adopted.
    for (const service of servicesOf(resource.id, context.source))
      await context.uidInTarget({ ...service, resource: 'services' });
    const services = servicesOf(resource.id, live);
    // A URL does not say where it leads, but a policy that went over at the failover belongs with the workloads.
    const wentOver = standby.failback && context.source.metadata.labels?.[PROMOTED_LABEL] === standby.failback.of;
    return (wentOver && services.length === 0) || callsCopy(name, services, context);
  };
  return {
    rank: POLICY_RANK,
    shelf: {
      takesNew: true,
      besideForeign: true,
      displaces: stopsBackends ? displaces : undefined,
      async servesTarget(live, context) {
        const services = servicesOf(resource.id, live);
        return services.length > 0 && !(await callsCopy(name, services, context));
      },
    },
  };
}
