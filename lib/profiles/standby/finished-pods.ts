import type { ApiError } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { podSpec } from '../common/pod-types.ts';
import { isFinished } from './holds.ts';

/** How admission says that something is missing, and the fields of a Pod that name it. */
const NAMED_BY: Array<[RegExp, string[]]> = [
  [/error looking up service account/, ['serviceAccountName', 'serviceAccount']],
  [/no PriorityClass with name/, ['priorityClassName']],
  [/RuntimeClass .* not found/, ['runtimeClassName']],
];

/**
 * An `afterRefusal` hook. A Pod that has finished may outlive its ServiceAccount or a class, and its copy never runs,
 * so it can do without. A stand-in account would bring back an identity that someone has deleted.
 */
export function doWithoutWhatIsGone(pod: KubeObject, { message }: ApiError): boolean {
  if (!isFinished(pod)) return false;
  const spec = podSpec(pod);
  const fields = NAMED_BY.find(([refusal]) => refusal.test(message))?.[1].filter((field) => spec[field]) ?? [];
  for (const field of fields) delete spec[field];
  return fields.length > 0;
}

/** A new Pod has taken a finished one's name. The old copy must not serve for it, since it may lack those fields. */
export const runsAgain = (desired: KubeObject, live: KubeObject): boolean => isFinished(live) && !isFinished(desired);
