import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { parseQuantity } from '../../base/quantity.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { type PodSpec, podStatus } from '../common/pod-types.ts';

// During a resize a scheduler reads a Pod's size from its status, which only a kubelet keeps up. So a copy asks for
// the size that counts: the larger of the old and the new, or the old where the new cannot be had.

type Amounts = Record<string, string>;

/** The status of a container, or of the whole Pod. */
interface Holding {
  resources?: V1ResourceRequirements;
  allocatedResources?: Amounts;
}

const RESIZABLE = ['cpu', 'memory'];

const sizeOf = (quantity: string | undefined): bigint => parseQuantity(quantity) ?? 0n;

/** Of equal amounts the first, so that a Pod which holds what it asks for stays as it is written. */
const largest = (...amounts: (string | undefined)[]): string | undefined =>
  amounts.reduce((most, each) => (sizeOf(each) > sizeOf(most) ? each : most));

function hold(
  asker: { resources?: V1ResourceRequirements },
  holding: Holding | undefined,
  isInfeasible: boolean,
): void {
  for (const name of RESIZABLE) {
    const has = largest(holding?.resources?.requests?.[name], holding?.allocatedResources?.[name]);
    const { requests, limits } = asker.resources ?? {};
    const held = isInfeasible ? has : largest(requests?.[name], has);
    if (held === undefined || sizeOf(held) === sizeOf(requests?.[name])) continue;
    asker.resources = { ...asker.resources, requests: { ...requests, [name]: held } };
    // The limit goes with the request, which keeps the Pod valid and in its quality-of-service class.
    const limit = limits?.[name] && largest(held, holding?.resources?.limits?.[name]);
    if (limit) asker.resources.limits = { ...limits, [name]: limit };
  }
}

/** Edits `spec`, a clone of the Pod's. */
export function takeHeldSize(spec: PodSpec, pod: KubeObject): void {
  const status = podStatus(pod);
  const { containerStatuses, initContainerStatuses, conditions, resize } = status;
  const isInfeasible =
    resize === 'Infeasible' ||
    conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible') === true;
  const sidecars = spec.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  const statuses = [...(containerStatuses ?? []), ...(initContainerStatuses ?? [])];
  for (const container of [...(spec.containers ?? []), ...sidecars]) {
    hold(
      container,
      statuses.find(({ name }) => name === container.name),
      isInfeasible,
    );
  }
  if (spec.resources) hold(spec, status as Holding, isInfeasible);
}
